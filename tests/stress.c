/* Races the intern table and the driver on more threads than there are cores.
 *
 * A plain program, since Criterion does not start under ThreadSanitizer. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "parallel/hash.h"
#include "parallel/memory.h"
#include "parallel/regions.h"
#include "parallel/table.h"
#include "tests/pipeline/layers.h"

enum {
    KEYS = 20000,
    ASKERS = 8,
    LAYERS = 1500,
    MANY_LAYERS = 10000, /* for a merge on several threads */
    REPEATS = 3
};

static void require(bool holds, const char *otherwise)
{
    if (holds)
        return;
    fprintf(stderr, "stress: %s\n", otherwise);
    exit(1);
}

typedef struct Race {
    Table *table;
    const size_t **interned; /* for each asker, by key */
} Race;

static bool holds_key(const void *key, Entry entry)
{
    return *(const size_t *)entry_pointer(entry) == *(const size_t *)key;
}

static const void *copy_key(Worker *worker, const void *key)
{
    return lasting_copy(worker, key, 1, sizeof(size_t));
}

/* Every asker goes through the same keys in the same order, so they meet all the time. */
static void intern_all_keys(Worker *worker, void *context, Region asker)
{
    Race *race = context;
    for (size_t key = 0; key < KEYS; key++)
        race->interned[asker.index * KEYS + key] =
            table_intern(worker, race->table, hash_stir(0, key), holds_key, &key, copy_key);
}

static void race_table(Worker *worker, void *context)
{
    (void)context;
    Race race = {table_new(worker, 1), NEW(worker, const size_t *, ASKERS *KEYS)};
    for_each_region(worker, ASKERS, 1, intern_all_keys, &race);
    for (size_t index = 0; index < ASKERS * KEYS; index++)
        require(race.interned[index] == race.interned[index % KEYS] &&
                    *race.interned[index] == index % KEYS,
                "two threads got different objects for one key");
}

static void race_driver(const regraft_runtime *runtime, unsigned layers, int repeats)
{
    regraft_options options = {REGRAFT_OPTIONS_VERSION, .region_size = 37, .verify = true};
    regraft_error error;
    Bytes text = layers_text(layers);
    Bytes serial = optimized_bytes(text, &options, &(regraft_runtime){.threads = 1}, &error);
    require(serial.at, error.message);
    for (int repeat = 0; repeat < repeats; repeat++) {
        Bytes parallel = optimized_bytes(text, &options, runtime, &error);
        require(parallel.at, error.message);
        require(bytes_equal(serial, parallel), "the output depends on the threads");
        regraft_free(parallel.at);
    }
    regraft_free(serial.at);
    regraft_free(text.at);
}

int main(void)
{
    regraft_runtime runtime = {.threads = 2 * (uint32_t)sysconf(_SC_NPROCESSORS_ONLN) + 3};
    regraft_error error;
    for (int repeat = 0; repeat < REPEATS; repeat++)
        require(job_once(&runtime, race_table, NULL, &error) == REGRAFT_OK, error.message);
    race_driver(&runtime, LAYERS, REPEATS);
    race_driver(&runtime, MANY_LAYERS, 1);
    printf("The table and the driver held on %u threads.\n", runtime.threads);
    return 0;
}

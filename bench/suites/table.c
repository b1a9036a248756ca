/* The intern table, from no contention at all to every thread adding the same few keys. */
#include "parallel/table.h"
#include "bench/suites/suites.h"
#include "parallel/hash.h"
#include "parallel/regions.h"

enum { ADDS = 1 << 20, ADDS_TO_A_REGION = 1 << 12 };

typedef struct Load {
    const char *name;
    size_t keys;     /* how many differ */
    size_t expected; /* what the table is told */
} Load;

static const Load loads[] = {
    {"distinct", ADDS, ADDS},
    {"distinct_growing", ADDS, 16},
    {"racing", (size_t)ADDS_TO_A_REGION * 2, (size_t)ADDS_TO_A_REGION * 2},
    {"hot", 16, 16},
};

typedef struct Trial {
    Timer *timer;
    const Load *load;
    Table *table;
} Trial;

static bool is_entry(const void *key, Entry entry)
{
    return *(const Entry *)key == entry;
}

static void add_region(Worker *worker, void *context, Region region)
{
    const Trial *trial = context;
    for (size_t index = region.begin; index < region.end; index++) {
        Entry key = 1 + (index & (trial->load->keys - 1));
        table_add(worker, trial->table, hash_bytes64(&key, sizeof key, 0), is_entry, &key, key);
    }
}

static void fill_tables(Worker *worker, void *context)
{
    Trial *trial = context;
    while (bench_running(trial->timer)) {
        trial->table = table_new(worker, trial->load->expected);
        for_each_region(worker, ADDS, ADDS_TO_A_REGION, add_region, trial);
        table_free(trial->table);
    }
}

static void time_adds(Timer *timer, const void *load, uint32_t threads)
{
    MUST(job_once(&(regraft_runtime){threads}, fill_tables, &(Trial){timer, load}, &error));
    bench_rate(timer, "adds", ADDS);
}

void add_table_suite(void)
{
    for (size_t index = 0; index < COUNT_OF(loads); index++)
        bench_add("table", loads[index].name, time_adds, &loads[index]);
}

#include <criterion/criterion.h>

#include "parallel/hash.h"
#include "parallel/memory.h"
#include "parallel/regions.h"
#include "parallel/table.h"

enum { KEYS = 5000, COPIES = 8, ITEMS = KEYS * COPIES };

static const regraft_runtime many_threads = {.threads = 7};

/* Entry `e` stands for the key `(e - 1) % KEYS`. */
static bool same_key(const void *key, Entry entry)
{
    return (entry - 1) % KEYS == *(const size_t *)key;
}

static void add_items(Worker *worker, void *table, Region region)
{
    for (size_t at = region.begin; at < region.end; at++) {
        size_t item = ITEMS - 1 - at, key = item % KEYS;
        table_add_least(worker, table, hash_stir(1, key), same_key, &key, item + 1);
    }
}

static void outgrow(Worker *worker, void *context)
{
    (void)context;
    Table *table = table_new(worker, 1);
    for_each_region(worker, ITEMS, 16, add_items, table);
    for (size_t key = 0; key < KEYS; key++)
        if (table_find(table, hash_stir(1, key), same_key, &key) != key + 1)
            cr_assert_fail("key %zu does not hold its least entry", key);
}

Test(table, keeps_the_least_entry_far_past_its_first_size)
{
    cr_assert_eq(job_once(&many_threads, outgrow, NULL, NULL), REGRAFT_OK);
}

static void collide(Worker *worker, void *context)
{
    (void)context;
    Table *table = table_new(worker, 1);
    for (size_t key = 0; key < 300; key++)
        cr_assert_eq(table_add(worker, table, 42, same_key, &key, key + 1), key + 1);
    size_t present = 299, absent = 300;
    cr_assert_eq(table_add(worker, table, 42, same_key, &present, KEYS + 300), 300);
    cr_assert_eq(table_find(table, 42, same_key, &absent), 0);
}

Test(table, tells_apart_keys_with_one_hash)
{
    cr_assert_eq(job_once(NULL, collide, NULL, NULL), REGRAFT_OK);
}

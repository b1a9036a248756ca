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

typedef struct Nesting {
    Nest nests[KEYS / 8];
    const size_t *interned[ITEMS];
} Nesting;

static bool holds_key(const void *key, Entry entry)
{
    return *(const size_t *)entry_pointer(entry) == *(const size_t *)key;
}

static const void *copy_key(Worker *worker, const void *key)
{
    return lasting_copy(worker, key, 1, sizeof(size_t));
}

/* Eight keys share each nest, and the copies of a key go to two tables by turns. */
static void intern_items(Worker *worker, void *context, Region region)
{
    Nesting *nesting = context;
    for (size_t item = region.begin; item < region.end; item++) {
        size_t key = item / COPIES;
        const Nest *nests[] = {NULL, &nesting->nests[key / 8], &nesting->nests[key / 16]};
        nesting->interned[item] = job_intern(worker, item % 2, nests, COUNT_OF(nests),
                                             hash_stir(1, key / 2), holds_key, &key, copy_key);
    }
}

static void overfill_nests(Worker *worker, void *context)
{
    (void)context;
    Nesting *nesting = NEW(worker, Nesting, 1);
    for_each_region(worker, ITEMS, 1, intern_items, nesting);
    for (size_t item = 0; item < ITEMS; item++) {
        const size_t *const *firsts = &nesting->interned[item - item % COPIES];
        if (nesting->interned[item] != firsts[item % 2] || firsts[0] == firsts[1] ||
            *nesting->interned[item] != item / COPIES)
            cr_assert_fail("item %zu is not the one object of its key and table", item);
    }
}

Test(table, interns_one_object_whether_a_nest_or_the_table_holds_it)
{
    cr_assert_eq(job_once(&many_threads, overfill_nests, NULL, NULL), REGRAFT_OK);
}

static void fail_from_ten_on(Worker *worker, void *context, Region region)
{
    (void)context;
    if (region.index >= 10)
        fail(worker, REGRAFT_ERROR_MODEL, "region %zu", region.index);
}

static void run_failing_loop(Worker *worker, void *context)
{
    for_each_region(worker, 1000, 1, fail_from_ten_on, context);
}

Test(regions, the_earliest_failure_is_reported)
{
    regraft_error error;
    cr_assert_eq(job_once(&many_threads, run_failing_loop, NULL, &error), REGRAFT_ERROR_MODEL);
    cr_assert_str_eq(error.message, "region 10");
}

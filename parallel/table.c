/* Open addressing in levels.
 *
 * A slot is one word: 16 bits of the hash above a 48-bit entry. It is claimed by compare-and-swap
 * and never emptied. A key may lie only within a short window of slots; when other keys fill the
 * window, it goes to the next, larger level. Since full slots stay full, all threads that bring
 * one key walk the same slots and meet at the same one, and nothing is ever moved or locked. */
#include "parallel/table.h"

#include "parallel/memory.h"

enum {
    ENTRY_BITS = 48,
    LEAST_SLOTS = 64,
    GROWTH = 8,
    WIDE_WINDOW = 256, /* a table of the right size all but never needs a second level */
    NARROW_WINDOW = 4, /* one that is meant to grow must be quick to pass its full levels */
    JOB_TABLE_SLOTS = 512,
};

#define ENTRY_MASK (((uint64_t)1 << ENTRY_BITS) - 1)

typedef _Atomic(uint64_t) Slot;

struct Table {
    Slot *slots;
    size_t mask;   /* the number of slots, less one */
    size_t window; /* doubles with each level, so equal hashes cannot make levels run away */
    _Atomic(Table *) next;
};

static Table *level_new(Worker *worker, size_t slots, size_t window)
{
    Table *level = NEW(worker, Table, 1);
    level->slots = BLOCK(worker, Slot, slots);
    level->mask = slots - 1;
    level->window = window;
    return level;
}

Table *table_new(Worker *worker, size_t expected)
{
    size_t slots = LEAST_SLOTS;
    while (slots < expected + expected / 2)
        slots *= 2;
    return level_new(worker, slots, slots / 8 < WIDE_WINDOW ? slots / 8 : WIDE_WINDOW);
}

void table_free(Table *table)
{
    for (; table; table = table->next)
        block_free(table->slots);
}

/* Sets `*place` to `fresh` unless another thread has set it. Returns what it holds. */
static Table *publish(_Atomic(Table *) *place, Table *fresh)
{
    Table *winner = NULL;
    if (atomic_compare_exchange_strong(place, &winner, fresh))
        return fresh;
    table_free(fresh);
    return winner;
}

Table *job_table(Worker *worker, unsigned which)
{
    _Atomic(Table *) *place = &worker->job->tables[which];
    Table *table = atomic_load_explicit(place, memory_order_acquire);
    return table ? table : publish(place, level_new(worker, JOB_TABLE_SLOTS, NARROW_WINDOW));
}

void job_table_expect(Worker *worker, unsigned which, size_t expected)
{
    if (!worker->job->tables[which] && expected > JOB_TABLE_SLOTS / 2)
        publish(&worker->job->tables[which], table_new(worker, expected));
}

static Table *next_level(Worker *worker, Table *level)
{
    Table *next = level->next;
    if (next)
        return next;
    return publish(&level->next, level_new(worker, (level->mask + 1) * GROWTH, level->window * 2));
}

static bool holds(uint64_t word, uint64_t hash, EntryMatches matches, const void *key)
{
    return (word ^ hash) >> ENTRY_BITS == 0 && matches(key, word & ENTRY_MASK);
}

Entry table_find(const Table *table, uint64_t hash, EntryMatches matches, const void *key)
{
    for (const Table *level = table; level; level = level->next)
        for (size_t step = 0; step < level->window; step++) {
            Slot *slot = &level->slots[(hash + step) & level->mask];
            uint64_t word = atomic_load_explicit(slot, memory_order_acquire);
            if (word == 0)
                return 0;
            if (holds(word, hash, matches, key))
                return word & ENTRY_MASK;
        }
    return 0;
}

/* Puts `entry` in a free slot and returns NULL, or returns the slot of the entry that matches. */
static Slot *claim(Worker *worker, Table *table, uint64_t hash, EntryMatches matches,
                   const void *key, Entry entry)
{
    for (Table *level = table;; level = next_level(worker, level))
        for (size_t step = 0; step < level->window; step++) {
            Slot *slot = &level->slots[(hash + step) & level->mask];
            uint64_t word = atomic_load_explicit(slot, memory_order_acquire);
            if (word == 0 &&
                atomic_compare_exchange_strong(slot, &word, (hash & ~ENTRY_MASK) | entry))
                return NULL;
            if (holds(word, hash, matches, key))
                return slot;
        }
}

Entry table_add(Worker *worker, Table *table, uint64_t hash, EntryMatches matches, const void *key,
                Entry entry)
{
    Slot *slot = claim(worker, table, hash, matches, key, entry);
    return slot ? *slot & ENTRY_MASK : entry;
}

Entry table_add_least(Worker *worker, Table *table, uint64_t hash, EntryMatches matches,
                      const void *key, Entry entry)
{
    Slot *slot = claim(worker, table, hash, matches, key, entry);
    if (!slot)
        return 0;
    uint64_t word = *slot;
    while ((word & ENTRY_MASK) > entry &&
           !atomic_compare_exchange_weak(slot, &word, (hash & ~ENTRY_MASK) | entry))
        continue;
    return word & ENTRY_MASK;
}

void table_prefetch(const Table *table, uint64_t hash)
{
    __builtin_prefetch(&table->slots[hash & table->mask], 1);
}

const void *table_intern(Worker *worker, Table *table, uint64_t hash, EntryMatches matches,
                         const void *key, const void *(*build)(Worker *worker, const void *key))
{
    for (const Table *level = table->next; level; level = level->next)
        table_prefetch(level, hash); /* so that the misses of all levels overlap */
    Entry entry = table_find(table, hash, matches, key);
    if (!entry)
        entry = table_add(worker, table, hash, matches, key, (Entry)build(worker, key));
    return entry_pointer(entry);
}

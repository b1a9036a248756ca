/* Open addressing in levels.
 *
 * A slot is one word: 16 bits of the hash above a 48-bit entry. It is claimed by compare-and-swap
 * and never emptied. A key may lie only within a window of slots. Once other keys fill some key's
 * window, the level is closed and a larger one follows. A key that passes a closed level seals the
 * free slot at which its search ended, so all threads that bring one key walk the same slots and
 * meet at the same one, and nothing is ever moved or locked. */
#include "parallel/table.h"

#include <assert.h>

#include "parallel/memory.h"

enum {
    ENTRY_BITS = 48,
    LEAST_SLOTS = 64,
    WIDEST_WINDOW = 256, /* of a first level; it closes when it is some three quarters full */
    NARROW_WINDOW = 8,   /* of a table that is meant to grow, whose levels must be quick to pass */
    LARGE_LEVEL = 1 << 21, /* slots; from here on, growth is slower */
    JOB_TABLE_SLOTS = 512,
};

#define ENTRY_MASK (((uint64_t)1 << ENTRY_BITS) - 1)
#define SEALED ((uint64_t)1 << ENTRY_BITS) /* no entry is 0 */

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
    return level_new(worker, slots, slots / 8 < WIDEST_WINDOW ? slots / 8 : WIDEST_WINDOW);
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
    size_t slots = level->mask + 1;
    slots *= slots < LARGE_LEVEL ? 8 : 4;
    return publish(&level->next, level_new(worker, slots, level->window * 2));
}

/* A search's progress. */
typedef struct Probe {
    Table *level; /* the first that it has not passed for good */
    uint64_t hash;
    EntryMatches matches;
    const void *key;
} Probe;

/* The slot of the entry that matches. Else NULL, once `entry` is in a free slot, unless it is 0. */
static inline Slot *search(Worker *worker, Probe *probe, Entry entry)
{
    assert(entry <= ENTRY_MASK);
    uint64_t hash = probe->hash, claim = (hash & ~ENTRY_MASK) | entry;
    for (Table *level = probe->level;; probe->level = level = next_level(worker, level)) {
        Slot *slots = level->slots;
        size_t mask = level->mask;
        for (size_t at = hash & mask, end = at + level->window; at < end; at++) {
            Slot *slot = &slots[at & mask];
            uint64_t word = atomic_load_explicit(slot, memory_order_acquire);
            if (word == 0) {
                bool closed = level->next != NULL;
                if (!closed && (!entry || atomic_compare_exchange_strong(slot, &word, claim)))
                    return NULL;
                if (closed && atomic_compare_exchange_strong(slot, &word, SEALED))
                    break;
            }
            if (word == SEALED)
                break;
            if ((word ^ hash) >> ENTRY_BITS == 0 && probe->matches(probe->key, word & ENTRY_MASK))
                return slot;
        }
        if (!entry && !level->next)
            return NULL;
    }
}

static Entry found(Probe *probe)
{
    Slot *slot = search(NULL, probe, 0);
    return slot ? *slot & ENTRY_MASK : 0;
}

static Entry added(Worker *worker, Probe *probe, Entry entry)
{
    Slot *slot = search(worker, probe, entry);
    return slot ? *slot & ENTRY_MASK : entry;
}

Entry table_find(const Table *table, uint64_t hash, EntryMatches matches, const void *key)
{
    return found(&(Probe){(Table *)table, hash, matches, key});
}

Entry table_add(Worker *worker, Table *table, uint64_t hash, EntryMatches matches, const void *key,
                Entry entry)
{
    return added(worker, &(Probe){table, hash, matches, key}, entry);
}

Entry table_add_least(Worker *worker, Table *table, uint64_t hash, EntryMatches matches,
                      const void *key, Entry entry)
{
    Slot *slot = search(worker, &(Probe){table, hash, matches, key}, entry);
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
    for (const Table *level = table; level; level = level->next)
        __builtin_prefetch(&level->slots[hash & level->mask], 1);
}

const void *table_intern(Worker *worker, Table *table, uint64_t hash, EntryMatches matches,
                         const void *key, const void *(*build)(Worker *worker, const void *key))
{
    Probe probe = {table, hash, matches, key};
    Entry entry = found(&probe);
    if (!entry)
        entry = added(worker, &probe, (Entry)build(worker, key));
    return entry_pointer(entry);
}

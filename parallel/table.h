/* The lock-free intern table: a set of entries, found by hash and confirmed by the caller.
 *
 * An entry is any non-zero number below 2^48, usually a pointer or an index plus one. Entries are
 * never removed. Any number of threads may add and find at once, and the table is never full. */
#ifndef REGRAFT_PARALLEL_TABLE_H
#define REGRAFT_PARALLEL_TABLE_H

#include "parallel/job.h"

typedef uintptr_t Entry;

/* Whether `entry` is the one that `key` describes. */
typedef bool (*EntryMatches)(const void *key, Entry entry);

/* `expected` entries fit in the first level; more cost a little time. */
Table *table_new(Worker *worker, size_t expected);

/* Frees the slots ahead of the job's end. No thread may be using the table. */
void table_free(Table *table);

/* The job's table number `which`, made on first use. Upper layers decide what each one holds. */
Table *job_table(Worker *worker, unsigned which);

/* Sizes the job's table, unless it is in use already. */
void job_table_expect(Worker *worker, unsigned which, size_t expected);

/* The matching entry, or 0. */
Entry table_find(const Table *table, uint64_t hash, EntryMatches matches, const void *key);

/* Adds `entry` unless one matches already. Returns the one that the table holds. */
Entry table_add(Worker *worker, Table *table, uint64_t hash, EntryMatches matches, const void *key,
                Entry entry);

/* Like `table_add`, but of matching entries the least stays, whichever came first. Returns the one
 * that `entry` met and beat or lost to, or 0 if there was none. */
Entry table_add_least(Worker *worker, Table *table, uint64_t hash, EntryMatches matches,
                      const void *key, Entry entry);

/* Starts loading the slots of `hash`, for an add that comes a little later. */
void table_prefetch(const Table *table, uint64_t hash);

/* The object that `key` describes. If the table lacks it, `build` makes it in lasting memory; when
 * two threads do so at once, both get the same one of the two. */
const void *table_intern(Worker *worker, Table *table, uint64_t hash, EntryMatches matches,
                         const void *key, const void *(*build)(Worker *worker, const void *key));

static inline const void *entry_pointer(Entry entry)
{
    return (const void *)entry; /* NOLINT(performance-no-int-to-ptr) */
}

#endif

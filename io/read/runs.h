/* Cuts a long sequence of encoded records into runs that threads can decode on their own. */
#ifndef REGRAFT_IO_READ_RUNS_H
#define REGRAFT_IO_READ_RUNS_H

#include "parallel/memory.h"

/* Lists up to this long are not worth cutting. */
enum { SHORT_LIST = 1024 };

typedef struct Run {
    const char *at; /* where its first record starts */
    size_t first;   /* that record's index */
} Run;

typedef LIST(Run) Runs;

typedef struct Sequence {
    const char *at, *end; /* the next record, and the end of the bytes that may hold records */
    size_t count, limit;  /* records so far, and at most */

    /* The end of the record at `at`, or NULL if no whole one of this `kind` starts there. */
    const char *(*skip)(const char *at, const char *end, uint32_t kind);
    uint32_t kind;
} Sequence;

/* Advances `sequence` past all its records and appends their runs. Where runs are cut depends on
 * the number of threads, so it must not show in what is decoded. */
void runs_find(Worker *worker, Sequence *sequence, Runs *runs);

#endif

/* A job is one call into the library: its memory, its threads and its one way to fail.
 *
 * Code runs on a Worker, one to a thread. All that it allocates or opens belongs to the job and is
 * released with it, so nothing below the public API frees or checks an allocation. `fail` unwinds
 * straight to the public call, which returns the status and the message. Never hold a bare malloc
 * or file descriptor across anything that can fail: use `block_new` or `job_defer`. */
#ifndef REGRAFT_PARALLEL_JOB_H
#define REGRAFT_PARALLEL_JOB_H

#include <setjmp.h>
#include <stdatomic.h>

#include "regraft/base.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(at) __attribute__((format(printf, at, (at) + 1)))

typedef struct Job Job;
typedef struct Chunk Chunk;
typedef struct Cleanup Cleanup;
typedef struct Table Table;

/* A bump allocator over a list of chunks; see memory.h. */
typedef struct Arena {
    char *next, *end;
    Chunk *chunk; /* the one in use; it links to the earlier ones */
    Chunk *spare; /* those that resets gave back, in the order of their use */
} Arena;

typedef struct Worker {
    _Alignas(64) Job *job;
    Arena lasting;       /* lives as long as the job */
    Arena passing;       /* for what one loop leaves to the next; see `passing_reset` */
    Arena scratch;       /* a stack, for temporaries */
    jmp_buf *on_failure; /* where `fail` goes */
    void *recent;        /* a cache for this thread alone; an upper layer decides what it holds */
    uint32_t index;      /* below job->threads; 0 is the calling thread */
    regraft_error error; /* the latest failure on this worker */
} Worker;

enum { JOB_TABLES = 8 };

struct Job {
    regraft_runtime runtime;
    uint32_t threads;
    bool in_parallel;     /* a loop is running on several threads */
    const char *subject;  /* the file that failures are about; it starts their messages */
    const char *phase;    /* for progress */
    uint64_t done, total; /* unless `total` is 0, what a phase of several loops reports instead */
    atomic_size_t large_bytes; /* asked for so far, in large pieces */
    _Atomic(Cleanup *) cleanups;
    _Atomic(Table *) tables[JOB_TABLES]; /* see `job_table` */
    Worker *workers;
};

typedef void (*Task)(Worker *worker, void *context);

/* NULL, with `error` set, if memory ran out. */
Job *job_create(const regraft_runtime *runtime, regraft_error *error);
void job_destroy(Job *job);

/* Runs `task` on the calling thread and turns a failure into a status. */
regraft_status job_run(Job *job, Task task, void *context, regraft_error *error);

/* Creates a job, runs `task` and destroys the job. */
regraft_status job_once(const regraft_runtime *runtime, Task task, void *context,
                        regraft_error *error);

/* Runs `task` and returns false if it failed. `worker->error` then says why. */
bool job_try(Worker *worker, Task task, void *context);

_Noreturn void fail(Worker *worker, regraft_status status, const char *format, ...) PRINTF_LIKE(3);

/* Fails with a failure that `job_try` caught. */
_Noreturn void fail_again(Worker *worker, const regraft_error *error);

/* Has `release(resource)` run when the job is destroyed, latest first. Register before acquiring:
 * this call can fail. */
void job_defer(Worker *worker, void (*release)(void *resource), void *resource);

/* Reports progress in `job->phase` and fails if the caller cancels. Parallel loops do it for you;
 * a long serial loop calls it every few milliseconds. */
void job_progress(Worker *worker, uint64_t done, uint64_t total);

/* A monotonic clock. */
double seconds_now(void);

#endif

#include "parallel/job.h"

#include <assert.h>
#include <omp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "parallel/memory.h"

enum { MAX_THREADS = 1024 };

struct Cleanup {
    Cleanup *earlier;
    void (*release)(void *resource);
    void *resource;
};

const char *regraft_version(void)
{
    return REGRAFT_VERSION;
}

void regraft_free(void *memory)
{
    free(memory);
}

void regraft_before_fork(void)
{
    omp_pause_resource_all(omp_pause_soft);
}

Job *job_create(const regraft_runtime *runtime, regraft_error *error)
{
    regraft_runtime settings = runtime ? *runtime : (regraft_runtime){0};
    uint32_t threads = settings.threads ? settings.threads : (uint32_t)omp_get_max_threads();
    if (threads > MAX_THREADS)
        threads = MAX_THREADS;

    /* The job follows its workers in one allocation, in the room of one more worker. */
    _Static_assert(sizeof(Job) <= sizeof(Worker), "a job fits where a worker would");
    Worker *workers = aligned_alloc(_Alignof(Worker), (threads + 1) * sizeof(Worker));
    if (!workers) {
        if (error)
            *error = (regraft_error){REGRAFT_ERROR_MEMORY, "out of memory"};
        return NULL;
    }
    Job *job = (Job *)&workers[threads];
    *job = (Job){.runtime = settings, .threads = threads, .phase = "", .workers = workers};
    for (uint32_t index = 0; index < threads; index++)
        workers[index] = (Worker){.job = job, .index = index};
    return job;
}

void job_destroy(Job *job)
{
    if (!job)
        return;
    for (Cleanup *cleanup = job->cleanups; cleanup; cleanup = cleanup->earlier)
        cleanup->release(cleanup->resource);
    for (uint32_t index = 0; index < job->threads; index++) {
        arena_free(&job->workers[index].lasting);
        arena_free(&job->workers[index].passing);
        arena_free(&job->workers[index].scratch);
    }
    free(job->workers);
}

bool job_try(Worker *worker, Task task, void *context)
{
    jmp_buf here;
    jmp_buf *outer = worker->on_failure;
    worker->on_failure = &here;
    if (setjmp(here)) {
        worker->on_failure = outer;
        return false;
    }
    task(worker, context);
    worker->on_failure = outer;
    return true;
}

regraft_status job_run(Job *job, Task task, void *context, regraft_error *error)
{
    Worker *worker = &job->workers[0];
    if (job_try(worker, task, context))
        return REGRAFT_OK;
    if (error)
        *error = worker->error;
    return worker->error.status;
}

regraft_status job_once(const regraft_runtime *runtime, Task task, void *context,
                        regraft_error *error)
{
    Job *job = job_create(runtime, error);
    if (!job)
        return REGRAFT_ERROR_MEMORY;
    regraft_status status = job_run(job, task, context, error);
    job_destroy(job);
    return status;
}

void fail(Worker *worker, regraft_status status, const char *format, ...)
{
    regraft_error error = {.status = status};
    int used = 0;
    if (worker->job->subject)
        used = snprintf(error.message, sizeof error.message, "%.1000s: ", worker->job->subject);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error.message + used, sizeof error.message - (size_t)used, format, arguments);
    va_end(arguments);
    fail_again(worker, &error);
}

void fail_again(Worker *worker, const regraft_error *error)
{
    assert(worker->on_failure && error->status != REGRAFT_OK);
    worker->error = *error;
    longjmp(*worker->on_failure, 1);
}

void job_defer(Worker *worker, void (*release)(void *resource), void *resource)
{
    Cleanup *cleanup = NEW(worker, Cleanup, 1);
    cleanup->release = release;
    cleanup->resource = resource;
    cleanup->earlier = atomic_exchange(&worker->job->cleanups, cleanup);
}

void job_progress(Worker *worker, uint64_t done, uint64_t total)
{
    const Job *job = worker->job;
    if (worker->index == 0 && job->runtime.progress &&
        !job->runtime.progress(job->runtime.user, job->phase, job->total ? job->done : done,
                               job->total ? job->total : total))
        fail(worker, REGRAFT_ERROR_CANCELLED, "cancelled");
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

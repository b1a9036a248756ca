#include "parallel/regions.h"

#include <assert.h>
#include <omp.h>

#include "parallel/memory.h"

typedef struct Loop {
    RegionTask task;
    void *context;
    size_t items, region_size, regions;
    atomic_size_t next; /* the first region that no thread has taken */
} Loop;

/* One thread's part in a loop. */
typedef struct Share {
    Loop *loop;
    size_t region; /* the one that it took last */
    bool failed;
} Share;

static void take_regions(Worker *worker, void *context)
{
    Share *share = context;
    Loop *loop = share->loop;
    ScratchMark mark = scratch_mark(worker);
    while ((share->region = atomic_fetch_add(&loop->next, 1)) < loop->regions) {
        size_t begin = share->region * loop->region_size;
        size_t size =
            loop->items - begin < loop->region_size ? loop->items - begin : loop->region_size;
        job_progress(worker, begin, loop->items);
        loop->task(worker, loop->context, (Region){share->region, begin, begin + size});
        scratch_reset(worker, mark);
    }
}

/* Regions go out in order and a region that has begun runs to its end, so every region before a
 * failed one has run: the earliest failure does not depend on timing. */
static void run_team(Worker *worker, Loop *loop, uint32_t threads)
{
    assert(worker->index == 0); /* a team starts from the calling thread, and teams do not nest */
    Job *job = worker->job;
    ScratchMark mark = scratch_mark(worker);
    Share *shares = SCRATCH(worker, Share, threads);
    job->in_parallel = true;
#pragma omp parallel num_threads(threads)
    {
        int index = omp_get_thread_num();
        Share share = {.loop = loop};
        share.failed = !job_try(&job->workers[index], take_regions, &share);
        if (share.failed)
            atomic_store(&loop->next, loop->regions);
        shares[index] = share;
    }
    job->in_parallel = false;

    const Share *earliest = NULL;
    for (const Share *share = shares; share < shares + threads; share++)
        if (share->failed && (!earliest || share->region < earliest->region))
            earliest = share;
    if (earliest)
        fail_again(worker, &job->workers[earliest - shares].error);
    scratch_reset(worker, mark);
}

void for_each_region(Worker *worker, size_t items, size_t region_size, RegionTask task,
                     void *context)
{
    for_each_region_on(worker, worker->job->threads, items, region_size, task, context);
}

void for_each_region_on(Worker *worker, uint32_t threads, size_t items, size_t region_size,
                        RegionTask task, void *context)
{
    assert(region_size > 0);
    threads = threads < worker->job->threads ? threads : worker->job->threads;
    Loop loop = {task, context, items, region_size, region_count(items, region_size), 0};
    if (loop.regions > 1 && threads > 1 && !worker->job->in_parallel)
        run_team(worker, &loop, threads);
    else
        take_regions(worker, &(Share){.loop = &loop});
}

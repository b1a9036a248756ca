/* Loops that run on all of a job's threads. */
#ifndef REGRAFT_PARALLEL_REGIONS_H
#define REGRAFT_PARALLEL_REGIONS_H

#include "parallel/job.h"

/* A run of items. Regions are cut by size alone, so they are the same on any number of threads. */
typedef struct Region {
    size_t index;
    size_t begin, end;
} Region;

typedef void (*RegionTask)(Worker *worker, void *context, Region region);

static inline size_t region_count(size_t items, size_t region_size)
{
    return (items + region_size - 1) / region_size;
}

/* Runs `task` on each region of `items`, handing regions out in order. A single region, or a loop
 * inside another, runs on the calling thread, so small inputs never start a thread. Scratch memory
 * is reset after each region. If regions fail, the loop fails as the earliest of them did. */
void for_each_region(Worker *worker, size_t items, size_t region_size, RegionTask task,
                     void *context);

/* The same on at most `threads` threads. */
void for_each_region_on(Worker *worker, uint32_t threads, size_t items, size_t region_size,
                        RegionTask task, void *context);

#endif

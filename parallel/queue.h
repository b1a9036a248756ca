/* A loop over items that one task is still making, so that the other threads need not wait for all
 * of them. */
#ifndef REGRAFT_PARALLEL_QUEUE_H
#define REGRAFT_PARALLEL_QUEUE_H

#include "parallel/regions.h"

typedef struct WorkQueue WorkQueue;
typedef void (*Producer)(Worker *worker, void *context, WorkQueue *queue);

/* Runs `produce`, which makes `most` items or fewer, and `task` on each region once it is
 * published. Either may run on any thread. On a single one, `produce` ends before the first region
 * starts. */
void for_each_queued_region(Worker *worker, size_t most, size_t region_size, Producer produce,
                            RegionTask task, void *context);

/* Says that the first `count` items are made. */
void queue_publish(WorkQueue *queue, size_t count);

/* One turn of a short wait for another thread. Start `turns` at 0. */
void wait_a_moment(unsigned *turns);

#endif

/* A loop over items that one task is still making, so that the other threads need not wait for all
 * of them. */
#ifndef REGRAFT_PARALLEL_FEED_H
#define REGRAFT_PARALLEL_FEED_H

#include "parallel/regions.h"

typedef struct Feed Feed;
typedef void (*Maker)(Worker *worker, void *context, Feed *feed);

/* Runs `make`, which makes `most` items or fewer, and `task` on each region once it is offered.
 * Either may run on any thread. On a single one, `make` ends before the first region starts. */
void for_each_region_fed(Worker *worker, size_t most, size_t region_size, Maker make,
                         RegionTask task, void *context);

/* Says that the first `count` items are made. */
void feed_offer(Feed *feed, size_t count);

/* One turn of a short wait for another thread. Start `turns` at 0. */
void wait_a_moment(unsigned *turns);

#endif

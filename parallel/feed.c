/* The first thread to start a region runs the maker, so none waits for one that is not under way.
 */
#include "parallel/feed.h"

#include <sched.h>

enum { BUSY_TURNS = 4096, LEAST_REGIONS = 8 /* for threads to be worth waking */ };

struct Feed {
    Maker make;
    RegionTask task;
    void *context;
    size_t region_size;
    atomic_size_t offered;
    atomic_bool begun, ended;
};

void feed_offer(Feed *feed, size_t count)
{
    atomic_store_explicit(&feed->offered, count, memory_order_release);
}

void wait_a_moment(unsigned *turns)
{
    if (++*turns > BUSY_TURNS)
        sched_yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

static void run_maker(Worker *worker, void *context)
{
    Feed *feed = context;
    feed->make(worker, feed->context, feed);
}

static void lead(Worker *worker, Feed *feed)
{
    bool made = job_try(worker, run_maker, feed);
    feed->ended = true;
    if (!made)
        fail_again(worker, &worker->error);
}

static void follow(Worker *worker, Feed *feed, size_t index)
{
    size_t begin = index * feed->region_size, end = begin + feed->region_size;
    for (unsigned turns = 0; feed->offered < end && !feed->ended;)
        wait_a_moment(&turns);
    size_t offered = feed->offered;
    if (begin < offered)
        feed->task(worker, feed->context, (Region){index, begin, end < offered ? end : offered});
}

static void take_fed(Worker *worker, void *context, Region regions)
{
    Feed *feed = context;
    if (!feed->begun && !atomic_exchange(&feed->begun, true))
        lead(worker, feed);
    for (size_t index = regions.begin; index < regions.end; index++)
        follow(worker, feed, index);
}

void for_each_region_fed(Worker *worker, size_t most, size_t region_size, Maker make,
                         RegionTask task, void *context)
{
    size_t regions = most / region_size + 1;
    for_each_region(worker, regions, regions > LEAST_REGIONS ? 1 : regions, take_fed,
                    &(Feed){make, task, context, region_size, 0, false, false});
}

/* The first thread to start a region runs the producer, so none waits for one that is not under
 * way.
 */
#include "parallel/queue.h"

#include <sched.h>

enum { BUSY_TURNS = 4096, LEAST_REGIONS = 8 /* for threads to be worth waking */ };

struct WorkQueue {
    Producer produce;
    RegionTask task;
    void *context;
    size_t region_size;
    atomic_size_t published;
    atomic_bool begun, ended;
};

void queue_publish(WorkQueue *queue, size_t count)
{
    atomic_store_explicit(&queue->published, count, memory_order_release);
}

void wait_a_moment(unsigned *turns)
{
    if (++*turns > BUSY_TURNS)
        sched_yield();
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

static void run_producer(Worker *worker, void *context)
{
    WorkQueue *queue = context;
    queue->produce(worker, queue->context, queue);
}

static void lead(Worker *worker, WorkQueue *queue)
{
    bool made = job_try(worker, run_producer, queue);
    queue->ended = true;
    if (!made)
        fail_again(worker, &worker->error);
}

static void follow(Worker *worker, WorkQueue *queue, size_t index)
{
    size_t begin = index * queue->region_size, end = begin + queue->region_size;
    for (unsigned turns = 0; queue->published < end && !queue->ended;)
        wait_a_moment(&turns);
    size_t published = queue->published;
    if (begin < published)
        queue->task(worker, queue->context,
                    (Region){index, begin, end < published ? end : published});
}

static void take_queued(Worker *worker, void *context, Region regions)
{
    WorkQueue *queue = context;
    if (!queue->begun && !atomic_exchange(&queue->begun, true))
        lead(worker, queue);
    for (size_t index = regions.begin; index < regions.end; index++)
        follow(worker, queue, index);
}

void for_each_queued_region(Worker *worker, size_t most, size_t region_size, Producer produce,
                            RegionTask task, void *context)
{
    size_t regions = most / region_size + 1;
    for_each_region(worker, regions, regions > LEAST_REGIONS ? 1 : regions, take_queued,
                    &(WorkQueue){produce, task, context, region_size, 0, false, false});
}

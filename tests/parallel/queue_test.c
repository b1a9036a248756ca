#include <criterion/criterion.h>

#include "parallel/memory.h"
#include "parallel/queue.h"

enum { MOST = 10000, MADE = 7777, REGION = 10 };

typedef struct Line {
    uint32_t *items;
    size_t fails_at;
    atomic_size_t sum;
} Line;

static void make_items(Worker *worker, void *context, WorkQueue *queue)
{
    Line *line = context;
    for (uint32_t index = 0; index < MADE; index++) {
        if (index == line->fails_at)
            fail(worker, REGRAFT_ERROR_MODEL, "no more");
        line->items[index] = index + 1;
        queue_publish(queue, index + 1);
    }
}

static void add_items(Worker *worker, void *context, Region region)
{
    (void)worker;
    Line *line = context;
    for (size_t index = region.begin; index < region.end; index++)
        line->sum += line->items[index];
}

static void run_line(Worker *worker, void *context)
{
    Line *line = context;
    line->items = NEW(worker, uint32_t, MOST);
    for_each_queued_region(worker, MOST, REGION, make_items, add_items, line);
}

Test(queue, passes_on_each_item_once_it_is_made, .timeout = 60)
{
    for (uint32_t threads = 1; threads <= 7; threads += 3) {
        Line line = {.fails_at = MOST};
        cr_assert_eq(job_once(&(regraft_runtime){threads}, run_line, &line, NULL), REGRAFT_OK);
        cr_assert_eq(line.sum, (size_t)MADE * (MADE + 1) / 2);
    }
}

Test(queue, ends_when_the_producer_fails, .timeout = 60)
{
    Line line = {.fails_at = MADE / 2};
    cr_assert_eq(job_once(&(regraft_runtime){4}, run_line, &line, NULL), REGRAFT_ERROR_MODEL);
}

static bool cancel(void *user, const char *phase, uint64_t done, uint64_t total)
{
    (void)user, (void)phase, (void)done, (void)total;
    return false;
}

Test(queue, ends_when_it_is_cancelled_before_the_producer_starts, .timeout = 60)
{
    for (int turn = 0; turn < 20; turn++) {
        Line line = {.fails_at = MOST};
        regraft_status status =
            job_once(&(regraft_runtime){.threads = 4, .progress = cancel}, run_line, &line, NULL);
        cr_assert(status == REGRAFT_ERROR_CANCELLED || line.sum == (size_t)MADE * (MADE + 1) / 2);
    }
}

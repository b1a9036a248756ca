/* Memory that a job owns. It comes zeroed and aligned to 8 bytes; a failed allocation unwinds. */
#ifndef REGRAFT_PARALLEL_MEMORY_H
#define REGRAFT_PARALLEL_MEMORY_H

#include "parallel/job.h"

enum { HUGE_PAGE = 2 << 20 };

/* `count` items that live as long as the job. */
#define NEW(worker, type, count) ((type *)lasting_new(worker, count, sizeof(type)))
void *lasting_new(Worker *worker, size_t count, size_t size);
void *lasting_copy(Worker *worker, const void *items, size_t count, size_t size);

/* `count` items that live until the enclosing `scratch_reset`, or the end of the region. */
#define SCRATCH(worker, type, count) ((type *)scratch_new(worker, count, sizeof(type)))
void *scratch_new(Worker *worker, size_t count, size_t size);

/* The same for a buffer that the caller fills. It is aligned to 64 bytes. */
void *scratch_unzeroed(Worker *worker, size_t size);

typedef struct ScratchMark {
    Chunk *chunk;
    char *next;
} ScratchMark;

static inline ScratchMark scratch_mark(const Worker *worker)
{
    return (ScratchMark){worker->scratch.chunk, worker->scratch.next};
}

void scratch_reset(Worker *worker, ScratchMark mark);

/* An arena of the caller's own, for one thread at a time. It is freed with the job at the latest.
 */
Arena *arena_new(Worker *worker);
void *arena_unzeroed(Worker *worker, Arena *arena, size_t count, size_t size);
void *arena_copy(Worker *worker, Arena *arena, const void *items, size_t count, size_t size);

/* Both empty the arena. The first keeps its pages for what comes next. */
void arena_reset(Arena *arena);
void arena_free(Arena *arena);

/* The same for every thread's `passing` arena, which the one who filled them calls. */
void passing_reset(const Worker *worker);
void passing_free(const Worker *worker);

/* A large array that can be freed before the job ends. It is aligned to 64 bytes, and its pages
 * cost nothing until they are touched. */
#define BLOCK(worker, type, count) ((type *)block_new(worker, count, sizeof(type)))
void *block_new(Worker *worker, size_t count, size_t size);
void block_free(void *block);

/* Makes the first touch of a large allocation from malloc cheaper. */
void prefer_huge_pages(void *memory, size_t size);

enum { CACHE_LINE = 64 };

/* How many items ahead a loop over scattered data prefetches. */
enum { FETCH_AHEAD = 16 };

/* For a prefetch, which may aim outside an array. */
static inline const void *address_at(const void *base, size_t offset)
{
    return (const void *)((uintptr_t)base + offset); /* NOLINT(performance-no-int-to-ptr) */
}

/* A growing array in lasting memory. Start it zeroed; a push may move `at`. */
#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *at;                                                                                  \
        uint32_t count, capacity;                                                                  \
    }

#define LIST_PUSH(worker, list, ...)                                                               \
    do {                                                                                           \
        if ((list).count == (list).capacity)                                                       \
            (list).at = list_grow(worker, (list).at, &(list).capacity, sizeof *(list).at);         \
        (list).at[(list).count] = (__VA_ARGS__);                                                   \
        (list).count++;                                                                            \
    } while (0)

void *list_grow(Worker *worker, const void *items, uint32_t *capacity, size_t size);

#endif

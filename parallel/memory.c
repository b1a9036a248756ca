/* Arenas and blocks.
 *
 * Touching fresh memory costs more than most of what is then done with it, so large pieces are
 * mapped on huge pages, and in a large job middling ones too. In a small job those gain little, and
 * a page that a virtual machine has handed back to its host doubles its time. */
#include "parallel/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "parallel/linux.h"

/* Under AddressSanitizer an arena keeps a poisoned gap after each allocation. */
#ifdef REGRAFT_ASAN
#include <sanitizer/asan_interface.h>
enum { GAP = 16 };
#else
#define ASAN_POISON_MEMORY_REGION(at, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(at, size) ((void)0)
enum { GAP = 0 };
#endif

enum {
    FIRST_CHUNK = 32 << 10,
    LARGEST_CHUNK = 16 << 20,
    LARGEST_SPARE = 64 << 20,
    LARGE_JOB = 24 << 20,
    WORTH_A_HUGE_PAGE = 512 << 10,
    BLOCK_ALIGN = 64
};

/* Zeroed memory as the system gave it. */
typedef struct Pages {
    char *at;
    size_t size;
} Pages;

struct Chunk {
    Pages pages; /* which start with this header */
    Chunk *earlier;
};

static _Noreturn void out_of_memory(Worker *worker)
{
    fail(worker, REGRAFT_ERROR_MEMORY, "out of memory");
}

static size_t total_size(Worker *worker, size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total) || total > SIZE_MAX / 4)
        out_of_memory(worker);
    return total;
}

void prefer_huge_pages(void *memory, size_t size)
{
    size_t skipped = -(uintptr_t)memory % HUGE_PAGE;
    if (size >= skipped + HUGE_PAGE)
        linux_use_huge_pages((char *)memory + skipped, (size - skipped) / HUGE_PAGE * HUGE_PAGE);
}

static Pages pages_new(Worker *worker, size_t size)
{
    bool is_huge = size > WORTH_A_HUGE_PAGE &&
                   atomic_fetch_add(&worker->job->large_bytes, size) + size > LARGE_JOB;
    is_huge |= size > HUGE_PAGE;
    if (size < HUGE_PAGE && !is_huge) {
        char *at = calloc(1, size);
        if (!at)
            out_of_memory(worker);
        return (Pages){at, size};
    }
    size = (size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE;
    char *at = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (at == MAP_FAILED)
        out_of_memory(worker);
    if (is_huge)
        linux_use_huge_pages(at, size);
    return (Pages){at, size};
}

static void pages_free(Pages pages)
{
    ASAN_UNPOISON_MEMORY_REGION(pages.at, pages.size);
    if (pages.size < HUGE_PAGE)
        free(pages.at);
    else
        munmap(pages.at, pages.size);
}

static void arena_enter(Arena *arena, Chunk *chunk, char *next)
{
    arena->chunk = chunk;
    arena->next = next;
    arena->end = chunk ? chunk->pages.at + chunk->pages.size : NULL;
    ASAN_POISON_MEMORY_REGION(next, (size_t)(arena->end - next));
}

static Chunk *chunk_pop(Chunk **list)
{
    Chunk *chunk = *list;
    *list = chunk->earlier;
    return chunk;
}

static void arena_extend(Worker *worker, Arena *arena, size_t needed)
{
    needed += sizeof(Chunk);
    while (arena->spare && arena->spare->pages.size < needed)
        pages_free(chunk_pop(&arena->spare)->pages);
    Chunk *chunk;
    if (arena->spare) {
        chunk = chunk_pop(&arena->spare);
    } else {
        size_t size = arena->chunk ? arena->chunk->pages.size * 4 : FIRST_CHUNK;
        if (size > LARGEST_CHUNK)
            size = LARGEST_CHUNK;
        Pages pages = pages_new(worker, size > needed ? size : needed);
        chunk = (Chunk *)pages.at;
        chunk->pages = pages;
    }
    chunk->earlier = arena->chunk;
    arena_enter(arena, chunk, (char *)(chunk + 1));
}

static void *arena_take(Worker *worker, Arena *arena, size_t size)
{
    size_t padded = (size + GAP + 7) & ~(size_t)7;
    if (padded >= (size_t)(arena->end - arena->next))
        arena_extend(worker, arena, padded);
    char *at = arena->next;
    arena->next += padded;
    ASAN_UNPOISON_MEMORY_REGION(at, size);
    return at;
}

static void arena_rewind(Arena *arena, ScratchMark mark)
{
    while (arena->chunk != mark.chunk) {
        Chunk *dropped = chunk_pop(&arena->chunk);
        if (dropped->pages.size > LARGEST_SPARE) {
            pages_free(dropped->pages);
        } else {
            dropped->earlier = arena->spare;
            arena->spare = dropped;
        }
    }
    arena_enter(arena, mark.chunk, mark.next);
}

void arena_reset(Arena *arena)
{
    arena_rewind(arena, (ScratchMark){0});
}

void arena_free(Arena *arena)
{
    arena_reset(arena);
    while (arena->spare)
        pages_free(chunk_pop(&arena->spare)->pages);
}

void passing_reset(const Worker *worker)
{
    for (uint32_t index = 0; index < worker->job->threads; index++)
        arena_reset(&worker->job->workers[index].passing);
}

void passing_free(const Worker *worker)
{
    for (uint32_t index = 0; index < worker->job->threads; index++)
        arena_free(&worker->job->workers[index].passing);
}

static void arena_release(void *arena)
{
    arena_free(arena);
}

Arena *arena_new(Worker *worker)
{
    Arena *arena = NEW(worker, Arena, 1);
    job_defer(worker, arena_release, arena);
    return arena;
}

void *arena_unzeroed(Worker *worker, Arena *arena, size_t count, size_t size)
{
    return arena_take(worker, arena, total_size(worker, count, size));
}

void *arena_copy(Worker *worker, Arena *arena, const void *items, size_t count, size_t size)
{
    void *copy = arena_unzeroed(worker, arena, count, size);
    if (count > 0)
        memcpy(copy, items, count * size);
    return copy;
}

/* The lasting arena is never reset, so its memory is as the system gave it. */
void *lasting_new(Worker *worker, size_t count, size_t size)
{
    return arena_unzeroed(worker, &worker->lasting, count, size);
}

void *lasting_copy(Worker *worker, const void *items, size_t count, size_t size)
{
    return arena_copy(worker, &worker->lasting, items, count, size);
}

void *scratch_new(Worker *worker, size_t count, size_t size)
{
    size_t total = total_size(worker, count, size);
    return memset(arena_take(worker, &worker->scratch, total), 0, total);
}

void *scratch_unzeroed(Worker *worker, size_t size)
{
    char *at = arena_take(worker, &worker->scratch, total_size(worker, size, 1) + BLOCK_ALIGN);
    return at + -(uintptr_t)at % BLOCK_ALIGN;
}

void scratch_reset(Worker *worker, ScratchMark mark)
{
    arena_rewind(&worker->scratch, mark);
}

static void block_release(void *resource)
{
    Pages *pages = resource;
    if (pages->at)
        pages_free(*pages);
    pages->at = NULL;
}

/* The word before a block points to its pages, whose record outlives them. */
void *block_new(Worker *worker, size_t count, size_t size)
{
    Pages *pages = NEW(worker, Pages, 1);
    job_defer(worker, block_release, pages);
    *pages = pages_new(worker, total_size(worker, count, size) + BLOCK_ALIGN);
    Pages **block = (Pages **)(pages->at + BLOCK_ALIGN - (uintptr_t)pages->at % BLOCK_ALIGN);
    block[-1] = pages;
    return block;
}

void block_free(void *block)
{
    if (block)
        block_release(((Pages **)block)[-1]);
}

void *list_grow(Worker *worker, const void *items, uint32_t *capacity, size_t size)
{
    if (*capacity > UINT32_MAX / 2)
        out_of_memory(worker);
    uint32_t larger = *capacity ? *capacity * 2 : 4;
    void *grown = lasting_new(worker, larger, size);
    if (*capacity > 0)
        memcpy(grown, items, *capacity * size);
    *capacity = larger;
    return grown;
}

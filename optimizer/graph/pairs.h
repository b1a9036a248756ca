/* A map from two words to a number that is not 0, for one thread. */
#ifndef REGRAFT_GRAPH_PAIRS_H
#define REGRAFT_GRAPH_PAIRS_H

#include "parallel/hash.h"
#include "parallel/memory.h"

typedef struct Pair {
    uint64_t first;
    uint32_t second;
    uint32_t number; /* 0 in a free slot */
} Pair;

typedef struct Pairs {
    Pair *slots;
    size_t size, used;
} Pairs;

Pairs pairs_new(Worker *worker, size_t expected);
void pairs_free(Pairs *pairs);

/* The key is not in the map yet. */
void pairs_add(Worker *worker, Pairs *pairs, uint64_t first, uint32_t second, uint32_t number);

static inline Pair *pairs_slot(const Pairs *pairs, uint64_t first, uint32_t second)
{
    for (size_t slot = hash_stir((uint64_t)second << 40, first);; slot++) {
        Pair *pair = &pairs->slots[slot & (pairs->size - 1)];
        if (pair->number == 0 || (pair->first == first && pair->second == second))
            return pair;
    }
}

/* 0 if the key is not there. */
static inline uint32_t pairs_find(const Pairs *pairs, uint64_t first, uint32_t second)
{
    return pairs_slot(pairs, first, second)->number;
}

#endif

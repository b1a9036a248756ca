#include "optimizer/graph/pairs.h"

Pairs pairs_new(Worker *worker, size_t expected)
{
    size_t size = 64;
    while (size < expected * 2 + expected / 2)
        size *= 2;
    return (Pairs){BLOCK(worker, Pair, size), size, 0};
}

void pairs_free(Pairs *pairs)
{
    block_free(pairs->slots);
}

void pairs_add(Worker *worker, Pairs *pairs, uint64_t first, uint32_t second, uint32_t number)
{
    if (pairs->used * 2 >= pairs->size) {
        Pairs old = *pairs;
        *pairs = pairs_new(worker, old.size / 2);
        pairs->used = old.used;
        for (const Pair *pair = old.slots; pair < old.slots + old.size; pair++)
            if (pair->number)
                *pairs_slot(pairs, pair->first, pair->second) = *pair;
        pairs_free(&old);
    }
    *pairs_slot(pairs, first, second) = (Pair){first, second, number};
    pairs->used++;
}

/* A map from two words to a number that is not 0, for one thread. */
#ifndef REGRAFT_GRAPH_MAP_H
#define REGRAFT_GRAPH_MAP_H

#include "parallel/hash.h"
#include "parallel/memory.h"

typedef struct MapSlot {
    uint64_t first;
    uint32_t second;
    uint32_t number; /* 0 in a free slot */
} MapSlot;

typedef struct Map {
    MapSlot *slots;
    size_t size, used;
} Map;

Map map_new(Worker *worker, size_t expected);
void map_free(Map *map);

/* The key is not in the map yet. */
void map_add(Worker *worker, Map *map, uint64_t first, uint32_t second, uint32_t number);

static inline MapSlot *map_slot(const Map *map, uint64_t first, uint32_t second)
{
    for (size_t at = hash_stir((uint64_t)second << 40, first);; at++) {
        MapSlot *slot = &map->slots[at & (map->size - 1)];
        if (slot->number == 0 || (slot->first == first && slot->second == second))
            return slot;
    }
}

/* 0 if the key is not there. */
static inline uint32_t map_find(const Map *map, uint64_t first, uint32_t second)
{
    return map_slot(map, first, second)->number;
}

#endif

#include "optimizer/graph/map.h"

Map map_new(Worker *worker, size_t expected)
{
    size_t size = 64;
    while (size < expected * 2 + expected / 2)
        size *= 2;
    return (Map){BLOCK(worker, MapSlot, size), size, 0};
}

void map_free(Map *map)
{
    block_free(map->slots);
}

void map_add(Worker *worker, Map *map, uint64_t first, uint32_t second, uint32_t number)
{
    if (map->used * 2 >= map->size) {
        Map old = *map;
        *map = map_new(worker, old.size / 2);
        map->used = old.used;
        for (const MapSlot *slot = old.slots; slot < old.slots + old.size; slot++)
            if (slot->number)
                *map_slot(map, slot->first, slot->second) = *slot;
        map_free(&old);
    }
    *map_slot(map, first, second) = (MapSlot){first, second, number};
    map->used++;
}

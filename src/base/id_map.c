#include "base/id_map.h"

#include "base/memory.h"

#include <glib.h>

void id_map_grow(struct id_map *map)
{
    struct id_map grown = {.capacity = MAX(map->capacity * 2, 64), .count = map->count};
    /* Not calloc: a probe would map each fresh page as the shared zero page, and the store then fault again. */
    size_t size = grown.capacity * sizeof *grown.slots;
    grown.slots = memset(memory_prefer_huge_pages(g_malloc(size), size), 0, size);
    for (size_t i = 0; i < map->capacity; i++) {
        const struct id_map_slot *slot = &map->slots[i];
        if (slot->id_plus_one)
            *id_map_probe(&grown, slot->key, slot->subkey) = *slot;
    }
    g_free(map->slots);
    *map = grown;
}

void id_map_empty(struct id_map *map)
{
    if (map->count)
        memset(map->slots, 0, map->capacity * sizeof *map->slots);
    map->count = 0;
}

void id_map_clear(struct id_map *map)
{
    g_free(map->slots);
    *map = (struct id_map){0};
}

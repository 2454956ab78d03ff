/* A flat hash map from a 96-bit key to a 32-bit id, for the look-ups made per sample and per frame, where GHashTable's
 * indirect calls would dominate. A zeroed map is empty. Keys are never removed. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define NO_ID UINT32_MAX

struct id_map_slot {
    uint64_t key;
    uint32_t subkey;
    uint32_t id_plus_one; /* 0 in a free slot */
};

struct id_map {
    struct id_map_slot *slots;
    size_t capacity; /* a power of two */
    size_t count;
};

void id_map_grow(struct id_map *map);
void id_map_empty(struct id_map *map); /* keeps its room */
void id_map_clear(struct id_map *map);

static inline uint64_t id_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

static inline size_t id_map_hash(uint64_t key, uint32_t subkey)
{
    unsigned __int128 product = (unsigned __int128)(key + subkey * 0xd6e8feb86659fd93U) * 0x9e3779b97f4a7c15U;
    return (uint64_t)(product >> 64) ^ (uint64_t)product >> 32;
}

static inline struct id_map_slot *id_map_probe(const struct id_map *map, uint64_t key, uint32_t subkey)
{
    for (size_t i = id_map_hash(key, subkey);; i++) {
        struct id_map_slot *slot = &map->slots[i & (map->capacity - 1)];
        if (!slot->id_plus_one || (slot->key == key && slot->subkey == subkey))
            return slot;
    }
}

/* For a loop that knows its next keys: a large map is rarely in the cache. GCC drops a call that only prefetches,
 * unless it must inline it. */
static inline __attribute__((always_inline)) void id_map_prefetch(const struct id_map *map, uint64_t key,
                                                                  uint32_t subkey)
{
    if (map->capacity)
        __builtin_prefetch(&map->slots[id_map_hash(key, subkey) & (map->capacity - 1)]);
}

/* NO_ID if absent. */
static inline uint32_t id_map_get(const struct id_map *map, uint64_t key, uint32_t subkey)
{
    return map->count ? id_map_probe(map, key, subkey)->id_plus_one - 1 : NO_ID;
}

/* The key's id, which becomes `new_id` if it had none. */
static inline uint32_t id_map_intern(struct id_map *map, uint64_t key, uint32_t subkey, size_t new_id)
{
    if (__builtin_expect(map->count * 3 >= map->capacity * 2, 0))
        id_map_grow(map);
    struct id_map_slot *slot = id_map_probe(map, key, subkey);
    if (!slot->id_plus_one) {
        *slot = (struct id_map_slot){key, subkey, (uint32_t)new_id + 1};
        map->count++;
    }
    return slot->id_plus_one - 1;
}

static inline void id_map_set(struct id_map *map, uint64_t key, uint32_t subkey, uint32_t id)
{
    if (id_map_intern(map, key, subkey, id) != id)
        id_map_probe(map, key, subkey)->id_plus_one = id + 1;
}

/* Numbers pieces of text from 0, in the order in which they first come, without their having to end with a NUL. For
 * readers that meet the same lines over and over. A zeroed map is empty. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/id_map.h"

enum {
    SLICE_MAP_MOST_PREFETCHED = 32
};

struct slice_map {
    struct id_map ids; /* by hash, and by length plus the number of collisions */
    byte_buffer texts;
    VEC(size_t) ends;
};

static inline uint64_t slice_hash(const char *text, size_t length)
{
    uint64_t hash = length;
    const char *end = text + length;
    if (length < 16) {
        uint64_t words[2] = {0};
        memcpy(words, text, length);
        return id_map_hash(words[0], 0) * 31 + words[1];
    }
    for (;; text += 16) {
        const char *block = MIN(text, end - 16);
        unsigned __int128 product = (unsigned __int128)(load_u64(block) ^ hash ^ 0x9e3779b97f4a7c15U) *
                                    (load_u64(block + 8) ^ 0xd6e8feb86659fd93U);
        hash = (uint64_t)(product >> 64) ^ (uint64_t)product;
        if (block == end - 16)
            return hash;
    }
}

static inline bool slice_map_has_at(const struct slice_map *map, uint32_t id, const char *text, size_t length)
{
    size_t start = id ? map->ends.items[id - 1] : 0;
    return map->ends.items[id] - start == length && (!length || memcmp(map->texts.items + start, text, length) == 0);
}

/* Finds or adds. A new id is the number of those before it. */
static inline uint32_t slice_map_id(struct slice_map *map, const char *text, size_t length)
{
    uint64_t hash = slice_hash(text, length);
    for (uint32_t subkey = (uint32_t)length;; subkey++) {
        uint32_t id = id_map_intern(&map->ids, hash, subkey, map->ends.count);
        if (id == map->ends.count) {
            buffer_put(&map->texts, text, length);
            vec_push(&map->ends, map->texts.count);
            return id;
        }
        if (slice_map_has_at(map, id, text, length))
            return id;
    }
}

/* Starts to load what looking these up will need, a step for all at a time so that their cache misses overlap. `ids`
 * gets what each will probably be, or NO_ID. */
static inline void slice_map_prefetch(const struct slice_map *map, const char *const *texts, const size_t *lengths,
                                      size_t count, uint32_t *ids)
{
    uint64_t hashes[SLICE_MAP_MOST_PREFETCHED];
    for (size_t i = 0; i < count; i++)
        id_map_prefetch(&map->ids, hashes[i] = slice_hash(texts[i], lengths[i]), (uint32_t)lengths[i]);
    for (size_t i = 0; i < count; i++)
        if ((ids[i] = id_map_get(&map->ids, hashes[i], (uint32_t)lengths[i])) != NO_ID)
            __builtin_prefetch(&map->ends.items[ids[i]]);
    for (size_t i = 0; i < count; i++)
        for (size_t back = 1; ids[i] != NO_ID && back < lengths[i] + 64; back += 64)
            __builtin_prefetch(map->texts.items + map->ends.items[ids[i]] - MIN(back, lengths[i]));
}

static inline void slice_map_clear(struct slice_map *map)
{
    id_map_clear(&map->ids);
    vec_clear(&map->texts);
    vec_clear(&map->ends);
}

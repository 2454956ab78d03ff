/* Interned strings: equal strings get one id, and one address that lasts as long as the pool. A zeroed pool is empty.
 */
#pragma once

#include "base/id_map.h"
#include "base/vec.h"

struct string_pool {
    VEC(const char *) strings;
    GHashTable *ids;
    GStringChunk *storage;
};

uint32_t string_pool_id(struct string_pool *pool, const char *text); /* NO_ID for NULL */
void string_pool_clear(struct string_pool *pool);

static inline const char *string_pool_text(const struct string_pool *pool, uint32_t id)
{
    return id == NO_ID ? NULL : pool->strings.items[id];
}

static inline const char *string_pool_intern(struct string_pool *pool, const char *text)
{
    return string_pool_text(pool, string_pool_id(pool, text));
}

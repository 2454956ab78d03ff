#include "base/string_pool.h"

uint32_t string_pool_id(struct string_pool *pool, const char *text)
{
    if (!text)
        return NO_ID;
    if (!pool->ids) {
        pool->ids = g_hash_table_new(g_str_hash, g_str_equal);
        pool->storage = g_string_chunk_new(1 << 16);
    }
    void *id;
    if (g_hash_table_lookup_extended(pool->ids, text, NULL, &id))
        return GPOINTER_TO_UINT(id);
    char *copy = g_string_chunk_insert(pool->storage, text);
    g_hash_table_insert(pool->ids, copy, GUINT_TO_POINTER(pool->strings.count));
    vec_push(&pool->strings, copy);
    return (uint32_t)pool->strings.count - 1;
}

void string_pool_clear(struct string_pool *pool)
{
    vec_clear(&pool->strings);
    g_clear_pointer(&pool->ids, g_hash_table_unref);
    g_clear_pointer(&pool->storage, g_string_chunk_free);
}

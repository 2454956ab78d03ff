/* Appending little-endian values to a growing run of bytes: the inverse of a cursor. */
#pragma once

#include "base/vec.h"

#include <stdint.h>

typedef VEC(uint8_t) byte_buffer;

/* The next `size` bytes, not yet set. */
static inline uint8_t *buffer_extend(byte_buffer *buffer, size_t size)
{
    vec_reserve(buffer, buffer->count + size);
    buffer->count += size;
    return buffer->items + buffer->count - size;
}

static inline void buffer_put(byte_buffer *buffer, const void *bytes, size_t size)
{
    if (size)
        memcpy(buffer_extend(buffer, size), bytes, size);
}

static inline void buffer_put_zeros(byte_buffer *buffer, size_t size)
{
    vec_extend_to(buffer, buffer->count + size);
}

static inline void buffer_put_u32(byte_buffer *buffer, uint32_t value)
{
    buffer_put(buffer, &value, sizeof value);
}

static inline void buffer_put_u64(byte_buffer *buffer, uint64_t value)
{
    buffer_put(buffer, &value, sizeof value);
}

static inline void buffer_put_varint(byte_buffer *buffer, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        vec_push(buffer, (uint8_t)(value | 0x80));
    vec_push(buffer, (uint8_t)value);
}

static inline void buffer_put_string(byte_buffer *buffer, const char *text)
{
    buffer_put(buffer, text, strlen(text) + 1);
}

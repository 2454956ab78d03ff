/* Bounds-checked reading of untrusted little-endian bytes.
 * After an overrun every read yields zero. Check `overrun` once per record, and in any loop whose count came from the
 * input. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are read in the host's byte order");

struct cursor {
    const uint8_t *next;
    size_t remaining;
    bool overrun;
};

static inline uint16_t load_u16(const void *bytes)
{
    uint16_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline uint32_t load_u32(const void *bytes)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline uint64_t load_u64(const void *bytes)
{
    uint64_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.next = bytes, .remaining = size};
}

static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (cursor->overrun || size > cursor->remaining) {
        cursor->overrun = true;
        return NULL;
    }
    const uint8_t *bytes = cursor->next;
    if (size) /* an empty cursor may be NULL, to which C lets nothing be added */
        cursor->next += size;
    cursor->remaining -= size;
    return bytes;
}

static inline const uint8_t *cursor_take_array(struct cursor *cursor, uint64_t count, uint64_t item_size)
{
    uint64_t size;
    return cursor_take(cursor, __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

/* The next `size` bytes as a cursor of their own, which inherits an overrun. */
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    return (struct cursor){.next = bytes, .remaining = bytes ? size : 0, .overrun = cursor->overrun};
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    const uint8_t *bytes = cursor_take(cursor, 1);
    return bytes ? *bytes : 0;
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    const uint8_t *bytes = cursor_take(cursor, 2);
    return bytes ? load_u16(bytes) : 0;
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    const uint8_t *bytes = cursor_take(cursor, 4);
    return bytes ? load_u32(bytes) : 0;
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    const uint8_t *bytes = cursor_take(cursor, 8);
    return bytes ? load_u64(bytes) : 0;
}

/* Unsigned LEB128. */
static inline uint64_t cursor_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->overrun = true;
    return 0;
}

/* A NUL-terminated string, in place; "" after an overrun. */
static inline const char *cursor_string(struct cursor *cursor)
{
    size_t length = cursor->remaining ? strnlen((const char *)cursor->next, cursor->remaining) : 0;
    const uint8_t *bytes = cursor_take(cursor, length + 1);
    return bytes ? (const char *)bytes : "";
}

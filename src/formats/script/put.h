/* Appending to a line. printf would take most of the time here. */
#pragma once

#include "base/buffer.h"

static inline void put_text(byte_buffer *out, const char *text)
{
    buffer_put(out, text, strlen(text));
}

static inline void put_number(byte_buffer *out, uint64_t number, unsigned base, size_t width, char padding)
{
    char digits[48];
    char *end = digits + 24;
    char *first = end;
    memset(digits, padding, 24);
    do
        *--first = "0123456789abcdef"[number % base];
    while (number /= base);
    first = MIN(first, end - width);
    vec_reserve(out, out->count + 24);
    memcpy(out->items + out->count, first, 24);
    out->count += (size_t)(end - first);
}

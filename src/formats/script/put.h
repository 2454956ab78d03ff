/* Appending to a line. printf would take most of the time here. */
#pragma once

#include "base/buffer.h"

static inline void put_text(byte_buffer *out, const char *text)
{
    buffer_put(out, text, strlen(text));
}

static inline __attribute__((always_inline)) void put_number(byte_buffer *out, uint64_t number, unsigned base,
                                                             size_t width, char padding)
{
    enum {
        MOST_DIGITS = 20
    };
    size_t length = 1;
    if (base == 16)
        length = (size_t)(67 - __builtin_clzll(number | 1)) / 4;
    for (uint64_t limit = 10; base == 10 && length < MOST_DIGITS && number >= limit; limit *= 10)
        length++;
    vec_reserve(out, out->count + MOST_DIGITS);
    memset(out->items + out->count, padding, MOST_DIGITS);
    out->count += MAX(length, width);
    for (uint8_t *digit = out->items + out->count; length--; number /= base)
        *--digit = (uint8_t) "0123456789abcdef"[number % base];
}

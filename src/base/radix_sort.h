/* A stable sort for records that start with a 64-bit key. Symbols and addresses come by the hundred thousand, and qsort
 * would then take as long as the rest of a report. Inline, so that the record size is a constant. */
#pragma once

#include "base/cursor.h"

#include <glib.h>

enum {
    RADIX_BITS = 8,
    RADIX = 1 << RADIX_BITS
};

static inline __attribute__((always_inline)) void radix_sort(void *items, size_t count, size_t size)
{
    uint8_t *from = items;
    uint64_t varying_bits = 0;
    bool is_sorted = true;
    for (size_t i = 1; i < count; i++) {
        varying_bits |= load_u64(from + i * size) ^ load_u64(from);
        is_sorted &= load_u64(from + (i - 1) * size) <= load_u64(from + i * size);
    }
    if (is_sorted)
        return;

    g_autofree uint8_t *scratch = g_malloc_n(count, size);
    for (unsigned shift = 0; shift < 64; shift += RADIX_BITS) {
        if (!((varying_bits >> shift) % RADIX))
            continue;
        size_t next[RADIX + 1] = {0};
        for (size_t i = 0; i < count; i++)
            next[(load_u64(from + i * size) >> shift) % RADIX + 1]++;
        for (size_t digit = 1; digit < RADIX; digit++)
            next[digit] += next[digit - 1];
        uint8_t *to = from == items ? scratch : items;
        for (size_t i = 0; i < count; i++)
            memcpy(to + size * next[(load_u64(from + i * size) >> shift) % RADIX]++, from + i * size, size);
        from = to;
    }
    if (from != items)
        memcpy(items, from, count * size);
}

#define vec_sort_by_key(vec) radix_sort((vec)->items, (vec)->count, sizeof(*(vec)->items))

/* Sorted arrays of things that have a `start` and an `end`, and do not overlap. */
#pragma once

#include "system.h"

static inline size_t first_end_after(const uint64_t *first_end, size_t stride, size_t count, uint64_t address)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (*(const uint64_t *)((const char *)first_end + middle * stride) > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* An index, which is `count` if there is none. */
#define first_ending_after(spans, count, address) first_end_after(&(spans)->end, sizeof *(spans), count, address)

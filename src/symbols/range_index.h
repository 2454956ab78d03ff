/* Finds the address ranges that cover an address. Ranges may nest and overlap. A zeroed index is empty. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

struct range {
    uint64_t start;
    uint64_t end;
    uint32_t value;
    uint32_t outer_plus_one; /* the nearest earlier range that ends later */
};

struct range_index {
    VEC(struct range) ranges;
};

static inline void range_index_add(struct range_index *index, uint64_t start, uint64_t end, size_t value)
{
    vec_push(&index->ranges, (struct range){.start = start, .end = end, .value = (uint32_t)value});
}

/* Must come between adding and looking up. Ranges with the same start keep their order. */
void range_index_sort(struct range_index *index);

/* How many ranges start at or before `address`. */
size_t range_index_rank(const struct range_index *index, uint64_t address);

/* Of the ranges that cover `address`, the last in order; then the one before `range`. NULL when there is no more. */
const struct range *range_index_find(const struct range_index *index, uint64_t address);
const struct range *range_index_find_next(const struct range_index *index, const struct range *range, uint64_t address);

/* Narrows [*start, *end) to the space between the ranges on either side of an `address` that none covers. */
void range_index_narrow_to_gap(const struct range_index *index, uint64_t address, uint64_t *start, uint64_t *end);

void range_index_clear(struct range_index *index);

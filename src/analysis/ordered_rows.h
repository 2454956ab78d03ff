/* Orders and limits the rows of a table that is not about a profile's costs. */
#pragma once

#include "analysis/view.h"

struct ordered_row {
    uint64_t group;  /* ascending; --top counts within it */
    uint64_t weight; /* descending */
    uint64_t tie;    /* ascending */
    uint32_t id;
};

typedef VEC(struct ordered_row) ordered_rows;

/* Sorts them, and drops those past the limit. */
void ordered_rows_rank(ordered_rows *rows, const struct view *view, struct table *table);

static inline struct value measured(bool is_measured, struct value value)
{
    return is_measured ? value : NULL_VALUE;
}

static inline struct value mean_nanoseconds(uint64_t total_ns, uint64_t count)
{
    return count ? NANOSECONDS_VALUE((total_ns + count / 2) / count) : NULL_VALUE;
}

/* Memory traffic and L3 hits, from the counts of uncore PMUs. They are of the whole machine, never of one program. */
#pragma once

#include "analysis/metrics.h"

struct uncore_row {
    const char *level; /* "total", "die" or "unit", which is a channel or a slice */
    const char *name, *die;
    unsigned unit_count;
    double amounts[2]; /* bytes read and written, or hits and accesses; NaN if not measured */
    double rates[2];   /* the same for each second */
};

typedef VEC(struct uncore_row) uncore_rows;

/* Each is empty, or starts with the total, and has each die before its units. */
struct bandwidth {
    uncore_rows memory, cache;
};

void bandwidth_measure(struct metrics *metrics, struct bandwidth *bandwidth);
void bandwidth_describe(const struct bandwidth *bandwidth, GString *line);
void bandwidth_clear(struct bandwidth *bandwidth);
double uncore_hit_rate(const struct uncore_row *row);

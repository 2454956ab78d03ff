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
    struct data_table rules;
    const char **names, **pmus; /* by series; a name is NULL unless it is an uncore event's */
};

void bandwidth_measure(struct metrics *metrics, struct bandwidth *bandwidth);

/* The machine's bytes read and written each second, or NaN, in a stretch that has `values`, by series. */
void bandwidth_rates_of(const struct bandwidth *bandwidth, struct metrics *metrics, const double *values,
                        double seconds, double rates[2]);

void bandwidth_describe(const struct bandwidth *bandwidth, GString *line);
void bandwidth_clear(struct bandwidth *bandwidth);
double uncore_hit_rate(const struct uncore_row *row);

/* Values that hold over time, such as GPU load or a queue's length. Memory follows the spread of the values, not their
 * number, unless the readings are wanted. A zeroed set is empty. */
#pragma once

#include "base/string_pool.h"

#include <stdbool.h>

/* A value that holds over [start_ns, end_ns). */
struct gauge_reading {
    uint64_t start_ns;
    uint64_t end_ns;
    double value;
};

/* Values within 0.4% of each other. */
struct gauge_bucket {
    double value; /* their mean */
    double held_ns;
};

/* The strings last as long as the set. */
struct gauge {
    const char *name;
    const char *unit;   /* such as "%" or "MiB"; NULL if it is not known */
    const char *source; /* the file, device or process, where there may be several; else NULL */
    bool is_part;       /* its readings are also in the gauge of that name that has no source */
    uint64_t count;     /* of readings; 0 if the filter left none */
    uint64_t held_ns;   /* their lengths, added up */
    double min, max;
    VEC(struct gauge_bucket) buckets;
    VEC(struct gauge_reading) readings; /* only if the tracks are wanted */

    bool is_set; /* by gauges_set(), and not yet ended */
    uint64_t set_ns;
    double set_value;
};

/* The part of one file's time that is reported, and where that file lies on the run's timeline. */
struct time_window {
    uint64_t from_ns;
    uint64_t until_ns;  /* 0 for no limit */
    uint64_t offset_ns; /* files that share no clock follow one another */
};

static inline uint64_t window_end(const struct time_window *window)
{
    return window->until_ns ? window->until_ns : UINT64_MAX;
}

static inline uint64_t window_clamp(const struct time_window *window, uint64_t time_ns)
{
    return CLAMP(time_ns, window->from_ns, window_end(window));
}

/* Whether any of an interval is inside; one of no length counts by its moment. */
static inline bool window_meets(const struct time_window *window, uint64_t start_ns, uint64_t end_ns)
{
    return start_ns < window_end(window) && (end_ns > window->from_ns || start_ns >= window->from_ns);
}

struct gauges {
    VEC(struct gauge) list;
    struct time_window window; /* zones_open() sets this and the next */
    bool keeps_readings;
    struct string_pool strings;
    struct id_map ids, bucket_ids;
    VEC(uint32_t) set_ids;
};

/* Finds or adds, by name and source. Look it up once. */
uint32_t gauges_id(struct gauges *gauges, const char *name, const char *unit, const char *source);

/* These leave out a value that is not finite. */
void gauges_add(struct gauges *gauges, uint32_t id, struct gauge_reading reading);
void gauges_set(struct gauges *gauges, uint32_t id, uint64_t time_ns, double value); /* holds until the next */

void gauges_end_file(struct gauges *gauges, uint64_t end_ns); /* zones_close() calls it */
void gauges_clear(struct gauges *gauges);

/* Weighted by time. The gauge must have readings. */
double gauge_mean(const struct gauge *gauge);
double gauge_percentile(const struct gauge *gauge, double share);

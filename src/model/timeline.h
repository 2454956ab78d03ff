/* The timeline model: intervals and gauges on tracks, in nanoseconds from the start. A zeroed timeline is empty. */
#pragma once

#include "model/tracks.h"

#include <stdint.h>

struct process_life {
    uint32_t process; /* of the profile */
    uint64_t start_ns;
    uint64_t end_ns;
};

/* A value that holds over [start_ns, end_ns). */
struct gauge_reading {
    uint64_t start_ns;
    uint64_t end_ns;
    double value;
};

struct gauge {
    const char *name; /* static */
    VEC(struct gauge_reading) readings;
};

struct timeline {
    VEC(struct process_life) lives;
    struct tracks tracks;
    VEC(struct gauge) gauges;
};

struct gauge *timeline_gauge(struct timeline *timeline, const char *name); /* valid until another is added */
void timeline_clear(struct timeline *timeline);

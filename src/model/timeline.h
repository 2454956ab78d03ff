/* The timeline model: intervals and gauges on tracks, in nanoseconds from the start. A zeroed timeline is empty. */
#pragma once

#include "base/vec.h"

#include <stdint.h>

enum track_kind {
    TRACK_PROCESS, /* its subject is a process of the profile, and its interval that process's life */
};

struct interval {
    enum track_kind kind;
    uint32_t subject;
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
    VEC(struct interval) intervals;
    VEC(struct gauge) gauges;
};

struct gauge *timeline_gauge(struct timeline *timeline, const char *name); /* valid until another is added */
void timeline_clear(struct timeline *timeline);

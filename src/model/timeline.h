/* The timeline model: intervals and gauges on tracks, in nanoseconds from the start. A zeroed timeline is empty. */
#pragma once

#include "model/gauges.h"
#include "model/tracks.h"
#include "model/zones.h"

struct process_life {
    uint32_t process; /* of the profile */
    uint64_t start_ns;
    uint64_t end_ns;
};

/* Files of one clock and time, which count from the start of the first. */
struct overlay {
    struct clock_anchor anchor;
    uint64_t offset_ns; /* on the timeline: it follows the files before it */
    uint64_t length_ns;
    uint64_t zones_length_ns; /* what its zones have added to the time for rates */
    unsigned file_count;      /* of zones and samples */
    bool has_zones;
};

struct timeline {
    VEC(struct process_life) lives;
    struct tracks tracks;
    struct gauges gauges;
    struct zones zones;
    struct overlay overlay; /* the latest */
};

/* Whether a file is of the overlay's boot and clock, and begins while that lasts or just before. */
bool timeline_shares_clock(const struct timeline *timeline, const struct clock_anchor *anchor);

/* Begins a new overlay, after `offset_ns` of other files. */
void timeline_begin_overlay(struct timeline *timeline, struct clock_anchor anchor, uint64_t offset_ns);

/* A file of the overlay lasts so long. Returns where the overlay ends on the timeline. */
uint64_t timeline_extend_overlay(struct timeline *timeline, uint64_t length_ns);

void timeline_clear(struct timeline *timeline);

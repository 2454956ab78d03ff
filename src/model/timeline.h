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

struct timeline {
    VEC(struct process_life) lives;
    struct tracks tracks;
    struct gauges gauges;
    struct zones zones;
    struct clock_anchor anchor; /* of the file that the times are counted from */
    uint64_t anchor_length_ns;
};

/* Whether a file is of the anchor's boot and clock, and begins while that one lasts or just before. */
bool timeline_shares_clock(const struct timeline *timeline, const struct clock_anchor *anchor);

void timeline_clear(struct timeline *timeline);

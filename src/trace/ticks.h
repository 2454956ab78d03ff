/* From the low bits of the cycle counter, as events carry them, to CLOCK_MONOTONIC_RAW. */
#pragma once

#include "trace/shared.h"

struct clock_reading {
    uint64_t ticks, ns;
};

/* Good for 2^43 ticks, some half an hour, on either side of its anchor. */
struct tick_scale {
    struct clock_reading anchor;
    int64_t ns_per_tick; /* times 2^32 */
};

/* Starts zeroed. */
struct tick_clock {
    struct tick_scale scale;
    struct clock_reading first, latest; /* the rate is measured between them */
    bool has_jumped;                    /* the machine slept or the collector was stopped, just before `latest` */
    struct tick_scale before_jump;
};

/* Whether the kernel has found the counter steady, and equal on all CPUs. HOTLENS_CLOCK=system says that it is not. */
bool counter_is_reliable(void);

struct clock_reading clock_reading_now(bool uses_counter);

/* Keeps the scale true. Give it a reading at the start, and one before each round of events. */
void tick_clock_update(struct tick_clock *clock, struct clock_reading now);

static inline int64_t ticks_since_anchor(const struct tick_scale *scale, uint64_t word)
{
    return (int64_t)(word - (scale->anchor.ticks << WORD_CODE_BITS)) >> WORD_CODE_BITS;
}

static inline uint64_t tick_scale_ns(const struct tick_scale *scale, uint64_t word)
{
    return scale->anchor.ns + (uint64_t)((__int128)ticks_since_anchor(scale, word) * scale->ns_per_tick >> 32);
}

uint64_t tick_clock_ns(const struct tick_clock *clock, uint64_t word); /* also right after a jump */

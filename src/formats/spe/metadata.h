/* What a perf.data file says beside its SPE bytes: which cores made them, and how their counter maps to its clock. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

enum {
    SPE_NO_PMU = -1
};

struct spe_cpu {
    uint64_t number;
    uint64_t midr;
    int64_t pmu_type;
    uint64_t least_interval;
};

struct spe_metadata {
    uint32_t pmu_type;
    VEC(struct spe_cpu) cpus; /* empty in version 1, which leaves the MIDR to the file's CPUID section */
};

/* These take and give the body of an AUXTRACE_INFO record. */
bool spe_metadata_is(struct cursor body);
bool spe_metadata_read(struct cursor body, struct spe_metadata *metadata); /* false if it is damaged or too new */
void spe_metadata_encode(const struct spe_metadata *metadata, byte_buffer *out);

/* The first that has SPE stands in for one that is not listed. NULL if there is none. */
const struct spe_cpu *spe_metadata_cpu(const struct spe_metadata *metadata, uint64_t number);

/* The body of a TIME_CONV record. A zeroed clock gives 0, for "unknown". */
struct spe_clock {
    uint64_t shift, multiplier, zero_ns;
    uint64_t base_ticks, tick_mask; /* for a counter that wraps; else the mask is 0 */
};

struct spe_clock spe_clock_read(struct cursor body);
void spe_clock_encode(const struct spe_clock *clock, byte_buffer *out);

/* For a counter of `hertz` that read `ticks` at `time_ns`. */
struct spe_clock spe_clock_through(uint64_t hertz, uint64_t ticks, uint64_t time_ns);

static inline uint64_t spe_clock_ns(const struct spe_clock *clock, uint64_t ticks)
{
    if (clock->tick_mask)
        ticks = clock->base_ticks + ((ticks - clock->base_ticks) & clock->tick_mask);
    return clock->zero_ns + (uint64_t)((unsigned __int128)ticks * clock->multiplier >> clock->shift);
}

/* Merges bundles by time. A bundle is some of one CPU's events: Perfetto's FtraceEventBundle, or htrace's CpuDetail. */
#pragma once

#include "formats/ftrace/merge.h"
#include "formats/ftrace/messages.h"
#include "formats/ftrace/reading.h"

struct bundle {
    uint64_t start_ns;
    const uint8_t *bytes;
    uint32_t size;
    uint16_t cpu;
    bool is_compact : 1;
    bool follows_gap : 1;
    bool precedes_gap : 1;      /* of all CPUs */
    bool has_trailing_loss : 1; /* that the next bundle, with no events, told of */
};

struct bundles {
    struct trace_reading *reading;
    struct merge merge; /* a reader may add a stream of its own */
    VEC(struct bundle) list;
    VEC(uint32_t) last_of_cpu;     /* plus one */
    VEC(uint32_t) unsure_cpus;     /* those with a bundle since the last gap */
    bool has_other_clock;          /* than the boot clock */
    bool has_frequency[MOST_CPUS]; /* an event has given the CPU's */
    struct message_decoder decoder;
};

struct bundles *bundles_new(struct trace_reading *reading, enum message_dialect dialect);
void bundles_add(struct bundles *bundles, struct cursor message); /* in the file's order; it is borrowed */

/* Bundles of any CPU may be missing after those added so far. */
void bundles_note_gap(struct bundles *bundles);

void bundles_feed(struct bundles *bundles); /* and frees them */

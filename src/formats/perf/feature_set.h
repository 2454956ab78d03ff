/* The feature sections of a file that hotlens writes. */
#pragma once

#include "formats/perf/facts.h"

/* No COMPRESSED record unpacks to more than this, which is the size of the buffer that perf sets aside for one. */
enum {
    MAX_UNPACKED_RECORD = 1 << 20,
    SAMPLE_COMPRESSION_LEVEL = 3,
};

struct feature_set {
    uint64_t present[FEATURE_BITS / 64];
    byte_buffer contents;
    VEC(struct perf_section) sections; /* in the order of their bits; the offsets are into `contents` */
};

/* `names` may be NULL. */
void feature_set_build(struct feature_set *set, const struct perf_events *events, const struct recording_facts *facts,
                       const byte_buffer *tracing_data, const byte_buffer *trace_index, const byte_buffer *names);
void feature_set_clear(struct feature_set *set);

/* perf 6.1 refuses a longer attr, and the fields that came since are not used here. */
void put_portable_attr(byte_buffer *out, const struct perf_event_attr *attr);

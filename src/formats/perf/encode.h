/* Building records. Where they have an id, it is the event's index plus one. */
#pragma once

#include "base/buffer.h"
#include "formats/perf/sample.h"

/* What every sample that hotlens records has. Several events add PERF_SAMPLE_IDENTIFIER. */
#define BASIC_SAMPLE_TYPE (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD)

/* Returns where the record starts, for record_end(), which fills in its size. */
size_t record_begin(byte_buffer *out, uint32_t type, uint16_t misc);
void record_end(byte_buffer *out, size_t start);

void record_put_trailer(byte_buffer *out, uint64_t sample_type, pid_t pid, pid_t tid, uint64_t time_ns, uint32_t cpu);

/* A stack copy takes only the room that it needs. */
void perf_sample_encode(const struct perf_event_attr *attr, uint64_t id, const struct perf_sample *sample,
                        byte_buffer *out);

/* A sample of a scheduler capture, which has no address, up to the size of its raw record. */
struct raw_sample_start {
    struct perf_event_header header;
    uint64_t id;
    int32_t pid, tid;
    uint64_t time_ns;
    uint64_t cpu;
};

#define ANY_CPU UINT32_MAX

void lost_record_encode(uint64_t sample_type, uint64_t time_ns, uint32_t cpu, uint64_t count, byte_buffer *out);
void throttle_record_encode(uint64_t sample_type, uint64_t time_ns, byte_buffer *out);

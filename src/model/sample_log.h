/* Every sample, in the order of its file. Reports need only totals, so this is filled only for what exports or
 * queries. A zeroed log is empty and not wanted. */
#pragma once

#include "base/vec.h"
#include "model/access.h"

struct sample_batch;

struct logged_sample {
    uint64_t time_ns; /* from the start of its recording; 0 if its event has no times */
    uint64_t cost;
    uint32_t event, thread, stack;
    uint16_t cpu;
};

struct logged_access {
    size_t sample;
    struct access access;
};

struct sample_log {
    bool is_wanted;
    VEC(struct logged_sample) samples;
    VEC(struct logged_access) accesses;
};

void sample_log_add(struct sample_log *log, const struct sample_batch *batch);
uint64_t sample_log_count(const struct sample_log *log, uint32_t event); /* files of totals add none */
void sample_log_clear(struct sample_log *log);

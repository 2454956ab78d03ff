/* When the sampled threads were running, worked out from the stream of samples of an event that stands for time. */
#pragma once

#include "model/profile.h"
#include "model/timeline.h"

#define BUSY_CPUS_GAUGE "busy_cpus"

enum {
    ACTIVITY_SLICES = 128
};

/* A zeroed one is empty. */
struct activity {
    double running_ns; /* summed over threads */
    double covered_ns; /* during which at least one was running */

    /* The recording being read. */
    VEC(uint64_t) thread_seen_ns;
    uint64_t latest_ns;
    unsigned doublings; /* of the slices' length, whenever the recording outgrows them */
    uint64_t slices[ACTIVITY_SLICES];
};

void activity_add_samples(struct activity *activity, const struct profile *profile, const struct sample_batch *batch);

/* Ends one recording, and adds its `busy_cpus` gauge. */
void activity_finish(struct activity *activity, struct timeline *timeline);

/* How many threads ran at once, on average, while any did; 0 if no event stands for time. */
double activity_parallelism(const struct activity *activity);

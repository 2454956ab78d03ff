/* Samples whose user stack comes in a later record: the kernel can put off walking it until the task leaves the kernel.
 */
#pragma once

#include "formats/perf/events.h"
#include "formats/perf/sample.h"

/* Zeroed, with the first three set, it is ready. */
struct deferred_samples {
    const struct perf_events *events;
    void (*deliver)(const struct perf_event *event, const struct perf_sample *sample, void *context);
    void *context;
    GHashTable *by_cookie; /* an array of copied records for each */
    GHashTable *cookie_of_thread;
    size_t count;
};

static inline bool sample_is_deferred(const struct perf_sample *sample)
{
    return sample->chain_length >= 2 &&
           perf_sample_chain_entry(sample, sample->chain_length - 2) == CONTEXT_USER_DEFERRED;
}

void deferred_add(struct deferred_samples *deferred, const uint8_t *record, const struct perf_sample *sample);
void deferred_take_chain(struct deferred_samples *deferred, struct cursor record_body);

/* Delivers the rest without their user stacks, and frees everything. */
void deferred_finish(struct deferred_samples *deferred);

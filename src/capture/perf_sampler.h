/* Sampling through perf_event_open: an event for each thread and CPU, and a ring for each CPU. */
#pragma once

#include "capture/child.h"
#include "capture/feed.h"
#include "capture/record.h"

struct perf_sampler;

/* Opens the plan's events, still disabled, and describes them in `events`. `child` may be NULL.
 * Fails with ERROR_DENIED if this user may not sample. */
struct perf_sampler *perf_sampler_open(const struct record_plan *plan, struct child *child, struct perf_events *events,
                                       bool *without_kernel, GError **error);

/* Starts the child, if any, and samples until the watch is over or the targets have gone. */
bool perf_sampler_run(struct perf_sampler *sampler, struct run_watch *watch, struct feed *feed, GError **error);

/* The steps of that, for a tracer that starts the child and ends the feed's rounds itself. */
void perf_sampler_begin(struct perf_sampler *sampler, struct feed *feed);
void perf_sampler_drain(void *context); /* the sampler */
void perf_sampler_end(struct perf_sampler *sampler);

/* Afterwards: the part of the time in which an event had a counter, or 1 if that cannot be told. */
double perf_sampler_running_share(const struct perf_sampler *sampler, const struct perf_event *event);

void perf_sampler_free(struct perf_sampler *sampler); /* accepts NULL */

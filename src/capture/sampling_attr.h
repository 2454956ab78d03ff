/* What to ask of perf_event_open: the events of a plan, settled against what this kernel and CPU will grant. */
#pragma once

#include "capture/event_open.h"
#include "capture/record.h"
#include "formats/perf/events.h"

/* The layout and rate that a plan asks for, with no event chosen. Stacks are copied at the largest size. */
struct perf_event_attr sampling_attr(const struct record_plan *plan);

/* Adds the plan's events, each tried on `pid` and `cpu` and cut down to what opens. `without_kernel` says whether
 * kernel samples had to be given up. Fails with ERROR_DENIED if this user may not sample at all. */
bool sampling_attr_settle(const struct record_plan *plan, pid_t pid, int cpu, struct perf_events *events,
                          bool *without_kernel, GError **error);

/* A switch happens in the kernel, so sampling it takes the privilege for that. */
bool sampling_attr_may_sample_switches(pid_t pid, int cpu);

/* Adds the event that starts waits, after the others: one for the kernel to sample, or else for the tracer to feed. */
void sampling_attr_add_waits(const struct record_plan *plan, bool is_from_kernel, struct perf_events *events);

/* Says why perf_event_open has just failed. Returns false. */
bool sampling_attr_explain(const struct perf_event *event, pid_t pid, GError **error);

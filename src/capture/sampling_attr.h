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

/* Says why perf_event_open has just failed. Returns false. */
bool sampling_attr_explain(const struct perf_event *event, pid_t pid, GError **error);

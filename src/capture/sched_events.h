/* Which events make a scheduler capture, and what sysfs says of the CPUs before the first of them. */
#pragma once

#include "formats/perf/facts.h"

/* As "system:name", then NULL. A kernel need not have them all. */
extern const char *const sched_tracepoints[];

/* Adds those that this kernel has, in the layout of the file. False if tracefs cannot be read or has no switches. */
bool sched_events_add_tracepoints(struct perf_events *events);

/* Adds the event that brings the records of tasks and, if asked, of their switches. */
struct perf_event *sched_events_add_tracker(struct perf_events *events, bool with_switches);

void sched_events_describe_cpus(const number_list *cpus, bool has_tracepoints, struct recording_facts *facts);

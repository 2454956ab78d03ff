/* The names that the kernel knows on every machine, as perf spells them, to and from perf_event_attr. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>

/* perf's name for samples whose period is the time that a thread spent waiting. */
#define OFF_CPU_EVENT_NAME "offcpu-time"
#define PREEMPTED_EVENT_NAME "preempted-time"

/* Sets the type and config for a generic or cache name, or rNNN. event_list.h takes the whole syntax. */
bool event_parse_name(const char *name, struct perf_event_attr *attr);
bool event_apply_modifiers(const char *modifiers, struct perf_event_attr *attr, GError **error); /* such as "upp" */

/* For recordings that do not name their events. */
char *event_name(const struct perf_event_attr *attr);

bool event_counts_time(const struct perf_event_attr *attr);   /* in nanoseconds */
bool event_counts_cycles(const struct perf_event_attr *attr); /* so a sample at a set frequency stands for time too */

/* Cost by who ran and where: process, thread and CPU. And the run's totals: events, counters and gauges. */
#pragma once

#include "analysis/view.h"

extern const struct table_kind processes_table, threads_table, cpus_table, events_table;

bool events_are_sampled(const struct view *view); /* several of them */

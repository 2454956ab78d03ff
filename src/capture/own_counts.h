/* The counts that need no perf event: what hotlens times itself, and what the kernel accounts to a command that has
 * exited. Each stands in for the same event where that could not be opened, and yields to it where it could. */
#pragma once

#include "capture/child.h"
#include "model/counters.h"

typedef VEC(struct count) count_list;

void counts_add_own(count_list *counts, const char *event, const char *unit, double value);
void counts_add_times_and_memory(const struct rusage *usage, count_list *counts);
void counts_add_usage(const struct child *child, bool with_switches, count_list *counts); /* those, faults and more */

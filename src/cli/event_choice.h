/* The options that choose what is sampled beyond plain events: presets and branch stacks. */
#pragma once

#include "capture/record.h"
#include "cli/options.h"

/* perf's -j into PERF_SAMPLE_BRANCH_ bits; as a flag, its -b. */
option_taker take_branch_filter;
extern const char *const branch_filter_names[];

/* Replaces the presets among the plan's events by this machine's events, and tells on stderr what it lacks. */
bool expand_presets(struct record_plan *plan, bool is_quiet, GError **error);

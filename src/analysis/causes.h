/* Who causes what: functions against all the sampled events at once, and what their misses and stalls mean. */
#pragma once

#include "analysis/view.h"
#include "pmu/presets.h"

enum {
    CYCLES_PER_NS = 3 /* near enough where only a clock was sampled */
};

double causes_least_rate(enum event_role role); /* for each thousand cycles, from which such events matter */

extern const struct table_kind by_event_table;

void causes_examine(struct view *view);

/* The tables and findings of zones, frames and values. */
#pragma once

#include "analysis/ordered_rows.h"
#include "base/clock.h"

extern const struct table_kind zones_table, zone_tree_table, zone_functions_table, zone_values_table;
extern const struct table_kind frames_table, worst_frames_table;

void zones_examine(struct view *view);
void frames_examine(struct view *view);

static inline bool run_has_zones(const struct run *run)
{
    return run->timeline.zones.list.count;
}

/* Whether they are only a side of a scheduler trace. */
static inline bool zones_are_markers(const struct run *run)
{
    return schedule_has(run->schedule, SCHED_EVENT_MARKER) && schedule_has(run->schedule, SCHED_EVENT_SWITCH);
}

bool zones_are_nested(const struct view *view); /* so that an overview has use for their tree */

static inline struct value rate_value(double amount, uint64_t length_ns)
{
    return length_ns ? REAL_VALUE(amount * NS_PER_SECOND / (double)length_ns) : NULL_VALUE;
}

static inline struct value percentile_value(const struct durations *durations, double share)
{
    return durations->count ? NANOSECONDS_VALUE(durations_percentile(durations, share)) : NULL_VALUE;
}

static inline struct value task_value(int32_t id)
{
    return measured(id >= 0, INTEGER_VALUE(id));
}

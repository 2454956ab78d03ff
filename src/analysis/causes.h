/* Who causes what: functions against all the sampled events at once, and what their misses and stalls mean. */
#pragma once

#include "analysis/view.h"

extern const struct table_kind by_event_table;

void causes_examine(struct view *view);

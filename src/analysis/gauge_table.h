/* Values that hold over time: their mean, range and percentiles. */
#pragma once

#include "analysis/view.h"

extern const struct table_kind gauges_table, gauge_parts_table;

/* Whether an overview has room for them: those of a whole machine's markers are too many. */
bool gauges_were_recorded(const struct view *view);

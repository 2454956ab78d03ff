/* Values that hold over time: their mean, range and percentiles. */
#pragma once

#include "analysis/view.h"

extern const struct table_kind gauges_table;

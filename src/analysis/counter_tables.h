/* The tables of a run's counters and of what follows from them. */
#pragma once

#include "analysis/view.h"

extern const struct table_kind counters_table, metrics_table, topdown_table, bandwidth_table, l3_hits_table;

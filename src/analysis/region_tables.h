/* The tables of Sunway regions and cores. */
#pragma once

#include "analysis/view.h"

extern const struct table_kind regions_table, region_metrics_table, region_counters_table, cores_table,
    core_counters_table;

bool run_has_regions(const struct run *run);

/* Counts and metrics for each scope (a run, CPU, thread or cgroup) and for each interval. */
#pragma once

#include "analysis/view.h"

extern const struct table_kind scopes_table, intervals_table;

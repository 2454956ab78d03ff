/* The tables and findings of a parallel job. */
#pragma once

#include "analysis/view.h"

extern const struct table_kind ranks_table, imbalance_table, counter_imbalance_table;

void ranks_examine(struct view *view);

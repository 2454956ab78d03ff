/* Where threads waited, by the line of the program that called into the wait. */
#pragma once

#include "analysis/view.h"

extern const struct table_kind waits_table;

bool run_has_waits(const struct run *run);
void off_cpu_examine(struct view *view);

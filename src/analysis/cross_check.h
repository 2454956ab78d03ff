/* Whether samples and top-down figures tell the same story, after the perf-hotspot method of kunpengcompute/skills. */
#pragma once

#include "analysis/view.h"

#define CROSS_CHECK_TABLE "cross_check"

/* Adds the table, and a finding for each disagreement, if two sources speak of the same thing. The views are of runs
 * of one program, and have their diagnoses. Their selected events may change. */
void cross_check_report(struct document *document, struct view *const *views, size_t count);

/* The top of a report: what ran, for how long, and where its time went. */
#pragma once

#include "analysis/view.h"

/* What was recorded, and its wall, CPU and waiting time. */
void summary_describe_run(struct view *view);

/* For the selected event: the split between application, libraries and kernel, and the hottest function. */
void summary_describe_cost(struct view *view);

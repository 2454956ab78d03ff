/* What a report says of exact counts in place of its trust in samples. */
#pragma once

#include "analysis/view.h"

void exact_describe_counts(struct view *view);

/* For the selected event. */
void exact_check_cycles(struct view *view);

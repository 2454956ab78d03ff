/* What a report says of exact counts in place of its trust in samples. */
#pragma once

#include "analysis/view.h"

void exact_describe_counts(struct view *view);

/* Whether the files name no object at all, as Cachegrind's and those of interpreters do not. */
bool exact_lacks_modules(const struct profile *profile);

/* Leaves out of the text what would say nothing, or was not wanted. */
void exact_hide_columns(const struct view *view, struct table *table);

/* For the selected event. */
void exact_check_cycles(struct view *view);

double exact_branch_miss_rate(const struct profile *profile); /* NaN unless branches were simulated */

/* The rows that `report --function` gives for one function, for many at once. */
#pragma once

#include "analysis/view.h"

struct table *neighbours_begin(struct view *view);

/* For the selected event, which is one of `event_count`: from the costliest function down, while there is room. */
void neighbours_add_event(struct view *view, struct table *table, size_t event_count);

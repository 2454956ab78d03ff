/* What memory samples say should be changed, and how far they can be trusted. */
#pragma once

#include "analysis/view.h"

void memory_examine(struct view *view);

/* The findings about truncation and collisions, for output that has no others. */
void trace_add_losses(struct document *document, const struct trace_health *trace);

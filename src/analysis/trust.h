/* How far a profile can be believed: its samples, losses, stacks and names, with the cause and cure of what is poor. */
#pragma once

#include "analysis/view.h"

extern const struct table_kind stack_ends_table;

/* Adds the figures, the trust line and the findings. They cover all events. */
void trust_examine(struct view *view);

/* The findings for what the recording says it lacks, or is wrong with its file. */
void trust_add_caveats(struct document *document, const struct run *run, enum severity least);

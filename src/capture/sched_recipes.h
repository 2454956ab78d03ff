/* Shell commands that take the same capture on a device, with its own tools. */
#pragma once

#include "capture/record.h"

enum sched_recipe {
    RECIPE_HIPROFILER,
    RECIPE_PERFETTO,
    RECIPE_TRACE_CMD,
};

extern const char *const sched_recipe_names[]; /* by the enum, then NULL */

/* For the device's shell; to be freed. The plan's `output` may be NULL. */
char *sched_recipe_text(enum sched_recipe recipe, const struct record_plan *plan, GError **error);

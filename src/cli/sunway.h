/* The options of `report` and `events` that are about Sunway's chips. */
#pragma once

#include "cli/options.h"
#include "model/document.h"

extern const struct option_spec sunway_read_options[];   /* for a struct read_options */
extern const struct option_spec sunway_report_options[]; /* for a struct report_options */
extern const struct option_spec sunway_plan_options[];   /* for a GStrv */

bool cpu_is_sunway(const char *name); /* accepts NULL */

/* Adds the plan for all that --plan, -M and -e want, or if they are NULL the selectors and metrics that have `words`.
 */
bool sunway_events(struct document *document, const char *cpu, char **const wanted[3], char *const *words,
                   char *const *tables, GError **error);

/* The options of `report` and `events` that are about Sunway's chips. */
#pragma once

#include "cli/options.h"
#include "model/document.h"

extern const struct option_spec sunway_read_options[];   /* for a struct read_options */
extern const struct option_spec sunway_report_options[]; /* for a struct report_options */
extern const struct option_spec sunway_plan_options[];   /* for a GStrv */

bool cpu_is_sunway(const char *name); /* accepts NULL */

/* The plan for `wanted`, or if that is NULL the selectors and metrics that have `words`. */
struct document *sunway_events(char *const *wanted, char *const *words, GError **error);

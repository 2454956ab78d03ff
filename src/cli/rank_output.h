/* Where a command's output goes when a launcher has started it as one of several ranks. */
#pragma once

#include "capture/record.h"

/* Turns `*output` into this rank's path within it, and makes the rank quiet; the first rank prints one line for all.
 * Does nothing outside a job. */
bool rank_settle_output(const char **output, bool *is_quiet, GError **error);

/* The same for a plan, which is refused if several ranks of a host would each measure all of it. */
bool rank_settle_plan(struct record_plan *plan, bool *is_quiet, GError **error);

/* Which pass the evidence calls for next. */
#pragma once

#include "analysis/report.h"
#include "model/investigation.h"

/* Gives the next pass of the run's investigation its reason, and returns it; PASS_COUNT when there is no more to learn.
 * As a side effect, the investigation keeps the hot code. */
enum pass_kind plan_next_pass(struct run *run, const struct report_options *options);

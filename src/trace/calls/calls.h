/* `trace --function`: times the calls of functions in unchanged binaries, and gives each its stack. */
#pragma once

#include "trace/trace.h"

#define CALLS_LIBRARY "libhotlens-probes.so"

/* For a plan whose command is set, and which preloads that library. Each pattern is NAME or NAME@FILE. */
bool calls_add_to_plan(struct trace_plan *plan, char *const *patterns, GError **error);

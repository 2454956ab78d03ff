/* A count with our own engine: starts the command, serves its processes until it ends, and writes their files. */
#pragma once

#include "count/count.h"
#include "count/engine.h"

bool session_run(const struct engine *engine, const struct count_plan *plan, struct count_outcome *outcome,
                 GError **error);

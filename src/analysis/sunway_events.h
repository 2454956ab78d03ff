/* What `events` shows of the Sunway SW26010. */
#pragma once

#include "model/document.h"
#include "pmu/sunway_plan.h"

/* The selectors and metrics that have every one of `words` in a name or a meaning. */
void sunway_describe_events(struct document *document, char *const *words);

void sunway_describe_plan(struct document *document, const sunway_plan *plan);

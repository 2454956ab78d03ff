/* Names for the events that a file does not name outright. */
#pragma once

#include "formats/perf/tracepoints.h"

/* The file's own name for the event, or else one from its tracing data, its list of PMUs or the attr. To be freed. */
char *perf_event_name(const struct perf_file *file, struct tracepoints *tracepoints, const struct perf_event *event);

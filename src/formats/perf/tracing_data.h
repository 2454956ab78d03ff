/* The formats of a recording's tracepoints, without which perf refuses the file. */
#pragma once

#include "base/buffer.h"
#include "formats/perf/events.h"

/* Appends the feature's contents, from this machine's tracefs. It appends nothing if none is needed. */
void tracing_data_encode(const struct perf_events *events, byte_buffer *out);

/* Reads MesaTracer's raw files: "sequence id time" on each line, where a value's id has the value for a time. */
#pragma once

#include "formats/read.h"

bool mesa_trace_is(GBytes *bytes);
bool mesa_trace_read(struct run *run, const struct input *input, const struct read_options *options, GError **error);

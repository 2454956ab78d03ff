/* Reads Chrome's Trace Event JSON, as an array or an object, and V8's .cpuprofile files. */
#pragma once

#include "formats/read.h"

bool chrome_trace_is(GBytes *bytes);
bool chrome_trace_read(struct run *run, const struct input *input, const struct read_options *options, GError **error);

/* Reads what perf script prints, with any of its usual fields, and what other profilers write in that form. */
#pragma once

#include "formats/read.h"

bool script_text_is(GBytes *bytes);
bool script_text_read(struct run *run, const struct input *input, const struct read_options *options, GError **error);

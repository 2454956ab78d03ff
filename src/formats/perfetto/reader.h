/* The kernel's events in a Perfetto trace, with its lists of processes and CPUs. */
#pragma once

#include "formats/read.h"

bool perfetto_file_is(GBytes *bytes);
bool perfetto_read(struct run *run, const struct input *input, const struct read_options *options, GError **error);

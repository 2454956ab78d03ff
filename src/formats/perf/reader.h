/* Reads a perf.data file, ours or another tool's, into a run. */
#pragma once

#include "formats/read.h"

bool perf_read(struct run *run, const struct input *input, const struct read_options *options, GError **error);

/* A bare SPE buffer, which is read as a file with one event and no records. */
bool perf_read_raw_spe(struct run *run, const struct input *input, const struct read_options *options, GError **error);

/* What perf stat prints under --metric-only and --topdown: a column for each metric, and no counts. */
#pragma once

#include "formats/read.h"

bool metric_table_is(GBytes *bytes);
bool metric_table_read(struct run *run, const struct input *input, const struct read_options *options, GError **error);

/* Reads folded stacks, "root;...;leaf WEIGHT", with the marks of flame graph tools, py-spy, rbspy and DTrace. */
#pragma once

#include "formats/read.h"

/* The name of the thread where a file names none. */
#define FOLDED_NO_THREAD "[all]"

bool folded_file_is(GBytes *bytes);
bool folded_read(struct run *run, const struct input *input, const struct read_options *options, GError **error);

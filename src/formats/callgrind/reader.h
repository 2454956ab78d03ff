/* Callgrind format, from any producer, and Cachegrind's, which is a subset. Valgrind's cl-format has the grammar. */
#pragma once

#include "formats/read.h"

bool callgrind_file_is(GBytes *bytes);

/* With --separate-threads, Callgrind leaves the file that it was told to write empty, and writes PATH-01 and so on. */
bool callgrind_file_is_placeholder(const char *path);

bool callgrind_read(struct run *run, const struct input *input, const struct read_options *options, GError **error);

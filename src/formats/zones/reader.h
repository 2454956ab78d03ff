/* Reads a zone file: first its records, which give every name, and then its events, a block at a time. */
#pragma once

#include "formats/read.h"

bool zone_file_is(GBytes *bytes);
bool zone_file_read(struct run *run, const struct input *input, const struct read_options *options, GError **error);

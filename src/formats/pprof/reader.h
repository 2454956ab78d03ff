/* Reads pprof's profile.proto, once it is unpacked. */
#pragma once

#include "formats/read.h"

bool pprof_file_is(GBytes *bytes);
bool pprof_read(struct run *run, const struct input *input, const struct read_options *options, GError **error);

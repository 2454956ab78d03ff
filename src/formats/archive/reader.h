/* Files of any format inside gzip, zlib, zstd, xz, zip or tar, and the output of `atrace -z`. */
#pragma once

#include "formats/read.h"

bool archive_file_is(GBytes *bytes);
bool archive_file_read(struct run *run, const struct input *input, const struct read_options *options, GError **error);

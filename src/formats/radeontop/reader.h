/* Reads the dumps of radeontop -d, as saved or with their spaces turned into commas. Each block's load is a gauge. */
#pragma once

#include "formats/read.h"

bool radeontop_dump_is(GBytes *bytes);
bool radeontop_read(struct run *run, const struct input *input, const struct read_options *options, GError **error);

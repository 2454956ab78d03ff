/* The output of lscpu or /proc/cpuinfo, which names the core behind counts that were taken elsewhere. */
#pragma once

#include "formats/read.h"

bool cpu_description_is(GBytes *bytes);
bool cpu_description_read(struct run *run, const struct input *input, const struct read_options *options,
                          GError **error);

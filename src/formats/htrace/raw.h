/* What OpenHarmony's `hitrace --raw` writes: the pages of a Linux or HongMeng kernel, with their formats. */
#pragma once

#include "formats/read.h"

bool hitrace_raw_is(GBytes *bytes);
bool hitrace_raw_read(struct run *run, const struct input *input, const struct read_options *options, GError **error);

/* Reads the reports of lwpf, lwpf2, lwpf3 and hotlens_sunway.h from among a job's other output. */
#pragma once

#include "formats/read.h"

bool sunway_log_is(GBytes *bytes);
bool sunway_read(struct run *run, const struct input *input, const struct read_options *options, GError **error);

/* Reads the reports of lwpf, lwpf2, lwpf3 and hotlens_sunway.h from among a job's other output. */
#pragma once

#include "formats/read.h"

bool sunway_log_is(GBytes *bytes);        /* going by the start and end of a large file */
bool sunway_log_is_buried(GBytes *bytes); /* searches it all, so it is for files that nothing else reads */
bool sunway_read(struct run *run, const struct input *input, const struct read_options *options, GError **error);

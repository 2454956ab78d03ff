/* The .htrace files of OpenHarmony's hiprofiler: the ftrace plugin's events, and hiperf's recording if there is one. */
#pragma once

#include "formats/read.h"

bool htrace_file_is(GBytes *bytes);
bool htrace_read(struct run *run, const struct input *input, const struct read_options *options, GError **error);

/* systrace's HTML pages, which hold a text trace in a script block or, in the first version, in a string. */
#pragma once

#include "formats/read.h"

bool systrace_page_is(GBytes *bytes);
bool systrace_read(struct run *run, const struct input *input, const struct read_options *options, GError **error);

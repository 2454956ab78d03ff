/* Reads top-down percentages that another tool worked out, by name: an indented list, or CSV. */
#pragma once

#include "formats/read.h"

bool topdown_list_is(GBytes *bytes);
bool topdown_list_read(struct run *run, const struct input *input, const struct read_options *options, GError **error);

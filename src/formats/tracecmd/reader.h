/* trace-cmd's trace.dat, versions 6 and 7, as trace-cmd.dat.v6(5) and trace-cmd.dat.v7(5) describe them. */
#pragma once

#include "formats/read.h"

bool trace_dat_is(GBytes *bytes);
bool trace_dat_read(struct run *run, const struct input *input, const struct read_options *options, GError **error);

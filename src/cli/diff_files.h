/* The saved runs that diff compares. */
#pragma once

#include "analysis/diff/diff.h"
#include "cli/input.h"

/* Each path is a run; a folder of like recordings is as many. Runs that were saved in turn are paired. */
bool diff_add_files(char **const paths[SIDE_COUNT], struct input_settings *input, const struct diff_options *options,
                    struct comparison *comparison, GError **error);

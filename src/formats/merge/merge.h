/* Combines the samples of many files into one pprof file. Costs are written as they are read, so memory follows the
 * number of distinct stacks and not that of files. */
#pragma once

#include "base/error.h"
#include "formats/read.h"

#include <stdio.h>

struct merge_plan {
    char *const *paths;
    size_t count;
    struct read_options read;
    bool hides_inlined, keeps_mangled_names;
    size_t workers; /* processes; 0 to choose */
};

/* Returns the run, without its costs, or fails with ERROR_UNFIT for what pprof cannot hold. It forks, so call it before
 * any thread is started. */
struct run *merge_files(const struct merge_plan *plan, FILE *out, GError **error);

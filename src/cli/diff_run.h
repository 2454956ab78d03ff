/* diff --run: measures two commands in turn until their comparison is clear. */
#pragma once

#include "analysis/diff/diff.h"
#include "cli/input.h"

#define KEPT_RUN_NAME "run-%04zu.data" /* from 1, without gaps */

struct run_plan {
    const char *commands[SIDE_COUNT]; /* as a shell would take them */
    const char *tool;                 /* a command of hotlens with its options; NULL for samples */
    const char *keep;                 /* a folder for the recordings, or NULL */
    uint64_t budget_ns;
    uint64_t runs; /* of each, whatever they show; 0 to stop when it is clear */
    bool needs_stacks;
};

/* Adds the runs to the comparison. `input` says how to read them. Fails if a command does. */
bool diff_run(const struct run_plan *plan, struct input_settings *input, struct comparison *comparison, GError **error);

/* One run, from a file or folder. */
struct run *diff_read(struct input_settings *input, const char *path, GError **error);

/* One pass of an investigation, as a hotlens of its own: a recorder changes its process's signals and limits. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct pass_process {
    char **argv;
    int input_fd;
    const char *log;   /* NULL for the first run, which keeps the terminal and the standard output and error */
    uint64_t limit_ns; /* 0 for none */

    int exit_status;
    bool was_cut;
    int stop_signal; /* that asked hotlens itself to stop meanwhile, or 0 */
};

bool pass_process_run(struct pass_process *process, GError **error);

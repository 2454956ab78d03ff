/* Counts a command, running processes, cgroups or whole CPUs into a file in perf stat's form. */
#pragma once

#include "capture/count_choice.h"
#include "formats/stat/writer.h"

#include <stdio.h>

struct stat_output {
    struct stat_style style;  /* of the file */
    bool is_for_perf_scripts; /* so the file holds only the events that were asked for */
    FILE *echo;               /* optional: gets those events as they are read */
    struct stat_style echo_style;
};

/* Counts, then reads the file back into `run`. */
bool stat_count(const struct stat_plan *plan, const struct stat_output *output, struct run *run,
                struct record_outcome *outcome, GError **error);

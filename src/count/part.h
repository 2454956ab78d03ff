/* One Callgrind file: what a process, or one of its threads, counted between two dumps. */
#pragma once

#include "count/costs.h"

#include <stdio.h>

struct part {
    const struct count_settings *settings;
    const struct costs *costs;
    pid_t pid;
    uint64_t started_real_ns; /* of the process */
    uint32_t number;
    uint32_t thread; /* 0 for all */
    const char *command;
    const char *trigger;
};

/* Also keeps the binaries that ran in the build-id store. */
void part_write(const struct part *part, struct counted_binaries *binaries, FILE *out);

/* The folder that a count or a trace of several files leaves in place of one. Any other folder is the user's. */
#pragma once

#include <stdbool.h>

#define COUNT_FILE_PREFIX "callgrind.out."
#define TRACE_ZONES_FILE "trace.zones" /* sorts after the others, which it is joined with */
#define TRACE_SAMPLES_FILE "perf.data"
#define TRACE_SCHEDULE_FILE "sched.data"

bool is_count_folder(const char *path);
void count_folder_remove(const char *path); /* if it is one */

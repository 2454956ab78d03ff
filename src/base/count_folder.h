/* The folder that a count, a trace, an investigation or a parallel job leaves in place of one file. Any other folder
 * is the user's. */
#pragma once

#include <stdbool.h>

#define COUNT_FILE_PREFIX "callgrind.out."
#define TRACE_ZONES_FILE "trace.zones" /* sorts after the others, which it is joined with */
#define TRACE_SAMPLES_FILE "perf.data"
#define TRACE_SCHEDULE_FILE "sched.data"
#define PASSES_FOLDER "passes" /* of an investigation, beside its TRACE_SAMPLES_FILE */
#define PASSES_INDEX PASSES_FOLDER "/index.ini"
#define JOB_MARK_FILE ".hotlens-job"
#define RANK_FILE_PREFIX "rank-" /* of a file, or of a count's or trace's folder */

bool is_count_folder(const char *path);
void count_folder_remove(const char *path); /* if it is one */
void folder_remove(const char *path);       /* whatever it holds */

bool is_rank_name(const char *name);
bool is_member_path(const char *path);       /* it is named as something in such a folder is */
bool folder_has_data(const char *path);      /* false if its files are all empty, and it has no rank's folder */
bool is_unused_job_folder(const char *path); /* no rank has captured anything in it */

/* perf stat writes no file, so people run it between a recording and its next use. Our stat keeps that recording. */
#pragma once

#include "cli/commands.h"

#include <sys/stat.h>

#define KEPT_FILE DEFAULT_FILE ".kept"

/* After stat has written `output`; `previous` is what DEFAULT_FILE was before, or NULL. True if that was a recording
 * and has been pushed aside, so that it is KEPT_FILE now. */
bool keep_displaced_recording(const char *output, const struct stat *previous);

bool holds_only_counts(const char *path);
bool has_recording_behind(const char *path); /* it holds only counts, and there is a KEPT_FILE */

/* perf stat writes no file, so people run it between a recording and its next use. Our stat keeps that recording. */
#pragma once

#include "cli/commands.h"

#define KEPT_FILE DEFAULT_FILE ".kept"

/* After stat has written DEFAULT_FILE. True if that pushed aside something other than counts, which is now KEPT_FILE.
 */
bool keep_displaced_recording(void);

bool holds_only_counts(const char *path);
bool has_recording_behind(const char *path); /* it holds only counts, and there is a KEPT_FILE */

/* Reads what perf stat and hotlens stat write: for people, with -x or with -j. docs/counters.md has the details. */
#pragma once

#include "formats/read.h"

bool stat_file_is(GBytes *bytes);
bool stat_file_has_only_notes(GBytes *bytes); /* hotlens stat was stopped before its first counts */
bool stat_read(struct run *run, const struct input *input, const struct read_options *options, GError **error);

/* The counts that a recording carries, in the same form. They add to those of other recordings. */
void stat_read_carried(struct run *run, const char *text);

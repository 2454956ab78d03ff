/* Merging that loses nothing: a tar file of the files themselves, in the order of reading, with a folder for each
 * rank. Those that are not compressed already become zstd, each on its own, so a reader unpacks one at a time. */
#pragma once

#include "formats/merge/merge.h"

/* Returns a run that has the job's ranks, but not their costs. */
struct run *bundle_files(const struct merge_plan *plan, FILE *out, GError **error);

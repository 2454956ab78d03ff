/* The files of a parallel job's ranks, in any format. A tag in each says whose it is. */
#pragma once

#include "formats/read.h"

#define CALLGRIND_RANK_DESCRIPTION "Rank: "

typedef bool format_reader(struct run *run, const struct input *input, const struct read_options *options,
                           GError **error);

/* Reads any file with `read`. One of a rank joins the run's job, unless the filter leaves that rank out. */
bool rank_file_read(struct run *run, const struct input *input, const struct read_options *options, format_reader *read,
                    GError **error);

/* For a file, or for a folder with a rank's files. */
bool path_is_of_rank(const char *path);

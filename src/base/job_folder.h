/* The folder that the ranks of one parallel job write to, a capture each. */
#pragma once

#include "base/rank.h"

/* Makes `path` this job's folder, unless another rank has, and keeps what was there as PATH.old. Returns the path of
 * the rank's own capture, which lasts as long as the process, like its hold on the folder. */
const char *job_folder_join(const char *path, const struct rank_tag *tag, GError **error);

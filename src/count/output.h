/* Where the files of a count go: to PATH while there is one, and into a folder PATH once there are more. A PATH with
 * %p in it is a pattern, as in Callgrind, and each file is named from that. */
#pragma once

#include "base/output_file.h"

#include <stdint.h>

struct count_output {
    const char *pattern;     /* or NULL */
    struct output_file file; /* unless there is a pattern; its descriptor becomes the folder's */
    GPtrArray *files;
    GHashTable *parts_by_pid;
    char *first_name; /* that the only file takes if PATH becomes a folder */
};

/* Finish it even after a failure. That gives the files' paths; if there are none, the previous run is put back. */
bool count_output_start(struct count_output *output, const char *path, GError **error);
char **count_output_finish(struct count_output *output);

uint32_t count_output_next_part(struct count_output *output, pid_t pid); /* from 1; it goes on across exec */

/* `thread` is 0 for a file of all threads. Returns where the caller must write the file, until the next call. */
const char *count_output_add(struct count_output *output, pid_t pid, uint32_t part, uint32_t thread, GError **error);

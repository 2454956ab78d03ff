/* Where the files of a count go: to PATH while there is one, and into a folder PATH once there are more. A PATH with
 * %p in it is a pattern, as in Callgrind, and each file is named from that. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define COUNT_FILE_PREFIX "callgrind.out."

struct count_output {
    const char *path;
    GPtrArray *files;
    GHashTable *parts_by_pid;
    char *first_name; /* that the only file takes if PATH becomes a folder */
};

/* Checks that PATH can be written. The previous run's stays in place until the first file comes. */
bool count_output_start(struct count_output *output, const char *path, GError **error);
char **count_output_finish(struct count_output *output); /* the files' paths; accepts a zeroed one */

uint32_t count_output_next_part(struct count_output *output, pid_t pid); /* from 1; it goes on across exec */

/* `thread` is 0 for a file of all threads. Returns where the caller must write the file, until the next call. */
const char *count_output_add(struct count_output *output, pid_t pid, uint32_t part, uint32_t thread, GError **error);

/* Opening and mapping files whose paths may come from a recording. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>

/* Opens for reading. Refuses all but regular files, so a recorded path never blocks on a pipe or opens a device.
 * Returns -1 on failure, with ERROR_NOT_FOUND, ERROR_DENIED or ERROR_FAILED. */
int file_open_regular(const char *path, GError **error);

/* The whole of a small file, as those of /proc and /sys are, or NULL. Not for a path from a recording. */
char *file_read_text(const char *path_format, ...) G_GNUC_PRINTF(1, 2);

bool file_is_same(const struct stat *a, const struct stat *b);
bool file_is_unchanged(const struct stat *a, const struct stat *b); /* the same, with the same size and time */

/* As fopen(path, "w"), but a new file is for its owner alone: stacks, paths and command lines can be private. */
FILE *file_create_private(const char *path, GError **error);

/* Maps a whole file, privately; `fd` may then be closed. If someone truncates the file later, the lost pages read as
 * zeros instead of ending the process. */
GBytes *file_map(int fd, GError **error);
GBytes *file_map_read_only(int fd, GError **error); /* reserves no memory, whatever the size */
GBytes *file_map_path(const char *path);            /* likewise; NULL unless it is a regular file that can be read */

/* Keeps memory flat while a read-only mapping is read. Pages that are needed again are simply faulted in. */
void file_give_back_pages(const void *start, const void *end);

/* Writes all of `bytes` at `offset`. On failure errno is set. */
bool file_write_at(int fd, const void *bytes, size_t size, off_t offset);

/* For `AUTO_FD int fd = ...`, which closes a descriptor other than -1 at the end of its scope. */
void file_close(int *fd);
#define AUTO_FD __attribute__((cleanup(file_close)))

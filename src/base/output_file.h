/* The file that a capture goes to. The previous one is kept as PATH.old. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct output_file {
    char *path;
    char *old_path; /* NULL if there was no previous file */
    GBytes *older;  /* what was at `old_path`, until it is clear that the capture has started */
    int fd;
};

/* Creates it, private and locked. Clear it even after a failure. */
bool output_file_create(struct output_file *file, const char *path, GError **error);
bool output_file_become_folder(struct output_file *file, GError **error); /* an empty one, locked likewise */
void output_file_withdraw(struct output_file *file);                      /* puts back what was there */
void output_file_clear(struct output_file *file);

/* An output that takes the place of an earlier one only once all of it is written. */
#pragma once

#include "base/janitor.h"

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

typedef bool output_writer(FILE *out, void *context, GError **error);

/* The path is as for output_open(). A pipe or a device is written to directly. */
bool output_write_whole(const char *path, output_writer *write, void *context, GError **error);

/* A new file beside the one that it will replace. Sets `janitor`, and `draft` (to be freed), even if it fails. */
FILE *output_open_draft(struct janitor *janitor, const char *path, const char *prefix, mode_t mode, char **draft,
                        GError **error);

/* An output that takes the place of an earlier one only once all of it is written. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

typedef bool output_writer(FILE *out, void *context, GError **error);

/* The path is as for output_open(). A pipe or a device is written to directly. */
bool output_write_whole(const char *path, output_writer *write, void *context, GError **error);

/* Source files, found by the paths that the compiler recorded. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

/* Either list may be NULL. */
struct source_search {
    char **maps;  /* "FROM=TO": a path that starts with the folder FROM is under TO now */
    char **roots; /* folders under which some ending of the path may be */
    const char *symfs;
};

struct source_file {
    char *path; /* where it was found */
    uint64_t modified_real_ns;
    GBytes *bytes;
    VEC(uint32_t) line_ends; /* the offset after each line, with its line end */
    GString *line;
};

/* Tries the maps, the roots, symfs and the path itself. NULL if it is in none of them. */
struct source_file *source_file_find(const struct source_search *search, const char *recorded_path);
void source_file_free(struct source_file *file); /* accepts NULL */

/* With spaces for tabs, and valid until the next call. NULL if there is no such file or line. */
const char *source_file_line(const struct source_file *file, uint32_t line);

/* Those of a language's own library, which few can change. */
bool is_system_header(const char *path);

/* How many whole parts at the end the two paths share. */
unsigned path_common_ending(const char *path, const char *other);

/* The file names and line numbers of one DWARF unit. */
#pragma once

#include "base/cursor.h"
#include "symbols/function_bounds.h"

struct line_sections {
    struct cursor line;
    struct cursor line_str;
    struct cursor str;
};

struct line_table;

/* Reads only the header. A damaged table knows nothing. Paths are kept in `strings`. */
struct line_table *line_table_load(const struct line_sections *sections, uint64_t offset, const char *unit_directory,
                                   GStringChunk *strings);
void line_table_free(struct line_table *table); /* accepts NULL */

/* The whole path, with no "." or "..", so that every unit spells a header alike. NULL if there is no such file. */
const char *line_table_file(struct line_table *table, uint64_t index);

/* `bounds` tells the rows of real code from those of functions that the linker dropped. */
bool line_table_find(struct line_table *table, const struct function_bounds *bounds, uint64_t elf_vaddr,
                     const char **file, uint32_t *line);

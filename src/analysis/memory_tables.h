/* Loads and stores by cache level, function, instruction and data object; and sampled branches. */
#pragma once

#include "analysis/view.h"

extern const struct table_kind memory_levels_table, memory_caches_table, memory_functions_table,
    memory_instructions_table, memory_data_table, memory_branches_table;

/* These last as long as the document. */
const char *data_object_name(struct view *view, uint32_t id);
const char *instruction_name(struct view *view, uint32_t location);   /* "function+0x1c" */
const char *instruction_source(struct view *view, uint32_t location); /* "file:line", or NULL */

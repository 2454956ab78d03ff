/* Cost by piece of code: function, source line, file, module and layer. */
#pragma once

#include "analysis/view.h"

extern const struct table_kind functions_table, lines_table, files_table, modules_table, layers_table;

extern const char *const layer_names[MODULE_KIND_COUNT];

/* By self cost of the selected event, which has samples. */
uint32_t hottest_function(const struct view *view, struct cost *self);

ranking rank_functions(const struct view *view, struct table *table);

/* The caller frees the result. */
struct cost *self_by_layer(const struct view *view);

/* "file:line" of the function's costliest own line, or NULL. */
const char *hottest_line_of(const struct view *view, uint32_t function);

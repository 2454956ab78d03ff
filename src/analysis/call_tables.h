/* The callers and callees of one function, and how deep the stacks are. */
#pragma once

#include "analysis/view.h"

extern const struct table_kind callers_table, callees_table, call_depth_table;

/* Finds the function of `--function`, which must be done before those two tables are filled. Its name may be given
 * whole, mangled, without its parameters or in part. Fails if that fits none, or several that differ. */
bool view_choose_function(struct view *view, GError **error);
bool view_is_chosen(const struct view *view, uint32_t function); /* any copy of it */

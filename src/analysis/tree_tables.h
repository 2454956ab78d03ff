/* The call tree, its inverse and its hottest path, each as rows in depth-first order. */
#pragma once

#include "analysis/view.h"

extern const struct table_kind call_tree_table, inverted_tree_table, hot_path_table;

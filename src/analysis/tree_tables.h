/* The call tree, its inverse and its hottest path, each as rows in depth-first order. */
#pragma once

#include "analysis/view.h"

extern const struct table_kind call_tree_table, inverted_tree_table, hot_path_table;

struct tree_row {
    uint32_t node;
    uint32_t depth;
    bool follows_gap; /* callers were left out above it */
    bool is_dropped;
};

typedef VEC(struct tree_row) tree_rows;

/* Replaces `rows` by the nodes that cost at least `least`, or only the costliest child of each. */
void tree_collect_rows(const struct weighed_tree *weighed, uint64_t least, bool hottest_only, tree_rows *rows);

/* Keeps the `top` costliest rows, or all if that is 0, and counts the others as left out. */
void tree_keep_top(const struct weighed_tree *weighed, size_t top, struct table *table, tree_rows *rows);

/* Call trees for flame graphs: upright and inverted, for all threads and for the busiest ones, each cut to its share of
 * a budget of nodes. */
#pragma once

#include "analysis/view.h"

struct tree_tables {
    struct view *view;
    struct table *trees, *nodes, *thread_functions;
};

extern const struct column tree_name_columns[], tree_list_columns[]; /* of `names` and `trees` */

/* Adds the tables `names`, `trees`, `nodes` and `thread_functions` to the view's document. */
struct tree_tables tree_tables_begin(struct view *view);

/* Every tree of the selected event, which is one of `event_count`. */
void trees_add_event(struct tree_tables *tables, size_t event_count);

/* The costliest `budget` nodes of one tree, whose labels are rows of `names`. `thread` is NULL for all of them. */
void trees_add(struct tree_tables *tables, const struct weighed_tree *weighed, const char *thread, bool is_inverted,
               size_t budget);

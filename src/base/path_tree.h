/* Interns sequences of ids, such as stacks, as the paths of a forest. Parents precede their children. A zeroed tree is
 * empty. */
#pragma once

#include "base/id_map.h"
#include "base/vec.h"

struct path_node {
    uint32_t parent; /* NO_ID for a root, like its label */
    uint32_t label;
    uint32_t first_child; /* 0 for none. Most nodes have only one, which then needs no hashing. */
};

struct path_tree {
    VEC(struct path_node) nodes;
    struct id_map later_children;
};

/* Adds a node that path_tree_child() will not find: a root, or one that the caller keeps track of. */
static inline uint32_t path_tree_add(struct path_tree *tree, uint32_t parent, uint32_t label)
{
    vec_push(&tree->nodes, (struct path_node){parent, label, 0});
    return (uint32_t)tree->nodes.count - 1;
}

/* Finds or adds. */
static inline uint32_t path_tree_child(struct path_tree *tree, uint32_t parent, uint32_t label)
{
    uint32_t id = tree->nodes.items[parent].first_child;
    if (!id)
        id = tree->nodes.items[parent].first_child = (uint32_t)tree->nodes.count;
    else if (tree->nodes.items[id].label != label)
        id = id_map_intern(&tree->later_children, id_pair(parent, label), 0, tree->nodes.count);
    return id < tree->nodes.count ? id : path_tree_add(tree, parent, label);
}

/* A tree with one root, node 0. */
static inline struct path_tree path_tree_rooted(void)
{
    struct path_tree tree = {0};
    path_tree_add(&tree, NO_ID, NO_ID);
    return tree;
}

static inline void path_tree_clear(struct path_tree *tree)
{
    vec_clear(&tree->nodes);
    id_map_clear(&tree->later_children);
}

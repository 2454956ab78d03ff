/* The stacks of a named profile as paths of functions, with inlined ones spelt out. */
#pragma once

#include "model/profile.h"

/* How a stack ends, as far as can be told: an enum stack_end, or one of these. */
enum {
    END_UNKNOWN = ROOT_AS_RECORDED, /* another tool's chain, whose outermost function has no name to go by */
    END_NO_STACK = ROOT_NO_STACK,
};

struct named_stack {
    uint32_t call_node;
    uint8_t end;
};

struct named_stacks {
    struct path_tree tree;       /* labelled with functions; node 0 is above every stack; not to be added to */
    struct named_stack *of_node; /* for each node of the profile */
    uint32_t cut_function[STACK_END_COUNT]; /* the made-up caller that cut stacks hang under, or NO_ID */
};

/* Adds to the profile a function for each reason that some stack was cut for. */
void named_stacks_build(struct named_stacks *stacks, struct profile *profile);
void named_stacks_clear(struct named_stacks *stacks);

const char *stack_end_text(uint32_t end);

/* Whether it only starts a program or thread. */
bool function_is_startup(const struct function *function);

/* Pairs the lines or instructions of two builds by their code, so that what has only moved is no change. */
#pragma once

#include "analysis/diff/comparison.h"

/* An item of each side, or NO_ID for the side that lacks it. */
struct code_pair {
    uint32_t items[SIDE_COUNT];
};

typedef VEC(struct code_pair) code_pairs;

/* Every item once, in the order of the listing. Neither list is empty. */
code_pairs align_code(const struct code_list *before, const struct code_list *after, bool has_lines);

/* Mispredictions for each branch, from branch stacks. */
#pragma once

#include "analysis/listing.h"

extern const struct table_kind branches_table;
extern const struct listing_extra branch_extra;

void branches_examine(struct view *view);

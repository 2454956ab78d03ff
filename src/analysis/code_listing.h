/* The listing of instructions. */
#pragma once

#include "analysis/listing.h"
#include "analysis/sources.h"

/* Adds a routine's chosen instructions. Unless `is_whole`, a long one is cut down to its hot parts. `sources` may be
 * NULL. */
void code_listing_add(struct listing *listing, struct sources *sources, struct routine *routine, bool is_whole);

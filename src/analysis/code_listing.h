/* The listing of instructions. */
#pragma once

#include "analysis/call_sites.h"
#include "analysis/sources.h"

/* Adds a routine's chosen instructions. Unless `is_whole`, a long one is cut down to its hot parts. `sources` may be
 * NULL. */
void code_listing_add(struct listing *listing, struct sources *sources, struct routine *routine,
                      const struct call_sites *calls, bool is_whole);

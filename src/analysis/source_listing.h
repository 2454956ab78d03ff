/* The listing of source lines. It needs no addresses and no code. */
#pragma once

#include "analysis/call_sites.h"
#include "analysis/sources.h"

/* Lists the chosen file whole, or the chosen function's lines and then those that are inlined into it. Unless
 * `is_whole`, a long function is cut down to its hot lines. */
void source_listing_fill(struct listing *listing, struct sources *sources, const struct call_sites *calls,
                         bool is_whole);

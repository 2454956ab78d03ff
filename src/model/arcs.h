/* The calls of exact counts, which stand in for stacks. */
#pragma once

#include "base/id_map.h"
#include "base/vec.h"

#include <stdbool.h>

/* All the calls from one place to one function. Their inclusive cost is in each event's `arc_costs`. */
struct call_arc {
    uint32_t site;   /* a location */
    uint32_t caller; /* the function of that location */
    uint32_t callee;
    uint32_t thread; /* 0 unless the profile keeps threads apart */
    uint64_t calls;
};

struct call_arcs {
    VEC(struct call_arc) list;
    struct id_map ids;
    bool has_calls;   /* profilers that sample give each arc 0 */
    bool lacks_costs; /* some file gives only the numbers of its calls */

    /* A call into a function that is running already costs 0, because the outer call holds it. Without this, that is
     * known only of a function that calls itself, and the costs around a longer cycle overlap. */
    bool knows_recursion;
};

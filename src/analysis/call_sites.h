/* What the calls that the chosen code makes have cost, by the stacks of the samples. Zeroed, there are none. */
#pragma once

#include "analysis/listing.h"

struct call_site {
    uint32_t location;
    uint32_t callee;
    uint32_t stack;     /* one that ends at the location */
    struct cost *costs; /* for each event */
};

struct call_sites {
    VEC(struct call_site) list;
    struct cost *totals; /* for each event; NULL without any calls */
};

/* Under recursion a sample counts once for a function, at its innermost frame: so not at all if it is in its own code.
 * Several chosen functions are taken as one. */
void call_sites_gather(struct call_sites *sites, const struct view *view);
void call_sites_clear(struct call_sites *sites);

/* The routines that the calls are in, whose hits have no cost. */
GPtrArray *call_sites_routines(const struct call_sites *sites, const struct view *view);

bool routine_holds_location(const struct view *view, const struct routine *routine, uint32_t location);

struct call_note {
    uint32_t callee;
    const struct cost *costs;
};

typedef VEC(struct call_note) call_notes;

/* Adds a row for each of one place's calls, the costliest first, and empties `notes`. Unless the listing `is_whole`,
 * the trifles share a row. */
void listing_add_calls(struct listing *listing, call_notes *notes, const struct module *caller, uint32_t loop_depth,
                       bool is_whole);

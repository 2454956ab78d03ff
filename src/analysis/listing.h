/* A listing is a table to be read from top to bottom: source lines or instructions, with a column of shares for each
 * event. Exact counts have the main event's share, and then counts. */
#pragma once

#include "analysis/routine.h"

/* What a row shows: an instruction if it has a routine, else a source line. */
struct listing_place {
    const struct routine *routine;
    uint64_t module_address;
    const struct machine_instruction *instruction; /* NULL if the code cannot be read */
    uint32_t file;                                 /* in the profile's strings; NO_ID if unknown */
    uint32_t line;
};

struct listing_row {
    enum row_kind kind;
    const struct cost *costs; /* for each event, or NULL */
    uint32_t loop_depth;
    struct value label; /* an address or a line number */
    enum row_mark mark;
    const char *text;
    const char *aside;                 /* the source of this instruction and those that follow */
    const struct listing_place *place; /* NULL if it is neither a line nor an instruction */
    struct value callee, calls;        /* of a note on calls */
};

struct listing {
    struct view *view;
    struct table *table;
    const struct cost *whole; /* for each event: what the shares are of */
    VEC(void *) extra_states;
};

/* What another kind of measurement adds to listings. To add one, put it in the list in listing.c. */
struct listing_extra {
    /* Returns its state, or NULL if the run has nothing for it. */
    void *(*open)(struct view *view);
    GDestroyNotify close; /* optional */

    /* Optional: columns after the shares, ending with one that has no id, and a row's cells, which start as null. A
     * column that stays null is not printed. */
    const struct column *columns;
    void (*fill)(void *state, const struct listing_place *place, struct value *cells);

    /* Optional: adds ROW_NOTE rows beneath the place's own. */
    void (*add_beneath)(void *state, const struct listing_place *place, struct listing *listing);
};

void listing_begin(struct listing *listing, struct view *view, const char *id, const char *title,
                   const struct cost *whole);
void listing_add(struct listing *listing, const struct listing_row *row);
void listing_end(struct listing *listing);

/* The largest share that `costs` have of any event. */
double listing_heat(const struct listing *listing, const struct cost *costs);

/* Adds the row for `count` things that are left out, if there are any, and zeroes `count` and `costs`. */
void listing_add_gap(struct listing *listing, size_t *count, const char *noun, struct cost *costs, uint32_t loop_depth);

static inline void costs_add(const struct view *view, struct cost *sums, const struct cost *costs)
{
    for (size_t event = 0; event < view->profile->events.count; event++)
        cost_add(&sums[event], costs[event]);
}

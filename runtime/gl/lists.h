/* Follows glBegin and display lists, which decide when we may make GL calls of our own. */
#pragma once

#include "calls/stubs.h"

/* Of one context. */
struct list_state {
    enum {
        OUTSIDE_PRIMITIVE,
        INSIDE_PRIMITIVE,
        MAYBE_INSIDE_PRIMITIVE,
    } place;
    unsigned mode;       /* of glNewList, or 0 */
    bool list_has_begun; /* the list being compiled holds a glBegin that has no glEnd yet */
};

void lists_before(struct list_state *state, const struct call *call);
void lists_after(struct list_state *state, const struct call *call);

/* Whether a list may use this query's name when it is called. */
bool lists_may_use_query(unsigned query);

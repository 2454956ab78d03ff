/* An event's cost by the program's own line, and by what that line asked of libraries and the kernel. */
#pragma once

#include "analysis/own_code.h"

enum call_kind {
    CALL_NONE, /* the line's own work, or a library's */
    CALL_FAULT,
    CALL_MAPPING,
    CALL_ALLOCATE,
    CALL_RELEASE,
    CALL_LOCK,
    CALL_UNLOCK,
    CALL_SLEEP,
    CALL_IO,
    CALL_IDLE, /* a wait for other threads or for children to do their work */
    CALL_KIND_COUNT
};

#define CALLS(kind) (1U << CALL_##kind)
#define ALL_CALLS (~0U)

struct site_cost {
    struct own_site site;
    enum call_kind kind;
    struct cost cost;
};

struct site_costs {
    struct profile *profile;
    VEC(struct site_cost) list; /* the costliest first; stacks without own code have none */
    uint64_t contended;         /* of the cost in locks, what is in their slow paths or in the kernel */
};

/* Of the thread `tid`, or of all for 0. Empty for the event NO_ID. */
struct site_costs site_costs_of(struct profile *profile, uint32_t event, pid_t tid);

/* `kinds` is a set of CALLS(). */
struct cost site_costs_sum(const struct site_costs *sites, unsigned kinds);
const struct site_cost *site_costs_top(const struct site_costs *sites, unsigned kinds); /* or NULL */

/* Counts by region of code and by core, as Sunway's tools report them. Regions nest, so unlike the scopes of a run's
 * own counters they never add up to a whole. A zeroed set is empty. */
#pragma once

#include "model/counters.h"

/* The scopes of a pass, besides one for each core that is named by its number. */
#define SCOPE_ALL_CORES "all"
#define SCOPE_LEAST_CORE "least"
#define SCOPE_MOST_CORE "most"

/* The reports of a region that have the same events and form: repeats, or the core groups of one job. */
struct region_pass {
    uint32_t id;         /* the `pass` of its series */
    const char *events;  /* between commas */
    bool has_cores;      /* or else only their sum, least and most */
    bool may_be_wrapped; /* the tool printed 32 bits of each count */
    unsigned reports;
    double rounding;                  /* the most by which a printed count may be off, as a share of it */
    double calls;                     /* of all reports; NAN if not counted */
    double least_cycles, most_cycles; /* of any one report */
};

struct counted_region {
    const char *unit; /* NULL if there is none */
    const char *name;
    bool is_of_later_chip;
    VEC(struct region_pass) passes;
    VEC(const char *) events; /* of any pass */
};

struct regions {
    VEC(struct counted_region) list;
    struct counters counts;
    uint32_t pass_count;
    unsigned unnamed_logs; /* that leave their events for the user to name */
    struct id_map ids;
};

/* These make it if it is new, and copy the strings. The result is valid until another is made. */
struct counted_region *regions_intern(struct regions *regions, const char *unit, const char *name);
struct region_pass *regions_intern_pass(struct regions *regions, struct counted_region *region, char *const *events,
                                        bool has_cores);

void regions_add(struct regions *regions, const struct region_pass *pass, const char *scope, const char *event,
                 double value);

/* The sum over the pass's reports, or NAN if it was not counted. */
double regions_sum(struct regions *regions, const struct region_pass *pass, const char *scope, const char *event);

void regions_clear(struct regions *regions);

struct core_scope {
    char name[4];
};

static inline struct core_scope core_scope(unsigned core)
{
    return (struct core_scope){{(char)('0' + core / 10), (char)('0' + core % 10)}};
}

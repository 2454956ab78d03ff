/* Sums of the memory profile's cells, by level, function, instruction or data object. */
#pragma once

#include "model/document.h"
#include "model/run.h"

/* A zeroed one is empty. */
struct access_totals {
    uint64_t samples;
    uint64_t by_operation[OPERATION_COUNT], by_level[LEVEL_COUNT], by_trait[ACCESS_TRAIT_COUNT];
    uint64_t latency_by_level[LEVEL_COUNT];
    uint64_t latency, issue_latency, translation_latency;
    struct histogram latencies; /* only in a group's totals */
};

void access_totals_count(struct access_totals *totals, const struct access_cell *cell); /* all but `latencies` */
void access_totals_clear(struct access_totals *totals);

typedef struct access_totals access_totals;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(access_totals, access_totals_clear)

struct access_totals totals_of_memory_accesses(const struct memory_profile *memory); /* the loads and stores */

enum level costliest_level(const struct access_totals *totals); /* by latency, and then by samples */

/* Cells. Each is null if what it needs was not measured. */
struct value totals_trait(const struct access_totals *totals, enum access_trait trait, enum access_trait known);
struct value mean_latency(uint64_t sum, uint64_t samples);
struct value totals_percentile(const struct access_totals *totals, double share);

struct group_key {
    uint64_t major;
    uint32_t minor;
};

/* False to leave the cell out. */
typedef bool grouping(const struct profile *profile, const struct access_cell *cell, struct group_key *key);

grouping group_by_level;       /* the key is the operation and the level */
grouping group_by_instruction; /* loads and stores only; the key is the address and the first module that is alike */

struct access_group {
    uint64_t order; /* the sort key */
    struct group_key key;
    uint64_t samples, latency;
    uint32_t owner; /* of one of its cells */
    uint32_t first_cell;
};

struct access_groups {
    const struct access_cells *cells;
    VEC(struct access_group) list; /* the most latency first, and then the most samples */
    uint32_t *next_cell;
    struct id_map places; /* in `list`, by key; made by the first search */
};

struct access_groups access_groups_make(const struct access_cells *cells, const struct profile *profile,
                                        grouping *key_of);
struct access_totals access_group_totals(const struct access_groups *groups, const struct access_group *group);
const struct access_group *access_groups_find(struct access_groups *groups, struct group_key key); /* or NULL */
void access_groups_clear(struct access_groups *groups);

typedef struct access_groups access_groups;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(access_groups, access_groups_clear)

bool run_has_accesses(const struct run *run); /* or was meant to have them */

/* How one kind of cost is spread over the ranks of a job, in all and for each function or zone. */
#pragma once

#include "analysis/view.h"

/* Of one value for each rank. */
struct rank_spread {
    uint64_t sum, min, max;
    uint32_t max_rank; /* a position in the job */
    uint32_t rank_count;
};

void spread_add(struct rank_spread *spread, uint32_t rank, uint64_t value);

static inline double spread_mean(const struct rank_spread *spread)
{
    return (double)spread->sum / MAX(spread->rank_count, 1);
}

/* What the slowest rank would save if all had the mean. */
static inline double spread_gain(const struct rank_spread *spread)
{
    return (double)spread->max - spread_mean(spread);
}

/* A function's or zone's own cost, which is 0 where it never ran. All below a call of MPI counts as that call's. */
struct balance_part {
    uint32_t id; /* of a function, or of a zone's name */
    bool is_mpi;
    struct rank_spread spread;
};

struct rank_cost {
    uint64_t total;
    uint64_t mpi; /* the part of it inside MPI, where ranks spin while they wait */
};

static inline uint64_t rank_work(const struct rank_cost *cost)
{
    return cost->total - cost->mpi;
}

enum balance_source {
    BALANCE_OF_PROFILE,
    BALANCE_OF_ZONES,
    BALANCE_OF_COUNTERS, /* CPU time, which has no parts */
};

struct balance {
    enum balance_source source;
    const char *event;
    bool counts_time, counts_waiting, is_exact;
    double sample_cost; /* the mean; 0 unless it was sampled */
    size_t rank_count;
    struct rank_cost *ranks;
    struct rank_spread total, work, mpi;
    VEC(struct balance_part) parts; /* the greatest gain first, and MPI last */
};

/* The sources are numbered: the profile's events, then the zones, then the counters. */
uint32_t balance_source_count(const struct run *run);
uint32_t balance_main_source(const struct view *view);

/* False if the source has no cost. Clear it even then. */
bool balance_build(struct balance *balance, const struct view *view, uint32_t source);
void balance_clear(struct balance *balance);

typedef struct balance rank_balance;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(rank_balance, balance_clear)

const char *balance_part_name(const struct balance *balance, const struct view *view, const struct balance_part *part);

/* Confidence intervals for the change of one quantity between two sets of runs. docs/diff.md gives the method. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum side {
    BEFORE,
    AFTER,
    SIDE_COUNT
};

#define EACH_SIDE(name) for (enum side name = BEFORE; (name) < SIDE_COUNT; (name)++)

enum {
    ENOUGH_RUNS = 5 /* a side, for the noise to be measured and not assumed */
};

struct observations {
    const double *values; /* one for each run; at least one */
    size_t count;
    double grain; /* what one sample or tick adds to a value; 0 if it has no steps */

    /* For a single value that is the mean of several runs, as from `stat -r`. */
    unsigned repeats;
    double standard_error;
};

struct evidence {
    struct observations sides[SIDE_COUNT];
    bool is_paired; /* the runs of one number were made together, in random order */
    bool is_exact;  /* values that do not vary need no repeats */

    /* What is assumed where there are too few runs. */
    double noise;  /* the standard deviation of the logarithm of a value */
    double jitter; /* the least disturbance, such as a time slice, as a grain */
};

struct estimate {
    double typical[SIDE_COUNT]; /* means without the outliers */
    double low, high;           /* of typical[AFTER] - typical[BEFORE] */
    bool is_assumed;            /* the noise was not measured */
    size_t
        strays[SIDE_COUNT]; /* runs far above all of the other side's, if they kept the outliers from being trimmed */
};

/* The chance that the true change is ever outside the interval, however often it is worked out again as runs are
 * added, is at most `alpha`; twice that where all runs of one side are far above the other's. */
struct estimate estimate_change(const struct evidence *evidence, double alpha);

static inline double estimated_change(const struct estimate *estimate)
{
    return estimate->typical[AFTER] - estimate->typical[BEFORE];
}

/* 1 if the whole interval is above zero, -1 if it is below, else 0. */
static inline int estimate_direction(const struct estimate *estimate)
{
    return (estimate->low > 0) - (estimate->high < 0);
}

/* For a part of a whole, such as a function. A slow moment of the machine slows all parts alike, so a share is far
 * steadier than a cost; but it also rises when the rest gets faster. So a share that clearly moved only lowers the bar
 * for the part's own cost, and only if that moved further than the rest's. `wholes` has a value for each run. */
struct part_estimate {
    struct estimate cost, share;
};

struct part_estimate estimate_part(const struct evidence *part, const double *const wholes[SIDE_COUNT], double alpha);

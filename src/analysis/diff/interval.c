#include "analysis/diff/interval.h"

#include "base/vec.h"

#include <math.h>

/* The bar for a cost whose share has passed the full test. The unit test holds the resulting error rate. */
static const double CONFIRMING_ALPHA = 0.06;
static const double OWN_NOISE = 0.7; /* of the assumed noise: half of its variance is taken to hit all parts alike */
static const double STRAY_FACTOR = 1.25;

enum {
    MEASURABLE_RUNS = 3, /* a side; they can show less noise than is assumed */
    STRAY_RARITY = 20,   /* one run in so many is not too rare to matter */
};

struct summary {
    double mean;
    double variance; /* of that mean */
    double count;    /* of the values in it */
};

struct ranked_run {
    double value;
    size_t run;
};

static int compare_runs(const void *left, const void *right)
{
    const struct ranked_run *a = left;
    const struct ranked_run *b = right;
    return a->value != b->value ? COMPARE(a->value, b->value) : COMPARE(a->run, b->run);
}

/* From each end: none of the first eight, and a fifth in the long run. */
static size_t trimmed_count(size_t count, bool trims)
{
    return trims && count > ENOUGH_RUNS ? (count - 4) / 5 : 0;
}

/* Sorts the runs. The variance is Yuen's, from the values with the outliers pulled in. */
static struct summary trimmed_summary(struct ranked_run *runs, size_t count, size_t cut)
{
    if (cut)
        qsort(runs, count, sizeof *runs, compare_runs);
    double origin = runs[cut].value; /* so that equal values give a variance of exactly 0 */
    double last = runs[count - cut - 1].value - origin;
    double sum = 0;
    for (size_t i = cut; i < count - cut; i++)
        sum += runs[i].value - origin;
    double centre = (sum + (double)cut * last) / (double)count;
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        double deviation = runs[CLAMP(i, cut, count - cut - 1)].value - origin - centre;
        squares += deviation * deviation;
    }
    double kept = (double)(count - 2 * cut);
    return (struct summary){origin + sum / kept, kept > 1 ? squares / (kept * (kept - 1)) : 0, kept};
}

static struct summary summarise(const struct observations *side, bool trims)
{
    if (side->count == 1 && side->repeats > 1)
        return (struct summary){side->values[0], side->standard_error * side->standard_error, side->repeats};
    g_autofree struct ranked_run *runs = g_new0(struct ranked_run, side->count);
    for (size_t run = 0; run < side->count; run++)
        runs[run] = (struct ranked_run){side->values[run], run};
    return trimmed_summary(runs, side->count, trimmed_count(side->count, trims));
}

/* In standard errors: where the Bayes factor of a t-test, with a normal prior of variance `prior` on the effect size,
 * reaches 1/alpha. That factor is a martingale, so the bound holds at every number of runs at once. A prior that widens
 * as alpha shrinks keeps the bound finite from ENOUGH_RUNS on. */
static double sequential_t(double count, double freedom, double prior_scale, double alpha)
{
    double spread = 1 + count * prior_scale / sqrt(alpha);
    double ratio = pow(sqrt(spread) / alpha, 2 / (freedom + 1));
    return ratio < spread ? sqrt(freedom * (ratio - 1) / (1 - ratio / spread)) : INFINITY;
}

/* Two-sided, from Mills' bound on the tail, so it is slightly too large. */
static double normal_bound(double alpha)
{
    double z = sqrt(2 * log(2 / alpha));
    for (int step = 0; step < 3; step++)
        z = sqrt(2 * log(2 / (alpha * z * sqrt(2 * G_PI))));
    return z;
}

static struct estimate around(double before, double after, double radius)
{
    return (struct estimate){{before, after}, after - before - radius, after - before + radius, .is_assumed = false};
}

/* A few small counts can agree by chance, so a run is never taken to be steadier than its grain. */
static double least_variance(const struct evidence *evidence, enum side side, double count)
{
    return evidence->is_exact ? 0 : evidence->sides[side].grain * evidence->sides[side].grain / count;
}

static struct estimate from_pairs(const struct evidence *evidence, double alpha, bool trims)
{
    const struct observations *sides = evidence->sides;
    size_t count = sides[BEFORE].count;
    g_autofree struct ranked_run *pairs = g_new0(struct ranked_run, count);
    for (size_t run = 0; run < count; run++)
        pairs[run] = (struct ranked_run){sides[AFTER].values[run] - sides[BEFORE].values[run], run};
    size_t cut = trimmed_count(count, trims);
    struct summary change = trimmed_summary(pairs, count, cut);
    double sums[SIDE_COUNT] = {0};
    for (size_t i = cut; i < count - cut; i++)
        EACH_SIDE(side)
            sums[side] += sides[side].values[pairs[i].run];
    double least = least_variance(evidence, BEFORE, change.count) + least_variance(evidence, AFTER, change.count);
    double error = sqrt(MAX(change.variance, least));
    return around(sums[BEFORE] / change.count, sums[AFTER] / change.count,
                  error > 0 ? error * sequential_t(change.count, change.count - 1, 0.6, alpha) : 0);
}

/* Welch's test. */
static struct estimate from_groups(const struct evidence *evidence, const struct summary *groups, double alpha)
{
    double variance = 0;
    double unevenness = 0;
    EACH_SIDE(side) {
        double own = MAX(groups[side].variance, least_variance(evidence, side, groups[side].count));
        variance += own;
        unevenness += own * own / (groups[side].count - 1);
    }
    double count = 1 / (1 / groups[BEFORE].count + 1 / groups[AFTER].count);
    return around(groups[BEFORE].mean, groups[AFTER].mean,
                  variance > 0 ? sqrt(variance) * sequential_t(count, variance * variance / unevenness, 3, alpha) : 0);
}

/* Each side's bounds come from its sampling error, on the square-root scale where that is even, and from the assumed
 * or the seen noise, whichever is more. The two sides' are then added in quadrature. */
static struct estimate from_assumption(const struct evidence *evidence, const struct summary *groups, double alpha)
{
    double z = normal_bound(alpha);
    double up[SIDE_COUNT];
    double down[SIDE_COUNT];
    EACH_SIDE(side) {
        const struct summary *group = &groups[side];
        double grain = MAX(evidence->sides[side].grain, evidence->jitter) / group->count;
        double root = sqrt(fabs(group->mean) + 0.375 * grain);
        double step = z / 2 * sqrt(grain);
        double factor = exp(z * evidence->noise / sqrt(group->count));
        double seen = z * sqrt(group->variance);
        up[side] = MAX(seen, hypot(step * (2 * root + step), group->mean * (factor - 1)));
        step = MIN(step, root);
        down[side] = MAX(seen, hypot(step * (2 * root - step), group->mean * (1 - 1 / factor)));
    }
    double change = groups[AFTER].mean - groups[BEFORE].mean;
    return (struct estimate){{groups[BEFORE].mean, groups[AFTER].mean},
                             change - hypot(down[AFTER], up[BEFORE]),
                             change + hypot(up[AFTER], down[BEFORE]),
                             .is_assumed = true};
}

static bool is_constant(const struct observations *side)
{
    for (size_t run = 1; run < side->count; run++)
        if (side->values[run] != side->values[0])
            return false;
    return true;
}

static struct estimate from_runs(const struct evidence *evidence, double alpha, bool trims)
{
    const struct observations *sides = evidence->sides;
    if (evidence->is_paired && sides[BEFORE].count >= ENOUGH_RUNS)
        return from_pairs(evidence, alpha, trims);
    struct summary groups[] = {summarise(&sides[BEFORE], trims), summarise(&sides[AFTER], trims)};
    double runs = MIN(groups[BEFORE].count, groups[AFTER].count);
    if (runs >= ENOUGH_RUNS)
        return from_groups(evidence, groups, alpha);
    struct estimate assumed = from_assumption(evidence, groups, alpha);
    struct estimate measured = runs >= MEASURABLE_RUNS ? from_groups(evidence, groups, alpha) : assumed;
    return measured.high - measured.low < assumed.high - assumed.low ? measured : assumed;
}

static size_t count_strays(const struct observations *own, const struct observations *other)
{
    double highest = 0;
    for (size_t run = 0; run < other->count; run++)
        highest = MAX(highest, other->values[run]);
    double limit = STRAY_FACTOR * highest + 3 * sqrt(own->grain * (highest + own->grain));
    size_t strays = 0;
    for (size_t run = 0; run < own->count; run++)
        strays += own->values[run] > limit;
    return strays * STRAY_RARITY >= own->count ? strays : 0;
}

/* A busy machine slows a run by a factor, so the slower side varies more, and differences are then far less steady than
 * ratios. Returns whichever interval is narrower. */
static struct estimate narrowed_by_ratios(const struct evidence *evidence, double alpha, struct estimate plain)
{
    struct evidence logs = *evidence;
    g_autofree double *values = g_new(double, logs.sides[BEFORE].count + logs.sides[AFTER].count);
    EACH_SIDE(side) {
        struct observations *own = &logs.sides[side];
        double *next = values + (side == AFTER ? logs.sides[BEFORE].count : 0);
        double least = INFINITY;
        for (size_t run = 0; run < own->count; run++) {
            least = MIN(least, own->values[run]);
            next[run] = log(own->values[run]);
        }
        if (least <= 0 || own->count < ENOUGH_RUNS)
            return plain;
        own->values = next;
        own->grain /= least;
    }
    struct estimate ratio = from_runs(&logs, alpha, true);
    struct estimate scaled = plain;
    scaled.low = MIN(plain.typical[BEFORE] * expm1(ratio.low), estimated_change(&plain));
    scaled.high = MAX(plain.typical[BEFORE] * expm1(ratio.high), estimated_change(&plain));
    return scaled.high - scaled.low < plain.high - plain.low ? scaled : plain;
}

struct estimate estimate_change(const struct evidence *evidence, double alpha)
{
    const struct observations *sides = evidence->sides;
    g_assert(sides[BEFORE].count && sides[AFTER].count);
    if (evidence->is_exact && is_constant(&sides[BEFORE]) && is_constant(&sides[AFTER]))
        return around(sides[BEFORE].values[0], sides[AFTER].values[0], 0);
    struct estimate estimate = from_runs(evidence, alpha, true);
    size_t strays[] = {count_strays(&sides[BEFORE], &sides[AFTER]), count_strays(&sides[AFTER], &sides[BEFORE])};
    if (strays[BEFORE] == sides[BEFORE].count || strays[AFTER] == sides[AFTER].count)
        return narrowed_by_ratios(evidence, alpha, estimate);
    /* Outliers that only one side has may be the very change. */
    if (!estimate_direction(&estimate) && !estimate.is_assumed && strays[BEFORE] + strays[AFTER]) {
        estimate = from_runs(evidence, alpha, false);
        EACH_SIDE(side)
            estimate.strays[side] = strays[side];
    }
    return estimate;
}

/* Twice as far, relative to their sizes. */
static bool moved_further_than_rest(const struct estimate *part, const struct estimate *share)
{
    double rests[SIDE_COUNT];
    EACH_SIDE(side)
        rests[side] = share->typical[side] > 0 ? part->typical[side] * (1 / share->typical[side] - 1) : 0;
    return fabs(estimated_change(part)) * rests[BEFORE] >
           2 * fabs(rests[AFTER] - rests[BEFORE]) * part->typical[BEFORE];
}

struct part_estimate estimate_part(const struct evidence *part, const double *const wholes[SIDE_COUNT], double alpha)
{
    struct evidence shares = *part;
    double least_share = 1;
    g_autofree double *values = g_new0(double, part->sides[BEFORE].count + part->sides[AFTER].count);
    EACH_SIDE(side) {
        struct observations *own = &shares.sides[side];
        double *next = values + (side == AFTER ? part->sides[BEFORE].count : 0);
        double sum = 0;
        for (size_t run = 0; run < own->count; run++) {
            next[run] = wholes[side][run] > 0 ? own->values[run] / wholes[side][run] : 0;
            least_share = MIN(least_share, next[run]);
            sum += wholes[side][run];
        }
        own->values = next;
        own->grain = sum > 0 ? own->grain * (double)own->count / sum : 0;
    }
    shares.jitter = 0;
    shares.noise *= OWN_NOISE * (1 - least_share); /* a part cannot vary against itself */
    struct part_estimate result = {estimate_change(part, alpha / 2), estimate_change(&shares, alpha / 2)};
    int direction = estimate_direction(&result.share);
    if (direction && !estimate_direction(&result.cost) && !part->is_exact &&
        moved_further_than_rest(&result.cost, &result.share)) {
        struct estimate confirmed = estimate_change(part, CONFIRMING_ALPHA);
        if (estimate_direction(&confirmed) == direction)
            result.cost = confirmed;
    }
    return result;
}

/* Gives the rows their intervals and verdicts, and applies the gates. */
#include "analysis/diff/comparison.h"
#include "analysis/diff/names.h"
#include "base/error.h"

#include <math.h>

static const double FALSE_ALARM_RATE = 0.01; /* over all the rows */
static const double GATE_ALPHA = 0.2;        /* a gate asks one question, and to pass a slowdown is its worse mistake */
static const double NOISE_FACTORS[] = {[STEADY] = 1, [REPEATABLE] = 0.25, [ERRATIC] = 3, [EXACT] = 1};
static const double NOTABLE_SHARE = 0.01;
static const double HOT_SHARE = 0.1;

/* What the rows of one measure have in common. */
struct family {
    struct evidence evidence; /* without values */
    double *wholes;           /* for each run, those before first */
    double sum;               /* of all the rows' values */
    size_t row_count;
};

static bool row_is_meant(const struct row *row, const char *name)
{
    const struct measure *measure = row->measure;
    if (!name)
        return row_is_main_total(row);
    if (measure->subject <= SUBJECT_METRIC)
        return filter_takes_event(&(struct sample_filter){.events = (char *[]){(char *)name, NULL}}, measure->event);
    return (measure->is_main || measure->subject == SUBJECT_GAUGE) &&
           (measure_is_of_functions(measure) ? name_is_meant(row->name, name) : strcmp(row->name, name) == 0);
}

static bool fail_for_name(const char *name, GError **error)
{
    return fail(error, "nothing that was measured on either side is called '%s'; --format csv lists the names", name);
}

static bool choose_rows(struct comparison *comparison, GError **error)
{
    const struct diff_options *options = comparison->options;
    bool has_inclusive = false;
    VEC_EACH(row, &comparison->rows)
        has_inclusive |= row->measure->subject == SUBJECT_INCLUSIVE;
    if (options->report->by_inclusive && !has_inclusive)
        return fail(error, "--children needs stacks or calls on both sides");
    enum subject hidden = options->report->by_inclusive ? SUBJECT_FUNCTION : SUBJECT_INCLUSIVE;
    bool has_function = !options->report->function;
    VEC_EACH(row, &comparison->rows) {
        bool is_chosen = options->report->function && measure_is_of_functions(row->measure) &&
                         name_is_meant(row->name, options->report->function);
        has_function |= is_chosen || row->measure->subject == SUBJECT_LINE ||
                        (options->report->function && row_is_meant(row, options->report->function));
        row->is_shown = row->measure->subject != hidden || !row->measure->is_main;
    }
    if (!has_function)
        return fail_for_name(options->report->function, error);
    VEC_EACH(gate, &options->gates) {
        bool is_used = false;
        VEC_EACH(row, &comparison->rows) {
            if (!row_is_meant(row, gate->name))
                continue;
            row->gate = row->gate && row->gate->limit <= gate->limit ? row->gate : gate;
            row->is_shown = is_used = true;
        }
        if (!is_used)
            return gate->name ? fail_for_name(gate->name, error)
                              : fail(error, "these files have no main total; name what --fail-above is about");
    }
    size_t kept = 0;
    VEC_EACH(row, &comparison->rows)
        if (row->is_shown)
            comparison->rows.items[kept++] = *row;
    comparison->rows.count = kept;
    return true;
}

static struct family family_of(const struct comparison *comparison, uint32_t id)
{
    const struct measure *measure = &comparison->measures.items[id];
    double noise = comparison->options->noise * NOISE_FACTORS[measure->steadiness];
    struct family family = {
        {.is_paired = comparison->is_paired, .is_exact = measure->steadiness == EXACT, .noise = noise},
        .wholes = g_new(double, side_run_count(comparison, BEFORE) + side_run_count(comparison, AFTER))};
    size_t column = 0;
    EACH_SIDE(side) {
        struct observations *own = &family.evidence.sides[side];
        own->count = side_run_count(comparison, side);
        VEC_EACH(figures, &comparison->sides[side].runs) {
            struct reading reading = figures_reading(figures, id);
            double divisor = figures_divisor(comparison, figures, measure);
            family.wholes[column++] = reading.whole / divisor;
            family.evidence.jitter = MAX(family.evidence.jitter, measure->jitter / divisor);
            own->grain = MAX(own->grain, reading.grain / divisor);
            own->standard_error = reading.standard_error / divisor;
            own->repeats = reading.standard_error > 0 ? figures->repeats : 0;
        }
    }
    return family;
}

static double row_sum(const struct comparison *comparison, const struct row *row)
{
    double sum = 0;
    for (size_t run = 0; run < side_run_count(comparison, BEFORE) + side_run_count(comparison, AFTER); run++)
        sum += fabs(row->values[run]);
    return sum;
}

/* Its part of the false alarms. Costly rows get most, by the cost of both sides together, which does not tell which way
 * they changed. */
static double weight_of(const struct comparison *comparison, const struct family *family, const struct row *row)
{
    const struct measure *measure = row->measure;
    if (row->gate)
        return 1;
    double share = measure->is_level || family->sum == 0 ? 0 : row_sum(comparison, row) / family->sum;
    double part = measure->is_level ? 1 / (double)family->row_count : 0.9 * share + 0.1 / (double)family->row_count;
    if (measure->subject <= SUBJECT_METRIC)
        return measure->is_main ? 0.5 : 0.03;
    return part * (measure->is_main ? 3 : measure->subject >= SUBJECT_LINE ? 1.5 : 0.2);
}

static bool row_is_exact(const struct row *row)
{
    return row->measure->steadiness == EXACT && row->cost.low == row->cost.high;
}

static enum change_verdict verdict_of(const struct row *row, double tolerance)
{
    const struct estimate *cost = &row->cost;
    double slack = row_is_exact(row) ? 0 : tolerance * fabs(cost->typical[BEFORE]);
    if (cost->low >= -slack && cost->high <= slack)
        return CHANGE_SAME;
    int direction = estimate_direction(cost);
    if (!direction || row->measure->sense == MORE_IS_NEITHER)
        return CHANGE_UNCLEAR;
    return (direction > 0) == (row->measure->sense == MORE_IS_WORSE) ? CHANGE_WORSE : CHANGE_BETTER;
}

/* How much worse it is, by the estimate or by an end of the interval. */
static bool is_beyond_gate(const struct row *row, double if_more_is_worse, double if_more_is_better)
{
    double worsening = row->measure->sense == MORE_IS_BETTER ? -if_more_is_better : if_more_is_worse;
    return row->gate && worsening > row->gate->limit * fabs(row->cost.typical[BEFORE]);
}

static void judge_row(const struct comparison *comparison, const struct family *family, struct row *row, double alpha)
{
    size_t first_after = side_run_count(comparison, BEFORE);
    struct evidence evidence = family->evidence;
    evidence.sides[BEFORE].values = row->values;
    evidence.sides[AFTER].values = row->values + first_after;
    row->has_share = family->wholes[0] > 0 || family->wholes[first_after] > 0;
    if (row->has_share) {
        struct part_estimate part =
            estimate_part(&evidence, (const double *[]){family->wholes, family->wholes + first_after}, alpha);
        row->cost = part.cost;
        row->share = part.share;
        row->share.low = MAX(row->share.low, -row->share.typical[BEFORE]);
        row->share.high = MIN(row->share.high, 1 - row->share.typical[BEFORE]);
    } else {
        row->cost = estimate_change(&evidence, alpha);
    }
    if (row->measure->subject != SUBJECT_GAUGE)
        row->cost.low = MAX(row->cost.low, -row->cost.typical[BEFORE]);
    if (row->measure->unit == VALUE_SHARE && MAX(row->cost.typical[BEFORE], row->cost.typical[AFTER]) <= 1)
        row->cost.high = MIN(row->cost.high, 1 - row->cost.typical[BEFORE]);
    row->verdict = verdict_of(row, MIN(comparison->options->tolerance, row->gate ? row->gate->limit : 1));
    if (row->gate) {
        struct estimate likely = estimate_change(&evidence, GATE_ALPHA);
        row->is_likely_beyond_gate = is_beyond_gate(row, likely.low, likely.high);
    }
}

static void judge_rows(struct comparison *comparison)
{
    g_autofree struct family *families = g_new(struct family, comparison->measures.count);
    for (uint32_t id = 0; id < comparison->measures.count; id++)
        families[id] = family_of(comparison, id);
    VEC_EACH(row, &comparison->rows) {
        families[row_measure_id(comparison, row)].sum += row_sum(comparison, row);
        families[row_measure_id(comparison, row)].row_count++;
    }
    double weights = 0;
    VEC_EACH(row, &comparison->rows)
        weights += weight_of(comparison, &families[row_measure_id(comparison, row)], row);
    VEC_EACH(row, &comparison->rows) {
        const struct family *family = &families[row_measure_id(comparison, row)];
        judge_row(comparison, family, row, FALSE_ALARM_RATE * weight_of(comparison, family, row) / weights);
    }
    for (uint32_t id = 0; id < comparison->measures.count; id++)
        g_free(families[id].wholes);
}

static bool has_changed_beyond_gate(const struct row *row)
{
    double change = estimated_change(&row->cost);
    return estimate_direction(&row->cost) && is_beyond_gate(row, change, change);
}

bool row_crosses_gate(const struct row *row)
{
    return row->is_likely_beyond_gate || has_changed_beyond_gate(row);
}

bool row_may_cross_gate(const struct row *row)
{
    return is_beyond_gate(row, row->cost.high, row->cost.low);
}

/* Whether the parts that changed account for half of a total's change. A total without parts needs none. */
static bool is_explained(const struct comparison *comparison, const struct row *total)
{
    double explained = 0;
    bool has_parts = false;
    VEC_EACH(row, &comparison->rows) {
        if (row->has_share && row->measure->is_main && row->measure->event == total->measure->event) {
            has_parts = true;
            explained += row_is_changed(row) ? estimated_change(&row->cost) : 0;
        }
    }
    return !has_parts || explained / estimated_change(&total->cost) >= 0.5;
}

static struct diff_outcome outcome_of(const struct comparison *comparison)
{
    struct diff_outcome outcome = {.is_clear = true, .is_exact = true};
    bool has_gated_change = false;
    bool surely_crosses = false;
    VEC_EACH(row, &comparison->rows) {
        double share = row->has_share ? MAX(row->share.typical[BEFORE], row->share.typical[AFTER]) : 0;
        bool is_main_part = row->measure->is_main && row->has_share;
        outcome.has_change |=
            row_is_changed(row) && (row_is_main_total(row) || (is_main_part && share >= NOTABLE_SHARE));
        if (row->verdict == CHANGE_UNCLEAR && (row_is_main_total(row) || (is_main_part && share >= HOT_SHARE)))
            outcome.is_clear = false;
        outcome.is_exact &= row_is_exact(row);
        outcome.crosses_gate |= row_crosses_gate(row);
        outcome.leaves_gate_open |= row_may_cross_gate(row);
        has_gated_change |= has_changed_beyond_gate(row);
        surely_crosses |= is_beyond_gate(row, row->cost.low, row->cost.high);
    }
    VEC_EACH(row, &comparison->rows)
        if (row_is_main_total(row) && row_is_changed(row) && row->measure->is_of_profile &&
            is_explained(comparison, row))
            outcome.is_clear = true;
    if (comparison->options->gates.count) {
        outcome.is_clear = surely_crosses || !outcome.leaves_gate_open;
        outcome.has_change = has_gated_change;
    }
    return outcome;
}

/* A run that broke off early would pass any gate. */
static bool check_runs_for_gates(const struct comparison *comparison, GError **error)
{
    int expected = comparison->sides[BEFORE].runs.items->exit_status;
    EACH_SIDE(side) {
        VEC_EACH(figures, &comparison->sides[side].runs) {
            if (figures->is_damaged)
                return fail(error, "a file %s the change is damaged or unfinished, so no gate can pass it",
                            side == BEFORE ? "before" : "after");
            if (figures->exit_status != expected)
                return fail(error, "the runs ended with different exit statuses, %d and %d, so no gate can pass them",
                            expected, figures->exit_status);
        }
    }
    return true;
}

bool comparison_judge(struct comparison *comparison, struct diff_outcome *outcome, GError **error)
{
    if (!match_rows(comparison, error) || !choose_rows(comparison, error) ||
        (comparison->options->gates.count && !check_runs_for_gates(comparison, error)))
        return false;
    judge_rows(comparison);
    *outcome = outcome_of(comparison);
    return true;
}

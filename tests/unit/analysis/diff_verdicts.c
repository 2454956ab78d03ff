/* The error rates of diff, by simulation: programs with known costs on machines with known noise, judged after every
 * two runs, as a user who stops at the first claim would. TRIALS=N in the environment makes a longer study. */
#include "analysis/diff/comparison.h"
#include "unit.h"

#include <math.h>

enum {
    FUNCTIONS = 8,
    USUAL_TRIALS = 300,
};

/* In samples; the last ones are seldom hit. */
static const double usual_costs[FUNCTIONS] = {400, 300, 200, 80, 15, 4, 0.7, 0.1};

struct world {
    const char *name;
    double common_noise; /* of the machine's speed in a run, as the deviation of its logarithm */
    double own_noise;    /* likewise, of each function */
    double drift;        /* the steps of a random walk in that speed */
    double outliers;     /* the share of runs in which something takes up to four times as long */
    double first_slowdown;
    bool is_unpaired;
    unsigned most_runs;
    double changes[FUNCTIONS]; /* the truth, as fractions */
};

struct tally {
    unsigned trials;
    unsigned false_alarms; /* trials in which a verdict was ever wrong */
    unsigned found;        /* trials that end with every true change named */
};

static double normal(GRand *chance)
{
    return sqrt(-2 * log(1 - g_rand_double(chance))) * cos(2 * G_PI * g_rand_double(chance));
}

static double poisson(GRand *chance, double mean)
{
    if (mean > 30)
        return MAX(round(mean + sqrt(mean) * normal(chance)), 0);
    unsigned count = 0;
    for (double product = g_rand_double(chance); product > exp(-mean); count++)
        product *= g_rand_double(chance);
    return count;
}

static void add_run(struct comparison *comparison, enum side side, const struct world *world, double slowness,
                    GRand *chance)
{
    struct side_runs *own = &comparison->sides[side];
    vec_push(&own->runs, (struct figures){0});
    struct gatherer gatherer = {comparison, own, .figures = &own->runs.items[own->runs.count - 1]};
    slowness *= exp(world->common_noise * normal(chance));
    int victim = g_rand_double(chance) < world->outliers ? g_rand_int_range(chance, 0, FUNCTIONS + 2) : -1;
    double stall = g_rand_double_range(chance, 1, 4);
    double costs[FUNCTIONS];
    double total = 0;
    for (int i = 0; i < FUNCTIONS; i++) {
        double mean = usual_costs[i] * slowness * exp(world->own_noise * normal(chance));
        mean *= (side == AFTER ? 1 + world->changes[i] : 1) * (victim == i || victim >= FUNCTIONS ? stall : 1);
        total += costs[i] = poisson(chance, mean);
    }
    struct measure measure = {SUBJECT_TOTAL, "samples", VALUE_COUNT, .is_main = true, .is_of_profile = true};
    gather_total(&gatherer, measure, (struct reading){.grain = 1}, total);
    measure.subject = SUBJECT_FUNCTION;
    uint32_t id = gather_measure(&gatherer, measure, (struct reading){.whole = total, .grain = 1});
    for (int i = 0; i < FUNCTIONS; i++)
        if (costs[i] > 0)
            gather_value(&gatherer, id, (char[]){(char)('0' + i), '\0'}, costs[i]);
}

static double true_change(const struct world *world, const struct row *row)
{
    if (row->measure->subject == SUBJECT_FUNCTION)
        return world->changes[row->name[0] - '0'];
    double sum = 0;
    for (int i = 0; i < FUNCTIONS; i++)
        sum += usual_costs[i] * world->changes[i];
    return sum;
}

static void run_trial(const struct world *world, GRand *chance, struct tally *tally)
{
    struct diff_options options = {&(struct report_options){0}, &(struct sample_filter){0}, .tolerance = DIFF_TOLERANCE,
                                   .noise = DIFF_NOISE};
    g_autoptr(run_comparison) comparison = comparison_new(&options);
    comparison->is_paired = !world->is_unpaired;
    bool is_wrong = false;
    bool has_found_all = false;
    double slowness = 1;
    enum side first = BEFORE;
    for (unsigned runs = 1; runs <= world->most_runs; runs++) {
        first = runs % 2 ? g_rand_boolean(chance) : !first;
        for (int turn = 0; turn < SIDE_COUNT; turn++) {
            slowness *= exp(world->drift * normal(chance));
            add_run(comparison, turn ? !first : first, world, slowness * (turn ? 1 : 1 + world->first_slowdown),
                    chance);
        }
        if (runs < world->most_runs && (runs < 6 || runs % 2))
            continue;
        assert_true(comparison_judge(comparison, &(struct diff_outcome){0}, NULL));
        has_found_all = true;
        VEC_EACH(row, &comparison->rows) {
            double truth = true_change(world, row);
            bool is_right = row->verdict == (truth > 0 ? CHANGE_WORSE : CHANGE_BETTER) && truth != 0;
            is_wrong |= row_is_changed(row) && !is_right;
            is_wrong |= row->verdict == CHANGE_SAME && row->has_share && fabs(truth) > DIFF_TOLERANCE;
            has_found_all &= is_right || truth == 0 || !row->has_share;
        }
    }
    tally->false_alarms += is_wrong;
    tally->found += has_found_all;
}

static struct tally study(const struct world *world)
{
    const char *asked = g_getenv("TRIALS");
    struct tally tally = {.trials = asked ? (unsigned)g_ascii_strtoull(asked, NULL, 10) : USUAL_TRIALS};
    g_autoptr(GRand) chance = g_rand_new_with_seed(g_str_hash(world->name));
    for (unsigned trial = 0; trial < tally.trials; trial++)
        run_trial(world, chance, &tally);
    print_message("%-32s %5.2f%% false, %5.1f%% found\n", world->name, 100.0 * tally.false_alarms / tally.trials,
                  100.0 * tally.found / tally.trials);
    /* 1%, and two deviations of a count that has that rate. */
    assert_true(tally.false_alarms <= 0.01 * tally.trials + 2 * sqrt(0.01 * tally.trials));
    return tally;
}

TEST(a_program_does_not_differ_from_itself)
{
    static const struct world worlds[] = {
        {"quiet", .most_runs = 40},
        {"skewed", 0.4, 0.2, .most_runs = 30},
        {"drifting, with outliers", 0.05, 0.02, 0.1, 0.15, .most_runs = 30},
        {"slow to go first", 0.001, .first_slowdown = 0.5, .most_runs = 12},
        {"unpaired, with outliers", 0.1, 0.05, .outliers = 0.15, .is_unpaired = true, .most_runs = 20},
        {"six pairs, wildly noisy", 0.8, 0.2, .most_runs = 6},
        {"five a side", 0.2, 0.05, .is_unpaired = true, .most_runs = 5},
        {"four a side, quiet", 0.01, 0.005, .is_unpaired = true, .most_runs = 4},
        {"three a side", 0.09, 0.04, .is_unpaired = true, .most_runs = 3},
        {"two a side", 0.07, 0.05, .is_unpaired = true, .most_runs = 2},
        {"one a side", 0.09, 0.04, .is_unpaired = true, .most_runs = 1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(worlds); i++)
        study(&worlds[i]);
}

TEST(a_function_is_not_blamed_for_the_others)
{
    static const struct world worlds[] = {
        {"the hottest halved", 0.1, .most_runs = 30, .changes = {-0.5}},
        {"all but one a little faster", 0.2, .most_runs = 40, .changes = {-0.1, 0, -0.1, -0.1, -0.1, -0.1}},
        {"one slower, under much noise", 0.3, .most_runs = 40, .changes = {0.25}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(worlds); i++)
        study(&worlds[i]);
}

TEST(a_slowdown_is_found)
{
    static const struct world worlds[] = {
        {"10% in 60 pairs", 0.03, 0.01, 0.02, 0.05, .most_runs = 60, .changes = {0, 0.1}},
        {"doubled in one run", 0.05, 0.03, .is_unpaired = true, .most_runs = 1, .changes = {0, 1}},
        {"doubled in five runs", 0.05, 0.02, .is_unpaired = true, .most_runs = 5, .changes = {0, 1}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(worlds); i++) {
        struct tally tally = study(&worlds[i]);
        assert_true(tally.found >= 0.9 * tally.trials);
    }
}

/* CPU milliseconds of zlib's enough.c on a busy machine, before and after its table was rearranged. */
TEST(a_large_gain_is_clear_though_the_slower_side_varies)
{
    static const double slow[] = {829, 567, 554, 619, 736, 766};
    static const double quick[] = {338, 296, 295, 301, 307, 318};
    for (int is_gain = 0; is_gain < 2; is_gain++) {
        struct evidence evidence = {
            {{is_gain ? slow : quick, 6, .grain = 0.2}, {is_gain ? quick : slow, 6, .grain = 0.2}}, .is_paired = true};
        struct estimate estimate = estimate_change(&evidence, 0.001);
        assert_int_equal(estimate_direction(&estimate), is_gain ? -1 : 1);
        assert_true(estimate.low > -estimate.typical[BEFORE]);
        assert_true(estimate.low < estimated_change(&estimate) && estimated_change(&estimate) < estimate.high);
        assert_int_equal(estimate.strays[BEFORE] + estimate.strays[AFTER], 0);
    }
}

static bool tells_of_budget(const struct world *world, uint64_t spent_ns)
{
    struct diff_options options = {&(struct report_options){0}, &(struct sample_filter){0}, .tolerance = DIFF_TOLERANCE,
                                   .noise = DIFF_NOISE};
    g_autoptr(run_comparison) comparison = comparison_new(&options);
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    EACH_SIDE(side) {
        comparison->sides[side].label = "command";
        for (int run = 0; run < 12; run++)
            add_run(comparison, side, world, 1, chance);
    }
    comparison_note_spent_budget(comparison, spent_ns);
    assert_true(comparison_judge(comparison, &(struct diff_outcome){0}, NULL));
    g_autoptr(report_document) document = comparison_document(comparison);
    VEC_EACH(finding, &document->findings)
        if (strcmp(finding->id, "budget_spent") == 0)
            return true;
    return false;
}

TEST(an_unclear_total_says_that_the_time_ran_out)
{
    assert_true(tells_of_budget(&(struct world){.common_noise = 0.3}, 1000));
    assert_false(tells_of_budget(&(struct world){.common_noise = 0.3}, 0));
    assert_false(tells_of_budget(&(struct world){.changes = {3}}, 1000));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_program_does_not_differ_from_itself),
        cmocka_unit_test(a_function_is_not_blamed_for_the_others),
        cmocka_unit_test(a_slowdown_is_found),
        cmocka_unit_test(an_unclear_total_says_that_the_time_ran_out),
        cmocka_unit_test(a_large_gain_is_clear_though_the_slower_side_varies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "pmu/sunway_plan.h"

#include "unit.h"

enum {
    MOST_WANTS = 8
};

/* Tries every way to give each event a counter. The busiest counter sets the number of runs. */
static unsigned brute_force(const unsigned *allowed, size_t count, unsigned loads[3])
{
    if (!count)
        return MAX(loads[0], MAX(loads[1], loads[2]));
    unsigned fewest = UINT_MAX;
    for (unsigned counter = 0; counter < 3; counter++) {
        if (*allowed >> counter & 1) {
            loads[counter]++;
            unsigned runs = brute_force(allowed + 1, count - 1, loads);
            fewest = MIN(fewest, runs);
            loads[counter]--;
        }
    }
    return fewest;
}

TEST(schedules_are_valid_and_as_short_as_brute_force_finds)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(26010);
    for (int round = 0; round < 3000; round++) {
        size_t count = (size_t)g_rand_int_range(random, 0, MOST_WANTS + 1);
        unsigned allowed[MOST_WANTS] = {0};
        struct sunway_want wants[MOST_WANTS];
        for (size_t i = 0; i < count; i++) {
            allowed[i] = (unsigned)g_rand_int_range(random, 1, 8);
            wants[i] = (struct sunway_want){.counters = allowed[i], .group = (unsigned)g_rand_int_range(random, 0, 4)};
        }
        unsigned runs = sunway_schedule(wants, count);
        assert_int_equal(runs, brute_force(allowed, count, (unsigned[3]){0}));
        bool is_taken[MOST_WANTS][3] = {0};
        for (size_t i = 0; i < count; i++) {
            assert_true(allowed[i] >> wants[i].counter & 1);
            assert_in_range(wants[i].run, 0, runs - 1);
            assert_false(is_taken[wants[i].run][wants[i].counter]);
            is_taken[wants[i].run][wants[i].counter] = true;
        }
    }
}

static bool plan_has(const sunway_plan *plan, const char *name)
{
    VEC_EACH(run, plan)
        for (size_t counter = 0; counter < 3; counter++)
            if (run->selectors[counter] && strcmp(run->selectors[counter]->name, name) == 0)
                return true;
    return false;
}

/* Selectors that are named in full have no choice of counter; CNT_COND_JMP may go on counter 0 or 1. */
TEST(plans_of_named_selectors_hold_them_in_the_fewest_runs)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(64);
    for (int round = 0; round < 100; round++) {
        const char *names[80] = {"CNT_COND_JMP"};
        size_t count = 1;
        unsigned loads[3] = {0};
        for (const struct sunway_selector *selector = sunway_selectors(); selector->name; selector++) {
            if (!strstr(selector->name, "_COND_JMP") && g_rand_int_range(random, 0, selector->counter + 3) == 0) {
                names[count++] = selector->name;
                loads[selector->counter]++;
            }
        }
        sunway_plan plan = {0};
        assert_true(sunway_make_plan((char **)names, &plan, NULL));
        assert_int_equal(plan.count, brute_force((unsigned[]){3}, 1, loads));
        assert_true(plan_has(&plan, "PC0_CNT_COND_JMP") != plan_has(&plan, "PC1_CNT_COND_JMP"));
        for (size_t i = 1; i < count; i++)
            assert_true(plan_has(&plan, names[i]));
        vec_clear(&plan);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(schedules_are_valid_and_as_short_as_brute_force_finds),
        cmocka_unit_test(plans_of_named_selectors_hold_them_in_the_fewest_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

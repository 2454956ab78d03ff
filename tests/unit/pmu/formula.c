#include "pmu/formula.h"
#include "pmu/metric.h"
#include "unit.h"

#include <math.h>

static bool two_and_three(const char *name, double *value, void *used)
{
    ++*(size_t *)used;
    *value = *name == 'a' ? 2 : 3;
    return strcmp(name, "a") == 0 || strcmp(name, "b.1_x") == 0;
}

static double evaluated(const char *formula, size_t expected_names)
{
    size_t used = 0;
    double value;
    assert_true(formula_evaluate(formula, &(struct formula_names){two_and_three, &used, &used}, &value));
    assert_int_equal(used, expected_names);
    return value;
}

TEST(follows_arithmetic)
{
    assert_true(evaluated("10 - a - b.1_x * -a / 4", 3) == 9.5);
    assert_true(evaluated("min(a, 1) + max(a, 1) * (1 + 1)", 2) == 5);
    assert_true(isnan(evaluated("1 / (a - a) ?? 7", 2)));
}

TEST(keeps_only_the_names_of_the_branch_that_counts)
{
    assert_true(evaluated("a * c ?? c ?? b.1_x ?? a", 1) == 3);
    assert_true(evaluated("a * (c ?? 5)", 1) == 10);
    assert_true(evaluated("if(0, c, a) + if(1, 1, c)", 1) == 3);
}

TEST(refuses_what_is_unknown_or_malformed)
{
    static const char *const formulas[] = {"", "c", "c * (a ?? 1)", "(a", "a)", "a +", "min(a)", "a a"};
    for (size_t i = 0; i < G_N_ELEMENTS(formulas); i++)
        assert_false(
            formula_evaluate(formulas[i], &(struct formula_names){two_and_three, &(size_t){0}, NULL}, &(double){0}));
}

static bool any_event(G_GNUC_UNUSED const char *name, double *value, G_GNUC_UNUSED void *context)
{
    *value = 1;
    return true;
}

static bool any_metric(const struct model_metric *metric, double *value, void *context)
{
    return any_event(metric->id, value, context);
}

TEST(every_built_in_formula_is_well_formed)
{
    g_auto(GStrv) names = cpu_model_names();
    assert_true(g_strv_length(names) > 12);
    for (char **name = names; *name; name++) {
        struct metric_source source = {
            cpu_model_named(*name, NULL), {NAN, NAN, NAN, NAN}, any_event, .metric_value = any_metric};
        VEC_EACH(metric, &source.model->metrics)
            if (*metric->formula && !metric_evaluate(&source, metric->formula, &(double){0}))
                fail_msg("%s: %s", *name, metric->id);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(follows_arithmetic),
        cmocka_unit_test(keeps_only_the_names_of_the_branch_that_counts),
        cmocka_unit_test(refuses_what_is_unknown_or_malformed),
        cmocka_unit_test(every_built_in_formula_is_well_formed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

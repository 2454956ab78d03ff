#include "base/histogram.h"

#include "base/vec.h"
#include "unit.h"

#include <math.h>

static int compare_values(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

TEST(percentiles_are_within_a_hundredth_of_the_sorted_values)
{
    g_autoptr(GRand) chance = g_rand_new_with_seed(1);
    for (int round = 0; round < 200; round++) {
        struct histogram halves[2] = {0};
        uint64_t values[500];
        size_t count = (size_t)g_rand_int_range(chance, 1, G_N_ELEMENTS(values));
        for (size_t i = 0; i < count; i++) {
            values[i] =
                ((uint64_t)g_rand_int(chance) << 32 | g_rand_int(chance)) >> g_rand_int_range(chance, round % 64, 64);
            histogram_add(&halves[i % 2], values[i]);
        }
        histogram_merge(&halves[0], &halves[1]);
        qsort(values, count, sizeof *values, compare_values);
        for (int percent = 1; percent <= 100; percent += 11) {
            double expected = (double)values[(size_t)ceil(percent / 100.0 * (double)count) - 1];
            double found = (double)histogram_percentile(&halves[0], percent / 100.0);
            assert_true(fabs(found - expected) <= (expected < 128 ? 0 : expected / 100));
        }
        histogram_clear(&halves[0]);
        histogram_clear(&halves[1]);
    }
}

TEST(counts_go_on_past_the_width_of_a_cell)
{
    struct histogram histogram = {0};
    struct histogram twice = {0};
    for (int i = 0; i < 4 * HISTOGRAM_FULL_COUNT + 8; i++)
        histogram_add(&histogram, i % 4 ? 0 : 9);
    histogram_merge(&twice, &histogram);
    histogram_merge(&twice, &histogram);
    assert_int_equal(histogram_percentile(&twice, 0.75), 0);
    assert_int_equal(histogram_percentile(&twice, 0.7500001), 9);
    histogram_clear(&histogram);
    histogram_clear(&twice);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(percentiles_are_within_a_hundredth_of_the_sorted_values),
                                       cmocka_unit_test(counts_go_on_past_the_width_of_a_cell)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

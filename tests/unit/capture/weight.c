#include "unit.h"

#include "capture/ptrace/weight.h"

#define PERIOD INT64_C(1000)

/* A thread runs for 0.3 periods in one place and 10 in another, and sleeps between them. Charging each sample all the
 * time since the one before would give the short burst 0.3 * (0.5 + 0.15), two thirds of its due. */
TEST(short_bursts_get_their_share)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    const int64_t lengths[] = {300, 10000};
    const int64_t rounds = 20000;
    int64_t charged[2] = {0};
    int64_t used = 0;
    for (int64_t i = 0; i < 2 * rounds; i++) {
        for (int64_t at = g_rand_int_range(random, 0, PERIOD); at < lengths[i % 2]; at += PERIOD)
            charged[i % 2] += sample_weight(used + at - charged[0] - charged[1],
                                            (struct sighting){PERIOD, .was_on_cpu = true}, PERIOD);
        used += lengths[i % 2];
    }
    assert_in_range(charged[0] / rounds, 280, 320);
    assert_in_range(charged[0] + charged[1], used - 4 * PERIOD, used + 4 * PERIOD);
}

TEST(balance_stays_within_the_slack)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    int64_t balance = 0;
    for (int i = 0; i < 100000; i++) {
        balance += g_rand_int_range(random, 0, i / 1000 % 2 ? 100 : 9000);
        balance -= sample_weight(balance, (struct sighting){PERIOD, .was_on_cpu = g_rand_boolean(random)}, PERIOD);
        assert_true(ABS(balance) <= WEIGHT_SLACK_PERIODS * PERIOD);
    }
}

TEST(a_sleeping_place_gets_no_unseen_time)
{
    assert_true(sample_weight(100 * PERIOD, (struct sighting){PERIOD, true, .is_at_sleep = true}, PERIOD) < 2 * PERIOD);
}

TEST(waiting_for_a_cpu_costs_nothing)
{
    assert_int_equal(sample_weight(0, (struct sighting){50 * PERIOD, .was_on_cpu = false}, PERIOD), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_bursts_get_their_share),
        cmocka_unit_test(balance_stays_within_the_slack),
        cmocka_unit_test(a_sleeping_place_gets_no_unseen_time),
        cmocka_unit_test(waiting_for_a_cpu_costs_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

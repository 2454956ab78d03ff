#include "unit.h"

#include "base/clock.h"
#include "trace/ticks.h"

/* A machine whose counter runs at a known rate, and whose readings are up to 20 ns off. */
struct machine {
    GRand *random;
    double ticks_per_ns;
    struct clock_reading origin;
    uint64_t now_ns;
    struct tick_clock clock;
};

static uint64_t ticks_at(const struct machine *machine, uint64_t time_ns)
{
    return machine->origin.ticks + (uint64_t)((double)(time_ns - machine->origin.ns) * machine->ticks_per_ns);
}

static void pass(struct machine *machine, uint64_t ns)
{
    machine->now_ns += ns;
    uint64_t read_ns = machine->now_ns + (uint64_t)g_rand_int_range(machine->random, -20, 21);
    tick_clock_update(&machine->clock, (struct clock_reading){ticks_at(machine, machine->now_ns), read_ns});
}

static void expect(const struct machine *machine, uint64_t ticks, uint64_t time_ns)
{
    uint64_t slack_ns = 120 + (uint64_t)(2 / machine->ticks_per_ns) + (machine->now_ns - time_ns) / 10000000000;
    assert_in_range(tick_clock_ns(&machine->clock, ticks << WORD_CODE_BITS | WORD_CODE_MASK), time_ns - slack_ns,
                    time_ns + slack_ns);
}

static void run_rounds(struct machine *machine, int count, int longest_us)
{
    for (int round = 0; round < count; round++) {
        uint64_t ns = (uint64_t)g_rand_int_range(machine->random, 100, longest_us) * 1000;
        pass(machine, ns);
        uint64_t event_ns = machine->now_ns - (uint64_t)(g_rand_double(machine->random) * (double)ns);
        expect(machine, ticks_at(machine, event_ns), event_ns);
    }
}

static struct machine start(GRand *random, double ticks_per_ns)
{
    /* The 44 bits that events carry wrap soon after the start. */
    struct machine machine = {random, ticks_per_ns, {(UINT64_C(77) << 44) - 100000, NS_PER_SECOND}, NS_PER_SECOND, {}};
    pass(&machine, 0);
    run_rounds(&machine, 200, 6000);
    return machine;
}

static const double rates[] = {0.0192, 0.0625, 1, 2.596123, 5.7};

TEST(times_follow_the_clock_for_hours)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < G_N_ELEMENTS(rates); i++) {
        struct machine machine = start(random, rates[i]);
        run_rounds(&machine, 40000, 1000000);
    }
}

/* The counter runs on or starts again while the machine sleeps; or both run on, while the collector is stopped. */
TEST(events_on_both_sides_of_a_jump_keep_their_times)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (size_t i = 0; i < 3 * G_N_ELEMENTS(rates); i++) {
        struct machine machine = start(random, rates[i / 3]);
        uint64_t before_ns = machine.now_ns + 1000;
        uint64_t before_ticks = ticks_at(&machine, before_ns);
        uint64_t hours_ns = NS_PER_SECOND * 3600 * 5;
        machine.now_ns += NS_PER_MS;
        uint64_t ticks = i % 3 == 0 ? 12345 : ticks_at(&machine, machine.now_ns + hours_ns);
        machine.now_ns += i % 3 == 2 ? hours_ns : 0;
        machine.origin = (struct clock_reading){ticks, machine.now_ns};
        pass(&machine, NS_PER_MS);
        expect(&machine, before_ticks, before_ns);
        expect(&machine, ticks_at(&machine, machine.now_ns - 500), machine.now_ns - 500);
        run_rounds(&machine, 100, 6000);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_follow_the_clock_for_hours),
        cmocka_unit_test(events_on_both_sides_of_a_jump_keep_their_times),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "unit.h"

#include "base/cursor.h"
#include "formats/perf/order.h"

/* A record here is its time, then its position in the file. */
struct receiver {
    uint64_t time_ns, position, count;
};

static void receive(const uint8_t *record, void *context)
{
    struct receiver *last = context;
    struct receiver next = {load_u64(record), load_u64(record + 8), last->count + 1};
    assert_true(next.time_ns > last->time_ns || (next.time_ns == last->time_ns && next.position > last->position));
    *last = next;
}

/* As perf does: each round visits the CPUs in turn, and takes what each has up to that moment. */
static void check(unsigned cpus, unsigned rounds, bool marks_rounds)
{
    enum {
        MOST_PER_VISIT = 100
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(cpus);
    struct receiver received = {0};
    struct order order = {.deliver = receive, .context = &received};
    g_autofree uint64_t *visited_ns = g_new0(uint64_t, cpus);
    uint64_t now_ns = 0;
    uint64_t position = 0;
    for (unsigned round = 0; round < rounds; round++) {
        for (unsigned cpu = 0; cpu < cpus; cpu++) {
            now_ns += MOST_PER_VISIT;
            uint64_t *block = g_new(uint64_t, (size_t)2 * MOST_PER_VISIT);
            uint64_t *record = block;
            for (uint64_t time_ns = visited_ns[cpu] + 1;
                 time_ns <= now_ns && record < block + (size_t)2 * MOST_PER_VISIT;
                 time_ns += (uint64_t)g_rand_int_range(random, 0, 3 * (int)cpus), record += 2) {
                record[0] = time_ns;
                record[1] = ++position;
                order_push(&order, time_ns, (const uint8_t *)record);
            }
            visited_ns[cpu] = now_ns;
            order_hold(&order, block, 1);
        }
        if (marks_rounds) {
            order_end_round(&order);
            assert_true(order.queue.count <= (size_t)cpus * MOST_PER_VISIT && order.blocks.count <= (size_t)2 * cpus);
        }
    }
    order_finish(&order);
    assert_int_equal(received.count, position);
}

TEST(rounds_give_time_order_in_bounded_memory)
{
    check(1, 50, true);
    check(2, 50, true);
    check(67, 20, true);
}

TEST(a_long_file_without_rounds_is_still_ordered)
{
    check(4, ORDER_MAX_RECORDS / 200, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(rounds_give_time_order_in_bounded_memory),
                                       cmocka_unit_test(a_long_file_without_rounds_is_still_ordered)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

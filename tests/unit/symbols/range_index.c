#include "unit.h"

#include "symbols/range_index.h"

TEST(agrees_with_a_linear_search)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (int round = 0; round < 200; round++) {
        struct range added[60];
        struct range_index index = {0};
        uint64_t base = round % 2 ? 0xffffffff80ffff00 : 0;
        size_t count = g_rand_int_range(random, 0, G_N_ELEMENTS(added));
        for (size_t i = 0; i < count; i++) {
            added[i].start = base + g_rand_int_range(random, 0, 600);
            added[i].end = added[i].start + g_rand_int_range(random, 1, i % 8 ? 10 : 200);
            range_index_add(&index, added[i].start, added[i].end, i);
        }
        range_index_sort(&index);

        for (uint64_t address = base; address < base + 820; address++) {
            uint64_t expected = 0;
            struct range gap = {.end = UINT64_MAX};
            for (size_t i = 0; i < count; i++) {
                expected |= (uint64_t)(added[i].start <= address && address < added[i].end) << i;
                gap.start = added[i].end <= address ? MAX(gap.start, added[i].end) : gap.start;
                gap.end = added[i].start > address ? MIN(gap.end, added[i].start) : gap.end;
            }
            uint64_t found = 0;
            for (const struct range *range = range_index_find(&index, address); range;
                 range = range_index_find_next(&index, range, address))
                found |= UINT64_C(1) << range->value;
            assert_int_equal(found, expected);
            if (found)
                continue;
            struct range narrowed = {.end = UINT64_MAX};
            range_index_narrow_to_gap(&index, address, &narrowed.start, &narrowed.end);
            assert_memory_equal(&narrowed, &gap, sizeof gap);
        }
        range_index_clear(&index);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_a_linear_search)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

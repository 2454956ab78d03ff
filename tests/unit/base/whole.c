#include "unit.h"

#include "base/whole.h"

#include <math.h>

static void figures_out_of_range_go_to_the_nearer_end(G_GNUC_UNUSED void **state)
{
    assert_int_equal(whole_part(2.9), 2);
    assert_int_equal(whole_part(0x1p64 - 2048), UINT64_MAX - 2047);
    assert_int_equal(whole_part(0x1p64), UINT64_MAX);
    assert_int_equal(whole_part(INFINITY), UINT64_MAX);
    assert_int_equal(whole_part(-5), 0);
    assert_int_equal(whole_part(NAN), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(figures_out_of_range_go_to_the_nearer_end)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

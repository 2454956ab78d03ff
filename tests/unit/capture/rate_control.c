#include "unit.h"

#include "capture/rate_control.h"

static bool after_window(struct rate_control *control, uint64_t samples, uint64_t exits)
{
    control->samples = samples;
    control->exits = exits;
    rate_control_update(control);
    return control->is_quick;
}

TEST(the_rate_is_quick_only_while_short_tasks_matter)
{
    struct rate_control control = {.usual_hz = 1000, .quick_hz = 4000};
    assert_false(after_window(&control, 0, 1));
    assert_false(after_window(&control, 160, 10)); /* 5 ms unsampled beside 160 ms */
    assert_true(after_window(&control, 0, 30));
    assert_true(after_window(&control, 160, 10)); /* now those are only 40 ms */
    assert_false(after_window(&control, 80, 0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_rate_is_quick_only_while_short_tasks_matter)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

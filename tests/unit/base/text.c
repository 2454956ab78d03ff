#include "unit.h"

#include "base/parse.h"
#include "base/text.h"

static void assert_shortened(const char *name, size_t width, const char *expected)
{
    g_autofree char *text = text_shorten_name(name, width);
    assert_string_equal(text, expected);
}

TEST(names_lose_their_least_telling_parts_first)
{
    const char *name = "ns::Map<Pair<int, long>>::find(List<int> const&) const";
    assert_shortened(name, 54, name);
    assert_shortened(name, 45, "ns::Map<Pair<…>>::find(List<…> const&) const");
    assert_shortened(name, 30, "ns::Map<…>::find(…) const");
    assert_shortened(name, 16, "…::find(…) const");
    assert_shortened("operator<<(Stream<char>&, Value<int>)", 20, "operator<<(…)");
    assert_shortened("Task<int>::operator()(long, long)", 25, "Task<…>::operator()(…)");
    assert_shortened("operator>><char, Traits<char> >(Stream<char>&)", 20, "operator>><…>(…)");
    assert_shortened("a_long_name_in_c", 7, "a_long…");
    assert_shortened("函数名称", 6, "函数…");
}

TEST(any_bytes_fit_any_width)
{
    static const char *const pieces[] = {"<", ">", "(", ")", "::", "operator", "x", "名", "\xff", "\033", "\xe5"};
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < 3000; round++) {
        g_autoptr(GString) name = g_string_new(NULL);
        for (int count = g_rand_int_range(random, 0, 30); count; count--)
            g_string_append(name, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        size_t width = (size_t)g_rand_int_range(random, 1, 40);
        g_autofree char *text = text_shorten_name(name->str, width);
        assert_true(g_utf8_validate(text, -1, NULL) && !strchr(text, '\033') && text_width(text) <= width);
    }
}

TEST(numbers_round_honestly)
{
    assert_string_equal(text_with_commas(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(text_with_commas(999).text, "999");
    assert_string_equal(text_duration(999600).text, "1.00 ms");
    assert_string_equal(text_duration(UINT64_C(7200000000000)).text, "7200 s");
    assert_string_equal(text_real(2210890208244753.5).text, "2.21e+15");
    assert_string_equal(text_real(-1920000.4).text, "-1,920,000");
    assert_string_equal(text_real(0.00123).text, "0.0012");
    assert_string_equal(text_real(0).text, "0.00");
    assert_string_equal(text_bytes(512).text, "512 B");
    assert_string_equal(text_bytes(999990).text, "1.0 MB");
    assert_string_equal(text_percent(0.99999).text, "99.9%");
    assert_string_equal(text_percent(0.00001).text, "<0.1%");
}

TEST(quantities)
{
    uint64_t value;
    assert_true(parse_duration("1.5s", &value, NULL) && value == 1500000000);
    assert_true(parse_duration("2m", &value, NULL) && value == UINT64_C(120000000000));
    assert_true(parse_count("10M", &value, NULL) && value == 10000000);
    static const char *const wrong[] = {"", "s", "-1", "nan", "1e30", "1x", "1,5s"};
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++)
        assert_false(parse_duration(wrong[i], &value, NULL) || parse_count(wrong[i], &value, NULL));

    number_list cpus = {0};
    assert_true(parse_cpu_list("0,2-4,3", &cpus, NULL) && cpus.count == 4);
    assert_memory_equal(cpus.items, ((uint32_t[]){0, 2, 3, 4}), 4 * sizeof *cpus.items);
    assert_false(parse_cpu_list("3-1", &cpus, NULL) || parse_cpu_list("1,", &cpus, NULL));
    vec_clear(&cpus);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(names_lose_their_least_telling_parts_first),
                                       cmocka_unit_test(any_bytes_fit_any_width),
                                       cmocka_unit_test(numbers_round_honestly), cmocka_unit_test(quantities)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "symbols/source_file.h"
#include "unit.h"

#include <glib/gstdio.h>

TEST(lines_are_counted_as_a_compiler_counts_them)
{
    g_autofree char *path = NULL;
    g_close(g_file_open_tmp("source-XXXXXX.c", &path, NULL), NULL);
    assert_true(g_file_set_contents(path, "\xef\xbb\xbfone\r\n\r\n\tx\ty \rfour\nfive", -1, NULL));
    struct source_file *file = source_file_find(&(struct source_search){0}, path);
    g_unlink(path);
    const char *const expected[] = {"one", "", "    x   y", "four", "five"};
    for (uint32_t line = 1; line <= G_N_ELEMENTS(expected); line++)
        assert_string_equal(source_file_line(file, line), expected[line - 1]);
    assert_null(source_file_line(file, 0));
    assert_null(source_file_line(file, 6));
    source_file_free(file);
}

TEST(only_regular_files_are_sources)
{
    assert_null(source_file_find(&(struct source_search){0}, "/dev/zero"));
    assert_null(source_file_find(&(struct source_search){0}, "/"));
}

TEST(paths_share_only_whole_parts)
{
    assert_int_equal(path_common_ending("/a/src/x.c", "/b/src/x.c"), 2);
    assert_int_equal(path_common_ending("/a/src/x.c", "src/x.c"), 2);
    assert_int_equal(path_common_ending("/a/mysrc/x.c", "/src/x.c"), 1);
    assert_int_equal(path_common_ending("/a/max.c", "/a/x.c"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_are_counted_as_a_compiler_counts_them),
        cmocka_unit_test(only_regular_files_are_sources),
        cmocka_unit_test(paths_share_only_whole_parts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "unit.h"

#include "capture/proc_maps.h"
#include "capture/ptrace/task_files.h"

#include <unistd.h>

static const char library_line[] = "7f0000001000-7f0000003000 r-xp 0002a000 fe:1b 4711        /my libs/a.so (deleted)";

TEST(reads_a_mapping)
{
    struct code_mapping mapping;
    assert_true(proc_maps_parse_line(library_line, false, &mapping));
    assert_int_equal(mapping.start, 0x7f0000001000);
    assert_int_equal(mapping.end, 0x7f0000003000);
    assert_int_equal(mapping.file_offset, 0x2a000);
    assert_int_equal(mapping.device_major, 0xfe);
    assert_int_equal(mapping.device_minor, 0x1b);
    assert_int_equal(mapping.inode, 4711);
    assert_string_equal(mapping.path, "/my libs/a.so (deleted)");

    assert_true(proc_maps_parse_line("1000-2000 rwxp 00000000 00:00 0 ", false, &mapping));
    assert_string_equal(mapping.path, "//anon");
    assert_true(proc_maps_parse_line("1000-2000 rwxp 00000000 00:00 0    [anon:v8]", false, &mapping));
    assert_string_equal(mapping.path, "//anon");
    assert_false(proc_maps_parse_line("1000-2000 rw-p 00000000 00:00 0    [heap]", false, &mapping));
}

TEST(refuses_a_line_that_ends_before_its_inode)
{
    for (size_t size = 0; size <= (size_t)(strstr(library_line, "4711") - library_line); size++) {
        g_autofree char *line = g_strndup(library_line, size);
        assert_false(proc_maps_parse_line(line, false, &(struct code_mapping){0}));
    }
}

static void count_own_code(const struct code_mapping *mapping, void *count)
{
    *(int *)count += (uint64_t)count_own_code >= mapping->start && (uint64_t)count_own_code < mapping->end;
}

TEST(finds_its_own_code)
{
    int count = 0;
    assert_true(proc_maps_each_code(getpid(), count_own_code, &count));
    assert_int_equal(count, 1);
    assert_false(proc_maps_each_code(-1, count_own_code, &count));
}

TEST(reads_a_state_whatever_the_name)
{
    /* Each field holds its own number. */
    g_autoptr(GString) text = g_string_new("1 (a) S (b\n) R");
    struct task_state parsed;
    for (int field = 4; field <= 52; field++) {
        assert_int_equal(task_parse_state(text->str, &parsed), field > 39);
        g_string_append_printf(text, " %d", field);
    }
    assert_string_equal(parsed.name, "a) S (b\n");
    assert_int_equal(parsed.letter, 'R');
    assert_int_equal(parsed.page_faults, 10 + 12);
    assert_int_equal(parsed.cpu, 39);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_a_mapping),
        cmocka_unit_test(refuses_a_line_that_ends_before_its_inode),
        cmocka_unit_test(finds_its_own_code),
        cmocka_unit_test(reads_a_state_whatever_the_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

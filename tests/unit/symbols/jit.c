#include "workshop.h"

#include "base/clock.h"
#include "symbols/jit.h"

#include <sys/wait.h>

enum {
    NO_SUCH_PID = 5000000 /* above the kernel's limit */
};

static struct source_frame frame_at(struct jit_symbols *symbols, uint64_t address, uint64_t time_ns)
{
    struct symbol_answer answer;
    return jit_symbols_lookup(symbols, address, time_ns, &answer) ? answer.frames[0]
                                                                  : (struct source_frame){.function = ""};
}

TEST(a_map_is_read_as_runtimes_write_it)
{
    run("mkdir tmp; printf '1000 100 old\\r\\n\\nnot a line\\n0x2000 0x10 JS:*f (a b.js:1)\\r\\n"
        "0FF0\\t20\\tnew' > tmp/perf-%d.map",
        NO_SUCH_PID);
    struct jit_symbols *symbols =
        jit_symbols_load(&(struct jit_source){.pid = NO_SUCH_PID}, &(struct symbol_search){.symfs = "."});
    assert_string_equal(frame_at(symbols, 0x100f, 0).function, "new");
    assert_string_equal(frame_at(symbols, 0x1010, 0).function, "old");
    assert_string_equal(frame_at(symbols, 0x200f, 0).function, "JS:*f (a b.js:1)");
    assert_string_equal(frame_at(symbols, 0x2010, 0).function, "");
    jit_symbols_free(symbols);
}

static void add_record(GByteArray *dump, uint32_t type, uint64_t time_ns, const uint64_t *words, size_t count,
                       const char *text)
{
    size_t text_size = text ? strlen(text) + 1 : 0;
    uint64_t header[] = {type | (16 + 8 * count + text_size) << 32, time_ns};
    g_byte_array_append(dump, (const uint8_t *)header, sizeof header);
    g_byte_array_append(dump, (const uint8_t *)words, 8 * count);
    if (text)
        g_byte_array_append(dump, (const uint8_t *)text, text_size);
}

static GByteArray *example_dump(void)
{
    uint64_t header[] = {0x4A695444 | UINT64_C(1) << 32, 40, 0, 0, 0};
    GByteArray *dump = g_byte_array_append(g_byte_array_new(), (const uint8_t *)header, sizeof header);
    add_record(dump, 2, 100, (uint64_t[]){0x1000, 1, 0x1000, 42}, 4, "a.js");
    add_record(dump, 0, 100, (uint64_t[]){0, 0x1000, 0x1000, 0x20, 7}, 5, "first");
    add_record(dump, 4, 150, (uint64_t[]){0, 0, 0}, 3, NULL);
    add_record(dump, 1, 200, (uint64_t[]){0, 0x5000, 0x1000, 0x5000, 0x20, 7}, 6, NULL);
    add_record(dump, 0, 300, (uint64_t[]){0, 0x1000, 0x1000, 0x20, 8}, 5, "second");
    return dump;
}

static struct jit_symbols *load_dump(const GByteArray *dump, size_t size)
{
    unlink("jit.dump");
    assert_true(g_file_set_contents_full("jit.dump", (const char *)dump->data, (gssize)size, 0, 0600, NULL));
    return jit_symbols_load(&(struct jit_source){.pid = NO_SUCH_PID + 1, .jitdump_path = "jit.dump"},
                            &(struct symbol_search){.symfs = "."});
}

TEST(a_dump_follows_reuse_and_moves)
{
    g_autoptr(GByteArray) dump = example_dump();
    struct jit_symbols *symbols = load_dump(dump, dump->len);
    assert_string_equal(frame_at(symbols, 0x1008, 299).function, "first");
    assert_string_equal(frame_at(symbols, 0x1008, 300).function, "second");
    assert_null(frame_at(symbols, 0x1008, 300).file);
    struct source_frame moved = frame_at(symbols, 0x5008, 250);
    assert_string_equal(moved.function, "first");
    assert_string_equal(moved.file, "a.js");
    assert_int_equal(moved.line, 42);
    jit_symbols_free(symbols);
}

TEST(the_lines_of_v8_are_shifted_back_and_its_garbled_ones_dropped)
{
    uint64_t header[] = {0x4A695444 | UINT64_C(1) << 32, 40, 0xdeadbeef, 0, 0};
    g_autoptr(GByteArray) dump = g_byte_array_append(g_byte_array_new(), (const uint8_t *)header, sizeof header);
    uint64_t name = GUINT64_FROM_BE(0x6162632e6d6a7300); /* "abc.mjs" */
    add_record(dump, 2, 1, (uint64_t[]){0x1000, 2, 0x1040, 5, name, 0x1050, 6, name}, 8, NULL);
    add_record(dump, 0, 1, (uint64_t[]){0, 0x1000, 0x1000, 0x20, 1}, 5, "sound");
    add_record(dump, 2, 1, (uint64_t[]){0x2000, 2, 0x2040, 5, 0x068c471a00042692, 0x2050, 6, name}, 8, NULL);
    add_record(dump, 0, 1, (uint64_t[]){0, 0x2000, 0x2000, 0x20, 2}, 5, "garbled");
    struct jit_symbols *symbols = load_dump(dump, dump->len);
    assert_int_equal(frame_at(symbols, 0x100f, 0).line, 5);
    assert_int_equal(frame_at(symbols, 0x1010, 0).line, 6);
    assert_string_equal(frame_at(symbols, 0x1010, 0).file, "abc.mjs");
    assert_string_equal(frame_at(symbols, 0x2000, 0).function, "garbled");
    assert_int_equal(frame_at(symbols, 0x2000, 0).line, 0);
    jit_symbols_free(symbols);
}

TEST(a_cut_dump_gives_its_whole_records)
{
    g_autoptr(GByteArray) dump = example_dump();
    size_t first_load_end = 40 + (48 + sizeof "a.js") + (56 + sizeof "first");
    for (size_t size = 0; size < dump->len; size++) {
        struct jit_symbols *symbols = load_dump(dump, size);
        assert_string_equal(frame_at(symbols, 0x1008, 0).function, size < first_load_end ? "" : "first");
        jit_symbols_free(symbols);
    }
}

static bool is_used(uint64_t started_real_ns, struct symbol_search search)
{
    struct jit_symbols *symbols =
        jit_symbols_load(&(struct jit_source){NO_SUCH_PID + 1, "jit.dump", started_real_ns, false}, &search);
    bool used = symbols != NULL;
    jit_symbols_free(symbols);
    return used;
}

TEST(the_file_of_another_process_or_machine_is_not_used)
{
    run("rm -f jit.dump; touch jit.dump");
    uint64_t now = clock_read_ns(CLOCK_REALTIME);
    uint64_t minute = 60 * NS_PER_SECOND;
    assert_true(is_used(now - minute, (struct symbol_search){.same_machine = true, .recorded_real_ns = now}));
    assert_false(is_used(now - minute, (struct symbol_search){.recorded_real_ns = now}));
    assert_false(is_used(now + minute, (struct symbol_search){.same_machine = true, .recorded_real_ns = now + minute}));
    assert_false(is_used(0, (struct symbol_search){.same_machine = true, .recorded_real_ns = now - minute}));
}

static bool is_framed(const char *tool_options, const char *first, const char *second)
{
    g_autofree char *variable = g_strconcat("JAVA_TOOL_OPTIONS=", tool_options, NULL);
    const char *command[] = {"/bin/sh", "-c", "echo; read -r _", first, second, NULL};
    GPid pid;
    int in;
    int out;
    assert_true(g_spawn_async_with_pipes(NULL, (char **)command, (char *[]){variable, NULL}, G_SPAWN_DO_NOT_REAP_CHILD,
                                         NULL, NULL, &pid, &in, &out, NULL, NULL));
    assert_int_equal(read(out, &(char){0}, 1), 1);
    bool answer = jit_keeps_frame_pointers(pid);
    close(in);
    close(out);
    waitpid(pid, NULL, 0);
    return answer;
}

TEST(the_last_option_says_whether_a_jvm_keeps_frame_pointers)
{
    assert_true(is_framed("", "-XX:+PreserveFramePointer", "Main"));
    assert_true(is_framed("", "-XX:-PreserveFramePointer", "-J-XX:+PreserveFramePointer"));
    assert_true(is_framed("-Xmx1g -XX:+PreserveFramePointer", "-jar", "app.jar"));
    assert_false(is_framed("-XX:+PreserveFramePointer", "-XX:-PreserveFramePointer", "Main"));
    assert_false(is_framed("", "-Dchild=-XX:+PreserveFramePointer", "Main"));
    assert_false(jit_keeps_frame_pointers(NO_SUCH_PID));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_is_read_as_runtimes_write_it),
        cmocka_unit_test(a_dump_follows_reuse_and_moves),
        cmocka_unit_test(the_lines_of_v8_are_shifted_back_and_its_garbled_ones_dropped),
        cmocka_unit_test(a_cut_dump_gives_its_whole_records),
        cmocka_unit_test(the_file_of_another_process_or_machine_is_not_used),
        cmocka_unit_test(the_last_option_says_whether_a_jvm_keeps_frame_pointers),
    };
    return cmocka_run_group_tests(tests, enter_workshop, leave_workshop);
}

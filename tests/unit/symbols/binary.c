#include "subject.h"

#include "base/clock.h"
#include "base/error.h"
#include "symbols/store.h"

#include <sys/stat.h>

static struct binary_identity build(const char *path, const char *flags)
{
    run("gcc -g -O2 %s " LAYERS " -o %s", flags, path);
    g_autoptr(elf_image) image = elf_image_open(path, NULL);
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return (struct binary_identity){.path = path, .build_id = *elf_image_build_id(image), .inode = status.st_ino};
}

static void keep(const char *path)
{
    g_autoptr(elf_image) image = elf_image_open(path, NULL);
    assert_true(store_keep(elf_image_bytes(image), elf_image_build_id(image), NULL));
}

enum {
    FOUND = -1
};

/* FOUND or an error code. */
static int outcome(struct symbol_search search, const struct binary_identity *identity)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(elf_image) image = binary_find(&search, identity, &error);
    assert_true(!image != !error);
    return error ? error->code : FOUND;
}

static struct symbol_search recorded_here(void)
{
    return (struct symbol_search){.same_machine = true, .recorded_real_ns = clock_read_ns(CLOCK_REALTIME)};
}

TEST(a_rebuilt_file_is_refused_and_a_kept_one_found)
{
    struct binary_identity first = build("program", "-Douter=first");
    run("mkdir root; cp program root; cp program saved");
    build("program", "-Douter=second");
    assert_int_equal(outcome(recorded_here(), &first), ERROR_MISMATCH);
    assert_int_equal(outcome((struct symbol_search){.symfs = "root"}, &first), FOUND);
    run("rm program");
    assert_int_equal(outcome(recorded_here(), &first), ERROR_NOT_FOUND);
    run("objcopy --only-keep-debug saved program");
    assert_int_equal(outcome(recorded_here(), &first), ERROR_FAILED);

    g_autofree char *perf_path = perf_store_path(&first.build_id, "elf");
    run("install -D saved %s", perf_path);
    assert_int_equal(outcome(recorded_here(), &first), FOUND);
    run("rm -r .debug");
    keep("saved");
    assert_int_equal(outcome(recorded_here(), &first), FOUND);
}

TEST(without_an_id_a_file_must_be_provably_unchanged)
{
    struct binary_identity identity = build("plain", "-Wl,--build-id=none");
    struct symbol_search search = recorded_here();
    assert_int_equal(outcome(search, &identity), FOUND);
    assert_int_equal(outcome((struct symbol_search){.recorded_real_ns = search.recorded_real_ns}, &identity),
                     ERROR_NOT_FOUND);
    assert_int_equal(outcome(search, &(struct binary_identity){.path = "plain"}), ERROR_NOT_FOUND);
    run("sleep 0.03; touch -d 2001-01-01 plain");
    assert_int_equal(outcome(search, &identity), ERROR_MISMATCH);
    identity.inode++;
    assert_int_equal(outcome(recorded_here(), &identity), ERROR_MISMATCH);
}

TEST(the_vdso_is_ours_only_by_id_or_boot)
{
    struct binary_identity identity = {.path = "[vdso]"};
    assert_int_equal(outcome(recorded_here(), &identity), FOUND);
    assert_int_equal(outcome((struct symbol_search){.same_machine = true, .recorded_real_ns = 1}, &identity),
                     ERROR_NOT_FOUND);
    identity.build_id = binary_vdso_build_id();
    assert_int_equal(outcome((struct symbol_search){0}, &identity), FOUND);
    identity.build_id.bytes[0]++;
    assert_int_equal(outcome(recorded_here(), &identity), ERROR_MISMATCH);
}

TEST(a_live_process_leads_to_its_deleted_program)
{
    g_autoptr(elf_image) self = elf_image_open("/proc/self/exe", NULL);
    struct binary_identity identity = {.path = "/gone (deleted)", .build_id = *elf_image_build_id(self)};
    g_autoptr(elf_image) found = binary_find_live(&identity, getpid(), 0, 0, NULL);
    assert_non_null(found);
    identity.build_id.bytes[0]++;
    assert_null(binary_find_live(&identity, getpid(), 0, 0, NULL));
}

TEST(a_stripped_copy_does_not_hide_the_whole_one)
{
    build("whole", "-Dmiddle=kept");
    run("strip whole -o stripped");
    keep("stripped");
    keep("whole");
    keep("stripped");
    uint64_t start = address_of("whole", "outer");
    run("rm whole");
    AUTO_SUBJECT subject = open_subject("stripped", NULL);
    assert_string_equal(holder_at(&subject, start).function, "outer");
}

TEST(a_copy_with_another_id_is_not_kept)
{
    struct build_id id = build("program", "-Douter=third").build_id;
    g_autoptr(elf_image) image = elf_image_open("program", NULL);
    id.bytes[0]++;
    assert_false(store_keep(elf_image_bytes(image), &id, NULL));
    g_autofree char *left = shell("ls hotlens/store | grep %s || true", build_id_text(&id).hex);
    assert_string_equal(left, "");
}

static bool is_stored(uint8_t id)
{
    g_autoptr(GBytes) bytes = store_get(&(struct build_id){1, {id}}, "test");
    return bytes != NULL;
}

TEST(the_store_is_private_and_drops_what_was_used_longest_ago)
{
    enum {
        SIZE = 400 * 1024
    };
    run("rm -rf hotlens");
    g_setenv("HOTLENS_STORE_MB", "1", TRUE);
    g_autoptr(GBytes) contents = g_bytes_new_take(g_malloc0(SIZE), SIZE);
    assert_true(store_put(&(struct build_id){1, {1}}, "test", contents, NULL));
    assert_true(store_put(&(struct build_id){1, {2}}, "test", contents, NULL));
    run("touch -d 2001-01-01 hotlens/store/01*; touch -d 2002-01-01 hotlens/store/02*");
    assert_true(is_stored(1));
    assert_true(store_put(&(struct build_id){1, {3}}, "test", contents, NULL));
    g_unsetenv("HOTLENS_STORE_MB");
    assert_true(is_stored(1) && !is_stored(2) && is_stored(3));

    g_autofree char *modes = shell("stat -c %%a hotlens/store hotlens/store/*");
    assert_string_equal(modes, "700\n600\n600\n");
    run("chmod a+w hotlens/store");
    assert_false(is_stored(1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rebuilt_file_is_refused_and_a_kept_one_found),
        cmocka_unit_test(without_an_id_a_file_must_be_provably_unchanged),
        cmocka_unit_test(the_vdso_is_ours_only_by_id_or_boot),
        cmocka_unit_test(a_live_process_leads_to_its_deleted_program),
        cmocka_unit_test(a_stripped_copy_does_not_hide_the_whole_one),
        cmocka_unit_test(a_copy_with_another_id_is_not_kept),
        cmocka_unit_test(the_store_is_private_and_drops_what_was_used_longest_ago),
    };
    return cmocka_run_group_tests(tests, enter_workshop, leave_workshop);
}

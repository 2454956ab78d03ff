#include "workshop.h"

#include "base/clock.h"
#include "base/error.h"
#include "symbols/kernel.h"

static const char listing[] = "0000000000001000 A per_cpu_counter\n"
                              "ffffffff81000000 T _stext\n"
                              "ffffffff81000000 T startup\n"
                              "ffffffff81000000 T _text\n"
                              "ffffffff81000100 T __sched_text_start\r\n"
                              "ffffffff81000100 t __schedule\r\n"
                              "ffffffff81000200 T _etext\n"
                              "ffffffff82000000 D jiffies\n"
                              "ffffffffc0100040 t ext4_write\t[ext4]\n"
                              "ffffffffc0100000 t ext4_read\t[ext4]\n"
                              "ffffffffc0300000 t bpf_prog_1\t[bpf]";

/* "" if the address has no name. */
static void assert_name(const struct kernel_identity *identity, const struct symbol_search *search, uint64_t address,
                        const char *name)
{
    struct symbolizer *symbolizer = symbolizer_for_kernel(identity, search, DETAIL_SOURCE, NULL);
    assert_non_null(symbolizer);
    struct symbol_answer answer;
    bool found = symbolizer_lookup(symbolizer, address, &answer);
    assert_string_equal(found ? answer.frames[answer.frame_count - 1].function : "", name);
    assert_true(!found || address - answer.function_start < 0x100);
    symbolizer_free(symbolizer);
}

static struct symbol_search given_listing(void)
{
    assert_true(g_file_set_contents("kallsyms", listing, -1, NULL));
    return (struct symbol_search){.kallsyms = "kallsyms"};
}

TEST(a_listing_names_the_core_its_modules_and_bpf)
{
    struct symbol_search search = given_listing();
    struct kernel_identity identity = {.anchor_symbol = "_text", .anchor_address = 0xffffffff81000000};
    assert_name(&identity, &search, 0xffffffff810000ff, "startup");
    assert_name(&identity, &search, 0xffffffff81000100, "__schedule");
    assert_name(&identity, &search, 0xffffffff81000200, "");
    assert_name(&identity, &search, 0xffffffffc010003f, "ext4_read");
    assert_name(&identity, &search, 0xffffffffc0100050, "ext4_write");
    assert_name(&identity, &search, 0xffffffffc0200000, "");
    assert_name(&identity, &search, 0xffffffffc0300010, "bpf_prog_1");

    identity.generated = &(struct kernel_module){"bpf_prog_2", 0xffffffffc0300000, 0x10};
    identity.generated_count = 1;
    assert_name(&identity, &search, 0xffffffffc030000f, "bpf_prog_2");
    assert_name(&identity, &search, 0xffffffffc0300010, "");
}

TEST(another_boot_is_relocated_and_loses_its_modules)
{
    struct symbol_search search = given_listing();
    struct kernel_identity identity = {.anchor_symbol = "_stext", .anchor_address = 0xffffffff9a000000};
    assert_name(&identity, &search, 0xffffffff9a000110, "__schedule");
    assert_name(&identity, &search, 0xffffffffc0100000, "");
    assert_name(&identity, &search, 0xffffffffc0100000 + 0x19000000, "");
}

TEST(hidden_addresses_are_an_error)
{
    run("echo '0000000000000000 T _text' > hidden");
    g_autoptr(GError) error = NULL;
    assert_null(symbolizer_for_kernel(&(struct kernel_identity){0}, &(struct symbol_search){.kallsyms = "hidden"},
                                      DETAIL_SOURCE, &error));
    assert_int_equal(error->code, ERROR_DENIED);
}

TEST(vmlinux_is_checked_and_relocated)
{
    run("gcc -g -O2 " LAYERS " -o vmlinux");
    struct symbol_search search = {.vmlinux = "vmlinux"};
    uint64_t slide = 0xffffffff80000000;
    struct kernel_identity identity = {.anchor_symbol = "main",
                                       .anchor_address = address_of("vmlinux", "main") + slide};
    assert_name(&identity, &search, address_of("vmlinux", "outer") + slide, "outer");
    identity.build_id = (struct build_id){1, {1}};
    assert_null(symbolizer_for_kernel(&identity, &search, DETAIL_SOURCE, NULL));
}

TEST(a_foreign_kernel_never_gets_our_names)
{
    struct symbol_search search = {.same_machine = true, .recorded_real_ns = clock_read_ns(CLOCK_REALTIME)};
    struct kernel_identity identity = kernel_running();
    identity.build_id.bytes[0]++;
    identity.release = "0.1";
    assert_null(symbolizer_for_kernel(&identity, &search, DETAIL_SOURCE, NULL));
    identity = kernel_running();
    identity.build_id = (struct build_id){0};
    search.same_machine = false;
    assert_null(symbolizer_for_kernel(&identity, &search, DETAIL_SOURCE, NULL));
}

TEST(the_running_kernel_is_named_fresh_stored_and_after_damage)
{
    struct kernel_identity identity = kernel_running();
    if (!identity.anchor_address)
        skip(); /* addresses are hidden from this user */
    struct symbol_search search = {.same_machine = true, .recorded_real_ns = clock_read_ns(CLOCK_REALTIME)};
    g_autofree char *line = shell("grep ' vfs_read$' /proc/kallsyms");
    uint64_t address = g_ascii_strtoull(line, NULL, 16) + 8;
    assert_name(&identity, &search, address, "vfs_read");
    assert_name(&identity, &search, address, "vfs_read");
    run("truncate -s 100000 hotlens/store/*.kallsyms");
    identity.anchor_address += 0x200000;
    assert_name(&identity, &search, address + 0x200000, "vfs_read");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_listing_names_the_core_its_modules_and_bpf),
        cmocka_unit_test(another_boot_is_relocated_and_loses_its_modules),
        cmocka_unit_test(hidden_addresses_are_an_error),
        cmocka_unit_test(vmlinux_is_checked_and_relocated),
        cmocka_unit_test(a_foreign_kernel_never_gets_our_names),
        cmocka_unit_test(the_running_kernel_is_named_fresh_stored_and_after_damage),
    };
    return cmocka_run_group_tests(tests, enter_workshop, leave_workshop);
}

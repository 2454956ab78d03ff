#include "subject.h"

#include <inttypes.h>

/* "function file:line" for each frame at each address of .text that has a line, as llvm-symbolizer spells them. */
static char *describe_text(const struct subject *subject, GString *addresses)
{
    GString *text = g_string_new(NULL);
    GElf_Shdr section = text_of(subject);
    for (uint64_t address = section.sh_addr; address < section.sh_addr + MIN(section.sh_size, 1500); address++) {
        struct symbol_answer answer = ask(subject, address);
        if (!answer.frames[0].line || !answer.frames[answer.frame_count - 1].function)
            continue;
        g_string_append_printf(addresses, "0x%" PRIx64 "\n", address);
        for (size_t i = 0; i < answer.frame_count; i++)
            g_string_append_printf(text, "%.*s\n%s:%u\n", (int)strcspn(answer.frames[i].function, "."),
                                   answer.frames[i].function, answer.frames[i].file, answer.frames[i].line);
    }
    return g_string_free(text, FALSE);
}

static void assert_agrees_with_llvm(const char *original, const char *recipe)
{
    AUTO_SUBJECT subject = open_subject("program", "root");
    g_autoptr(GString) addresses = g_string_new(NULL);
    g_autofree char *ours = describe_text(&subject, addresses);
    assert_true(g_file_set_contents("addresses", addresses->str, -1, NULL));
    g_autofree char *theirs = shell("llvm-symbolizer -e %s < addresses | "
                                    "sed -E '/^$/d; s/(:[0-9]+):[0-9]+$/\\1/; s/^(\\w+)\\..*/\\1/'",
                                    original);
    if (!strstr(theirs, "innermost\n") || strcmp(ours, theirs) != 0)
        fail_msg("after `%s`:\n%.400s\nbut LLVM has:\n%.400s", recipe, ours, theirs);
}

TEST(frames_agree_with_llvm_for_every_toolchain)
{
    static const char *const compilers[] = {
        "gcc -gdwarf-5",
        "gcc -gdwarf-4 -fuse-ld=gold",
        "gcc -gdwarf-2",
        "gcc -g -gdwarf64",
        "gcc -g -flto",
        "gcc -g -gsplit-dwarf",
        "gcc -gdwarf-4 -gsplit-dwarf",
        "gcc -g -fuse-ld=mold",
        "clang -gdwarf-5 -fuse-ld=lld",
        "clang -gdwarf-4 -ffunction-sections",
        "clang -g -gsplit-dwarf",
        "clang -g -flto -fuse-ld=lld",
        "clang -gline-tables-only",
        "aarch64-linux-gnu-gcc -g",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(compilers); i++) {
        run("%s -O2 " LAYERS " -o program", compilers[i]);
        assert_agrees_with_llvm("program", compilers[i]);
    }
}

TEST(debug_information_is_found_wherever_it_was_put)
{
    static const char *const recipes[] = {
        "objcopy --compress-debug-sections=zlib program",
        "objcopy --compress-debug-sections=zlib-gnu program",
        "objcopy --compress-debug-sections=zstd program",
        "objcopy --only-keep-debug program a.dbg; objcopy -S --add-gnu-debuglink=a.dbg program",
        "mkdir .debug; objcopy -R .note.gnu.build-id program; objcopy --only-keep-debug program .debug/b.dbg "
        "2>warnings; "
        "objcopy -S --add-gnu-debuglink=.debug/b.dbg program",
        "cp program copy; dwz -m shared.dbg program copy; objcopy --compress-debug-sections shared.dbg",
        "path=root/usr/lib/debug/.build-id/$(readelf -n program | sed -n 's|.*Build ID: \\(..\\)|\\1/|p').debug; "
        "mkdir -p $(dirname $path); objcopy --only-keep-debug program $path; strip program",
    };
    run("gcc -g -O2 " LAYERS " -o original");
    for (size_t i = 0; i < G_N_ELEMENTS(recipes); i++) {
        run("cp original program; %s", recipes[i]);
        assert_agrees_with_llvm("original", recipes[i]);
    }
}

TEST(the_debug_file_of_another_build_is_ignored)
{
    static const char *const ids[] = {"sha1", "none"};
    for (size_t i = 0; i < G_N_ELEMENTS(ids); i++) {
        run("gcc -g -O1 -Wl,--build-id=%s " LAYERS " -o original; objcopy --only-keep-debug original c.dbg; "
            "objcopy -S --add-gnu-debuglink=c.dbg original program; gcc -g -O1 -Douter=other " LAYERS " -o c.dbg",
            ids[i]);
        AUTO_SUBJECT subject = open_subject("program", NULL);
        assert_null(holder_at(&subject, address_of("original", "outer")).function);
    }
}

TEST(dropped_functions_do_not_lend_their_lines)
{
    /* The rows of never_called(), past line 15, overlap call_twin() in the same unit. */
    run("gcc -g -O2 -ffunction-sections -Wl,--gc-sections " LAYERS " -o program");
    AUTO_SUBJECT subject = open_subject("program", NULL);
    uint64_t start = address_of("program", "call_twin");
    for (uint64_t address = start; address < start + 16; address++)
        assert_in_range(holder_at(&subject, address).line, 11, 15);
    assert_string_equal(holder_at(&subject, address_of("program", "main")).function_file, NAMES "/layers.c");
}

TEST(frames_from_a_package_agree_with_llvm)
{
    static const char *const recipes[] = {
        "CC='gcc -gdwarf-4 -fno-reorder-functions' DWP=dwp",
        "CC='clang -gdwarf-5' DWP=llvm-dwp",
        "CC='clang -gdwarf-5 -ffunction-sections' DWP=llvm-dwp",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(recipes); i++) {
        run("%s; $CC -gsplit-dwarf -O2 " LAYERS " -o program; $DWP -o program.dwp -e program; rm *.dwo", recipes[i]);
        assert_agrees_with_llvm("program", recipes[i]);
    }
}

TEST(lost_split_dwarf_still_gives_functions_and_lines)
{
    run("gcc -gdwarf-4 -gsplit-dwarf -O2 " LAYERS " -o packaged; rm packaged*.dwo");
    AUTO_SUBJECT subject = open_subject("packaged", NULL);
    struct source_frame frame = holder_at(&subject, address_of("packaged", "call_twin"));
    assert_string_equal(frame.function, "call_twin");
    assert_string_equal(frame.file, NAMES "/twin.c");
}

/* The set of "function in file", over all frames that are inlined, or all that are not. */
static GHashTable *functions_of(const char *program, bool inlined)
{
    GHashTable *set = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    AUTO_SUBJECT subject = open_subject(program, NULL);
    GElf_Shdr text = text_of(&subject);
    for (uint64_t address = text.sh_addr; address < text.sh_addr + text.sh_size; address++) {
        struct symbol_answer answer = ask(&subject, address);
        for (size_t i = 0; i < answer.frame_count; i++)
            if (answer.frames[i].function && inlined == (i + 1 < answer.frame_count))
                g_hash_table_add(set,
                                 g_strconcat(answer.frames[i].function, " in ", answer.frames[i].function_file, NULL));
    }
    return set;
}

TEST(inlined_and_out_of_line_copies_are_one_function)
{
    static const char *const cases[][2] = {{"gcc", "middle in " NAMES "/layers.c"},
                                           {"clang", "middle in " NAMES "/layers.c"},
                                           {"g++", "_ZL6middlem in " NAMES "/layers.c"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        run("%s -g -O2 " LAYERS " -o program", cases[i][0]);
        for (int inlined = 0; inlined < 2; inlined++) {
            g_autoptr(GHashTable) functions = functions_of("program", inlined);
            assert_true(g_hash_table_contains(functions, cases[i][1]));
        }
    }
}

TEST(private_cxx_functions_stay_apart)
{
    static const char *const expected[] = {
        "shapes::(anonymous namespace)::circle::grow(char const*) const in " NAMES "/private.cpp",
        "shapes::scale(int) in " NAMES "/private.cpp",
        "shapes::scale(double const&) in " NAMES "/private.cpp",
        "main::{unnamed at 31:19}::operator()(int) const in " NAMES "/private.cpp",
        "main::{unnamed at 32:20}::operator()(int) const in " NAMES "/private.cpp",
    };
    run("g++ -g -O2 " NAMES "/private.cpp -o program");
    g_autoptr(GHashTable) functions = functions_of("program", true);
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++)
        if (!g_hash_table_contains(functions, expected[i]))
            fail_msg("no %s", expected[i]);
}

static size_t count_frames(GBytes *bytes, GElf_Shdr text)
{
    g_autoptr(elf_image) image = elf_image_from_bytes(bytes, "damaged", NULL);
    if (!image)
        return 0;
    struct symbolizer *symbolizer = symbolizer_for_elf_vaddrs(image, &(struct symbol_search){0}, DETAIL_SOURCE);
    size_t count = 0;
    for (uint64_t address = text.sh_addr - 96; address < text.sh_addr + MIN(text.sh_size, 700); address += 5) {
        struct symbol_answer answer;
        if (!symbolizer_lookup(symbolizer, address, &answer))
            continue;
        assert_true(answer.frame_count > 0);
        for (size_t i = 0; i < answer.frame_count; i++)
            count += answer.frames[i].function && strlen(answer.frames[i].function) > 0;
    }
    symbolizer_free(symbolizer);
    return count;
}

TEST(damaged_files_do_no_harm)
{
    static const char *const builds[] = {"g++ -g " NAMES "/private.cpp", "clang -g -fuse-ld=lld " LAYERS,
                                         "gcc -gdwarf-4 -gz " LAYERS, "gcc -s " LAYERS};
    const char *setting = g_getenv("HOTLENS_TEST_ROUNDS");
    int rounds = setting ? (int)g_ascii_strtoll(setting, NULL, 10) : 500;
    g_autoptr(GRand) random = g_rand_new_with_seed(11);
    for (size_t i = 0; i < G_N_ELEMENTS(builds); i++) {
        run("%s -O2 -ffunction-sections -Wl,--gc-sections,-z,noseparate-code -o program", builds[i]);
        AUTO_SUBJECT whole = open_subject("program", NULL);
        size_t size;
        const uint8_t *original = g_bytes_get_data(elf_image_bytes(whole.image), &size);
        size_t named = 0;
        for (int round = 0; round < rounds; round++) {
            size_t kept = round % 20 ? size : (size_t)g_rand_int_range(random, 1, (int)size);
            uint8_t *copy = g_memdup2(original, kept);
            for (int left = g_rand_int_range(random, 1, 24); left; left--)
                copy[g_rand_int_range(random, 0, (int)kept)] = (uint8_t)g_rand_int(random);
            g_autoptr(GBytes) bytes = g_bytes_new_take(copy, kept);
            named += count_frames(bytes, text_of(&whole));
        }
        assert_true(named > 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_agree_with_llvm_for_every_toolchain),
        cmocka_unit_test(debug_information_is_found_wherever_it_was_put),
        cmocka_unit_test(the_debug_file_of_another_build_is_ignored),
        cmocka_unit_test(dropped_functions_do_not_lend_their_lines),
        cmocka_unit_test(frames_from_a_package_agree_with_llvm),
        cmocka_unit_test(lost_split_dwarf_still_gives_functions_and_lines),
        cmocka_unit_test(inlined_and_out_of_line_copies_are_one_function),
        cmocka_unit_test(private_cxx_functions_stay_apart),
        cmocka_unit_test(damaged_files_do_no_harm),
    };
    return cmocka_run_group_tests(tests, enter_workshop, leave_workshop);
}

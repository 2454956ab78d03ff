#include "subject.h"

TEST(assembly_keeps_to_its_bounds)
{
    run("gcc -shared -nostdlib " NAMES "/bare.S -o bare.so");
    AUTO_SUBJECT subject = open_subject("bare.so", NULL);
    uint64_t start = address_of("bare.so", "sized");
    assert_string_equal(holder_at(&subject, start + 15).function, "sized");
    assert_null(holder_at(&subject, start + 16).function);
    assert_int_equal(ask(&subject, start + 31).function_start, start + 16);
    assert_string_equal(holder_at(&subject, start + 63).function, "unsized");
    assert_null(holder_at(&subject, start + 64).function);
    assert_int_equal(ask(&subject, start + 79).function_start, start + 64);
    assert_false(symbolizer_lookup(subject.symbolizer, start + 80, &(struct symbol_answer){0}));
}

TEST(stripped_functions_keep_their_bounds)
{
    static const char *const compilers[] = {"gcc", "gcc -static", "gcc -fuse-ld=lld", "aarch64-linux-gnu-gcc"};
    for (size_t i = 0; i < G_N_ELEMENTS(compilers); i++) {
        run("%s -O2 " LAYERS " -o whole; $(%s -print-prog-name=strip) whole -o stripped", compilers[i], compilers[i]);
        AUTO_SUBJECT subject = open_subject("stripped", NULL);
        g_autofree char *lines = shell("nm -S whole | grep -E ' (main|outer|namesake|call_twin)$'");
        for (char *rest = lines; *rest;) {
            char *field = strsep(&rest, "\n");
            uint64_t start = g_ascii_strtoull(field, &field, 16);
            struct symbol_answer answer = ask(&subject, start + g_ascii_strtoull(field, NULL, 16) - 1);
            assert_int_equal(answer.function_start, start);
            assert_null(answer.frames[0].function);
        }
    }
}

TEST(file_offsets_work_with_every_linker)
{
    static const char *const flags[] = {"-no-pie", "-fuse-ld=gold", "-fuse-ld=lld", "-fuse-ld=mold"};
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++) {
        g_autofree char *line = shell("gcc -O2 %s " LAYERS " -o program; objdump -dF program | "
                                      "sed -n 's/.*<call_twin> (File Offset: \\(.*\\)):/\\1/p'",
                                      flags[i]);
        uint64_t offset = g_ascii_strtoull(line, NULL, 16);
        AUTO_SUBJECT subject = {.image = elf_image_open("program", NULL)};
        subject.symbolizer =
            symbolizer_for_elf(subject.image, NULL, &(struct symbol_search){0}, DETAIL_FUNCTIONS, false);
        assert_string_equal(holder_at(&subject, offset + 1).function, "call_twin");
        assert_int_equal(ask(&subject, offset + 1).function_start, offset);
    }
}

TEST(stubs_are_named_after_their_targets)
{
    static const char *const compilers[] = {
        "gcc",
        "gcc -static",
        "gcc -fuse-ld=gold",
        "gcc -fuse-ld=lld",
        "gcc -fuse-ld=mold",
#ifdef __x86_64__
        "gcc -fcf-protection -Wl,-z,ibtplt",
#endif
        "aarch64-linux-gnu-gcc",
        "aarch64-linux-gnu-gcc -static",
        "aarch64-linux-gnu-gcc -no-pie -Wl,-z,force-bti,-z,pac-plt 2>warnings",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(compilers); i++) {
        /* The only call in the first namesake() is to strlen(). */
        g_autofree char *target = shell("%s -O2 " LAYERS " -o program; llvm-objdump -d --disassemble-symbols=namesake "
                                        "program | grep -oP '\\t(callq?|bl)\\t\\K0x\\w+'",
                                        compilers[i]);
        uint64_t stub = g_ascii_strtoull(target, NULL, 16);
        AUTO_SUBJECT subject = open_subject("program", NULL);
        assert_string_equal(holder_at(&subject, stub).function, "strlen@plt");
        assert_int_equal(ask(&subject, stub + 4).function_start, stub);
    }
}

TEST(libc_has_its_public_names)
{
    static const char *const names[] = {"malloc", "free", "write", "puts", "fopen", "pthread_mutex_lock"};
    g_autofree char *path = g_strchomp(shell("gcc -print-file-name=libc.so.6"));
    g_autofree char *nm_arguments = g_strconcat("-D ", path, NULL);
    AUTO_SUBJECT subject = open_subject(path, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *pattern = g_strconcat(names[i], "@@.*", NULL);
        assert_string_equal(holder_at(&subject, address_of(nm_arguments, pattern)).function, names[i]);
    }
}

TEST(static_functions_have_their_files)
{
    g_autofree char *lines = shell("gcc -O2 " LAYERS " -o program; nm -p program | grep ' namesake$'");
    AUTO_SUBJECT subject = open_subject("program", NULL);
    assert_string_equal(holder_at(&subject, g_ascii_strtoull(lines, NULL, 16)).function_file, "layers.c");
    assert_string_equal(holder_at(&subject, g_ascii_strtoull(strchr(lines, '\n'), NULL, 16)).function_file, "twin.c");
}

TEST(mini_debug_info_names_static_functions)
{
    run("gcc -O2 " LAYERS " -o whole; objcopy --only-keep-debug whole mini; xz mini; "
        "objcopy -S --add-section .gnu_debugdata=mini.xz whole program");
    AUTO_SUBJECT subject = open_subject("program", NULL);
    assert_string_equal(holder_at(&subject, address_of("whole", "outer")).function, "outer");
}

TEST(thumb_functions_start_at_even_addresses)
{
    run("clang --target=armv7-linux-gnueabihf -mthumb -g -gz -O2 -shared -fPIC -nostdlib -fuse-ld=lld " NAMES
        "/twin.c -o arm.so");
    AUTO_SUBJECT subject = open_subject("arm.so", NULL);
    uint64_t start = address_of("arm.so", "call_twin") & ~UINT64_C(1);
    assert_string_equal(holder_at(&subject, start).function, "call_twin");
    assert_string_equal(holder_at(&subject, start).file, NAMES "/twin.c");
    assert_int_equal(ask(&subject, start + 4).function_start, start);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(assembly_keeps_to_its_bounds),
        cmocka_unit_test(stripped_functions_keep_their_bounds),
        cmocka_unit_test(file_offsets_work_with_every_linker),
        cmocka_unit_test(stubs_are_named_after_their_targets),
        cmocka_unit_test(libc_has_its_public_names),
        cmocka_unit_test(static_functions_have_their_files),
        cmocka_unit_test(mini_debug_info_names_static_functions),
        cmocka_unit_test(thumb_functions_start_at_even_addresses),
    };
    return cmocka_run_group_tests(tests, enter_workshop, leave_workshop);
}

#include "workshop.h"

#include "symbols/demangle.h"

TEST(agrees_with_cxxfilt)
{
    run("nm -D --without-symbol-versions -j $(g++ -print-file-name=libstdc++.so) > names; printf '%%s\\n' main _start "
        "_Z _Z3fooi.isra.0.cold _ZdlPv@plt malloc@plt _GLOBAL__sub_I_main _GLOBAL__I_main >> names");
    g_autofree char *names = shell("cat names");
    g_autofree char *expected = shell("c++filt < names");
    int count = 0;
    for (char *name = names, *line = expected; *name; count++) {
        const char *mangled = strsep(&name, "\n");
        g_autofree char *text = demangle(mangled);
        assert_string_equal(text ? text : mangled, strsep(&line, "\n"));
    }
    assert_true(count > 1000);
    assert_null(demangle("main"));
}

TEST(rust_names_have_no_hashes)
{
    const char *const names[][2] = {
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_ZN4core3fmt5write17h0123456789abcdefE.llvm.77", "core::fmt::write"},
        {"_ZN3std2rt10lang_start28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE",
         "std::rt::lang_start::{{closure}}"},
        {"_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar"},
        {"_RINvCs1234_7mycrate4swapmEB2_", "mycrate::swap::<u32>"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *text = demangle(names[i][0]);
        assert_string_equal(text, names[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_cxxfilt),
                                       cmocka_unit_test(rust_names_have_no_hashes)};
    return cmocka_run_group_tests(tests, enter_workshop, leave_workshop);
}

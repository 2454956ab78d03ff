/* Stacks of generated x86-64 code, laid out by hand as the JVM's compilers leave them. */
#include "unit.h"

#include "unwind/unwind.h"

#define STACK UINT64_C(0x7f0000000000)
#define SLOT(index) (STACK + UINT64_C(8) * (index))

enum {
    LEAF = 0x1000,
    CALLER = 0x2000,
    OUTER = 0x3000,
    EARLIER = 0x4000, /* a method that has returned */
    CODE_END = 0x5000,
    SLOTS = 20,
};

static bool find_code(G_GNUC_UNUSED void *context, uint64_t address, struct code_region *region)
{
    *region = (struct code_region){LEAF, CODE_END, .generated = true};
    return address >= LEAF && address < CODE_END;
}

static void assert_callers(const uint64_t *slots, size_t sp, size_t fp, bool is_framed, const char *expected)
{
    static struct unwound_stack stack;
    const uint64_t registers[17] = {[6] = SLOT(fp), [7] = SLOT(sp), [8] = LEAF};
    struct unwind_sample sample = {UNWIND_X86_64, unwind_register_mask(UNWIND_X86_64), (const uint8_t *)registers,
                                   (const uint8_t *)(slots + sp), .stack_size = 8 * (SLOTS - sp)};
    unwind_stack(&sample, &(struct code_finder){find_code, .generated_code_is_framed = is_framed}, &stack);
    char callers[SLOTS] = "";
    for (size_t i = 1; i < stack.depth; i++)
        callers[i - 1] = " LCOE"[stack.addresses[i] / LEAF];
    assert_string_equal(callers, expected);
}

TEST(a_leftover_frame_in_a_caller_is_passed_only_in_framed_code)
{
    const uint64_t slots[SLOTS] = {[2] = SLOT(10), CALLER, [6] = SLOT(10), EARLIER, [10] = 0, OUTER};
    assert_callers(slots, 0, 2, true, "CO");
    assert_callers(slots, 0, 2, false, "C");
}

TEST(a_stub_has_its_caller_on_top)
{
    const uint64_t slots[SLOTS] = {[7] = CALLER, [10] = 0, OUTER};
    assert_callers(slots, 7, 10, true, "CO");
    assert_callers(slots, 7, 10, false, "");
}

TEST(a_prologue_never_skips_its_caller)
{
    const uint64_t lowered[SLOTS] = {[7] = CALLER, [10] = 0, OUTER};
    const uint64_t saved[SLOTS] = {[6] = SLOT(10), CALLER, [10] = 0, OUTER};
    assert_callers(lowered, 4, 10, true, ""); /* sub rsp, 24 */
    assert_callers(saved, 4, 10, true, "");   /* then mov [rsp + 16], rbp */
    assert_callers(saved, 6, 10, true, "");   /* push rbp */
    assert_callers(saved, 4, 6, true, "CO");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_leftover_frame_in_a_caller_is_passed_only_in_framed_code),
        cmocka_unit_test(a_stub_has_its_caller_on_top),
        cmocka_unit_test(a_prologue_never_skips_its_caller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "disasm/operands.h"
#include "unit.h"

#define OPERANDS(bytes) disasm_operands(ISA_X86_64, (const uint8_t *)(bytes), sizeof(bytes) - 1)

enum {
    RAX = 1 << 0,
    RBX = 1 << 3,
};

TEST(padding_and_prefetches_use_nothing)
{
    const struct operands hints[] = {OPERANDS("\x0f\x1f\x44\x00\x00"), /* nopl 0(%rax,%rax) */
                                     OPERANDS("\x0f\x18\x08")};        /* prefetcht0 (%rax) */
    for (size_t i = 0; i < G_N_ELEMENTS(hints); i++)
        assert_int_equal(hints[i].reads | hints[i].writes | hints[i].address | hints[i].access_bytes, 0);
}

TEST(a_conditional_write_needs_the_old_value)
{
    struct operands move = OPERANDS("\x48\x0f\x44\xd8"); /* cmove %rax, %rbx */
    assert_int_equal(move.reads, RAX | RBX);
    assert_int_equal(move.writes, RBX);
}

TEST(only_integers_have_wide_products)
{
    assert_int_equal(OPERANDS("\x48\xf7\x20").kind, OPERATES_AS_WIDE_PRODUCT);     /* mulq (%rax) */
    assert_int_equal(OPERANDS("\x48\x0f\xaf\xd8").kind, OPERATES_AS_WIDE_PRODUCT); /* imul %rax, %rbx */
    assert_int_equal(OPERANDS("\x0f\xaf\xd8").kind, OPERATES_OTHERWISE);           /* imul %eax, %ebx */
    assert_int_equal(OPERANDS("\xdc\x08").kind, OPERATES_OTHERWISE);               /* fmull (%rax) */
}

TEST(a_sanitizers_trap_ends_the_flow_and_loads_nothing)
{
    /* ud1 2(%eax), %eax */
    struct machine_instruction trap = disasm_decode(ISA_X86_64, (const uint8_t *)"\x67\x0f\xb9\x40\x02", 5, 0);
    assert_int_equal(trap.flow, FLOW_END);
    assert_int_equal(trap.class, CLASS_OTHER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(padding_and_prefetches_use_nothing),
                                       cmocka_unit_test(a_conditional_write_needs_the_old_value),
                                       cmocka_unit_test(only_integers_have_wide_products),
                                       cmocka_unit_test(a_sanitizers_trap_ends_the_flow_and_loads_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

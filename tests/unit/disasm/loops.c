#include "disasm/loops.h"
#include "unit.h"

enum {
    MOST = 24,
    INDIRECT = -1,
};

/* Instruction i is the byte at address i. */
struct program {
    struct machine_instruction code[MOST];
    size_t count;
};

static void add(struct program *program, enum control_flow flow, int target)
{
    bool has_target = (flow == FLOW_BRANCH || flow == FLOW_JUMP) && target != INDIRECT;
    program->code[program->count] = (struct machine_instruction){program->count, (uint64_t)target, 1, .flow = flow,
                                                                 .traits = has_target ? HAS_TARGET : 0};
    program->count++;
}

/* "." goes on, "r" returns, "i" jumps indirectly, and "b3" and "j3" branch and jump to instruction 3. */
static struct program program_of(const char *text)
{
    struct program program = {0};
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    for (char **word = words; *word; word++)
        add(&program,
            **word == '.'   ? FLOW_NEXT
            : **word == 'r' ? FLOW_END
            : **word == 'b' ? FLOW_BRANCH
                            : FLOW_JUMP,
            **word == 'i' ? INDIRECT : (int)g_ascii_strtoll(*word + 1, NULL, 10));
    return program;
}

static unsigned depth_of(const struct loop_link *links, uint32_t instruction)
{
    unsigned depth = links[instruction].is_head;
    for (uint32_t loop = links[instruction].outer; loop != NO_ID; loop = links[loop].outer) {
        assert_true(links[loop].is_head && depth < MOST);
        depth++;
    }
    return depth;
}

static void check(const char *text, const char *depths)
{
    struct program program = program_of(text);
    g_autofree struct loop_link *links = loops_find(program.code, program.count);
    char found[MOST + 1] = "";
    for (uint32_t i = 0; i < program.count; i++)
        found[i] = (char)('0' + depth_of(links, i));
    assert_string_equal(found, depths);
}

TEST(loops_nest)
{
    check(". . b1 r", "0110");
    check("b0 r", "10");
    check(". . . b2 . b1 r", "0122110");
    check(". b0 . b2 r", "11110");
    check("j2 . . b1 r", "01110");
}

TEST(a_jump_back_from_a_rare_path_is_no_loop)
{
    check("b3 . r . j1", "00000");
    check(". b5 . b0 r . j2", "1111011");
}

TEST(the_cases_of_a_switch_are_in_its_loop)
{
    check(". . i . j1 . j1 r", "01111110");
    check(". i . i . i r", "0011110");
}

static uint32_t successors(const struct program *program, size_t i)
{
    const struct machine_instruction *instruction = &program->code[i];
    uint32_t next = instruction->flow == FLOW_NEXT || instruction->flow == FLOW_BRANCH ? 2U << i : 0;
    return (next | (instruction->traits & HAS_TARGET ? 1U << instruction->target : 0)) & ((1U << program->count) - 1);
}

TEST(an_instruction_is_in_a_loop_exactly_if_it_can_reach_itself)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (int round = 0; round < 20000; round++) {
        struct program program = {0};
        for (int count = g_rand_int_range(random, 1, MOST); program.count < (size_t)count;) {
            static const enum control_flow flows[] = {FLOW_NEXT,   FLOW_NEXT, FLOW_BRANCH,
                                                      FLOW_BRANCH, FLOW_JUMP, FLOW_END};
            add(&program, flows[g_rand_int_range(random, 0, G_N_ELEMENTS(flows))], g_rand_int_range(random, 0, count));
        }
        uint32_t reach[MOST];
        for (size_t i = 0; i < program.count; i++)
            reach[i] = successors(&program, i);
        for (size_t via = 0; via < program.count; via++)
            for (size_t i = 0; i < program.count; i++)
                reach[i] |= reach[i] >> via & 1 ? reach[via] : 0;
        g_autofree struct loop_link *links = loops_find(program.code, program.count);
        for (uint32_t i = 0; i < program.count; i++)
            assert_int_equal(depth_of(links, i) > 0, reach[i] >> i & 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(loops_nest),
        cmocka_unit_test(a_jump_back_from_a_rare_path_is_no_loop),
        cmocka_unit_test(the_cases_of_a_switch_are_in_its_loop),
        cmocka_unit_test(an_instruction_is_in_a_loop_exactly_if_it_can_reach_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

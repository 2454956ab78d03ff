#include "unwind/skid.h"

#include "unwind/table.h"

/* The innermost frame of the function around `pc`, or the depth. Without a table, its whole mapping stands for it. */
static size_t find_frame_of(const struct unwound_stack *stack, uint64_t pc, const struct code_finder *finder)
{
    struct code_region code = {0};
    if (!finder->find(finder->context, pc, &code))
        return stack->depth;
    uint64_t bias = code.start - code.file_offset;
    uint64_t start;
    uint64_t end;
    if (code.table && unwind_table_function_around(code.table, pc - bias, &start, &end))
        code = (struct code_region){.start = start + bias, .end = end + bias};
    size_t frame = 0;
    while (frame < stack->depth &&
           stack->addresses[frame] - !stack->is_exact[frame] - code.start >= code.end - code.start)
        frame++;
    return frame;
}

void skid_undo(struct unwound_stack *stack, uint64_t precise_pc, const struct code_finder *finder)
{
    size_t leaf = find_frame_of(stack, precise_pc, finder);
    if (leaf == stack->depth) {
        leaf--;
        stack->end = STACK_CUT_UNREADABLE;
    }
    stack->depth -= leaf;
    memmove(stack->addresses, stack->addresses + leaf, stack->depth * sizeof *stack->addresses);
    memmove(stack->is_exact, stack->is_exact + leaf, stack->depth * sizeof *stack->is_exact);
    stack->addresses[0] = precise_pc;
    stack->is_exact[0] = true;
}

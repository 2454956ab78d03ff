#include "unwind/expression.h"

#include <dwarf.h>

enum {
    MAX_DEPTH = 32
};

struct evaluation {
    uint64_t stack[MAX_DEPTH];
    size_t depth;
    bool failed;
};

static void push(struct evaluation *evaluation, uint64_t value)
{
    if (evaluation->depth == MAX_DEPTH)
        evaluation->failed = true;
    else
        evaluation->stack[evaluation->depth++] = value;
}

static uint64_t peek(struct evaluation *evaluation, uint64_t below_top)
{
    evaluation->failed |= below_top >= evaluation->depth;
    return evaluation->failed ? 0 : evaluation->stack[evaluation->depth - 1 - below_top];
}

static uint64_t pop(struct evaluation *evaluation)
{
    uint64_t value = peek(evaluation, 0);
    evaluation->depth -= !evaluation->failed;
    return value;
}

static void push_register(struct evaluation *evaluation, const struct snapshot *snapshot, unsigned reg, uint64_t offset)
{
    if (snapshot_knows(snapshot, reg))
        push(evaluation, snapshot->registers[reg] + offset);
    else
        evaluation->failed = true;
}

static uint64_t combine(struct evaluation *evaluation, uint8_t atom)
{
    uint64_t right = pop(evaluation);
    uint64_t left = pop(evaluation);
    switch (atom) {
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    case DW_OP_gt:
        return (int64_t)left > (int64_t)right;
    case DW_OP_le:
        return (int64_t)left <= (int64_t)right;
    case DW_OP_lt:
        return (int64_t)left < (int64_t)right;
    default: /* branches among them, so every evaluation ends */
        evaluation->failed = true;
        return 0;
    }
}

static void execute(struct evaluation *evaluation, const Dwarf_Op *operation, struct snapshot *snapshot)
{
    uint64_t value = 0;
    switch (operation->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        push(evaluation, operation->atom - DW_OP_lit0);
        break;
    case DW_OP_const1u ... DW_OP_consts:
        push(evaluation, operation->number);
        break;
    case DW_OP_breg0 ... DW_OP_breg31:
        push_register(evaluation, snapshot, operation->atom - DW_OP_breg0, operation->number);
        break;
    case DW_OP_bregx:
        push_register(evaluation, snapshot, register_from_dwarf(operation->number), operation->number2);
        break;
    case DW_OP_call_frame_cfa:
        push_register(evaluation, snapshot, REGISTER_CFA, 0);
        break;
    case DW_OP_plus_uconst:
        push(evaluation, pop(evaluation) + operation->number);
        break;
    case DW_OP_deref:
        value = pop(evaluation);
        evaluation->failed = evaluation->failed || !snapshot_read(snapshot, value, &value);
        push(evaluation, value);
        break;
    case DW_OP_dup:
    case DW_OP_over:
        push(evaluation, peek(evaluation, operation->atom == DW_OP_over));
        break;
    case DW_OP_drop:
        pop(evaluation);
        break;
    case DW_OP_neg:
        push(evaluation, -pop(evaluation));
        break;
    case DW_OP_nop:
    case DW_OP_stack_value:
        break;
    default:
        push(evaluation, combine(evaluation, operation->atom));
    }
}

bool expression_evaluate(const struct expression *expression, struct snapshot *snapshot, uint64_t *result)
{
    struct evaluation evaluation = {0};
    for (size_t i = 0; i < expression->count && !evaluation.failed; i++)
        execute(&evaluation, &expression->operations[i], snapshot);
    *result = pop(&evaluation);
    return !evaluation.failed;
}

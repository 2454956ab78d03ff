#include "formats/perf/print/expression.h"

static uint64_t divide(enum term_kind kind, uint64_t a, uint64_t b, bool is_signed, struct evaluation *evaluation)
{
    evaluation->divided_by_zero |= !b;
    if (!b || (is_signed && b == UINT64_MAX)) /* the least number has no opposite */
        return kind == TERM_DIVIDE ? -a : 0;
    uint64_t quotient = is_signed ? (uint64_t)((int64_t)a / (int64_t)b) : a / b;
    return kind == TERM_DIVIDE ? quotient : a - quotient * b;
}

static bool is_less(uint64_t a, uint64_t b, bool is_signed)
{
    return is_signed ? (int64_t)a < (int64_t)b : a < b;
}

static uint64_t combine(const struct term *term, uint64_t a, uint64_t b, struct evaluation *evaluation)
{
    struct c_type type = c_common_type(term->operands[0]->type, term->operands[1]->type);
    if (term->kind == TERM_SHIFT_LEFT)
        return a << b % 64;
    if (term->kind == TERM_SHIFT_RIGHT)
        return term->type.is_signed ? (uint64_t)((int64_t)a >> b % 64) : a >> b % 64;
    a = c_convert(a, type);
    b = c_convert(b, type);
    switch (term->kind) {
    case TERM_OR:
        return a | b;
    case TERM_XOR:
        return a ^ b;
    case TERM_AND:
        return a & b;
    case TERM_EQUAL:
        return a == b;
    case TERM_UNEQUAL:
        return a != b;
    case TERM_AT_MOST:
        return !is_less(b, a, type.is_signed);
    case TERM_AT_LEAST:
        return !is_less(a, b, type.is_signed);
    case TERM_LESS:
        return is_less(a, b, type.is_signed);
    case TERM_MORE:
        return is_less(b, a, type.is_signed);
    case TERM_ADD:
        return a + b;
    case TERM_SUBTRACT:
        return a - b;
    case TERM_MULTIPLY:
        return a * b;
    default:
        return divide(term->kind, a, b, type.is_signed, evaluation);
    }
}

uint64_t term_evaluate(const struct term *term, struct evaluation *evaluation)
{
    if (term->kind == TERM_CONSTANT)
        return term->value;
    if (term->kind == TERM_FIELD)
        return evaluation_load(evaluation, term->value, term->type);
    uint64_t first = term_evaluate(term->operands[0], evaluation);
    switch (term->kind) {
    case TERM_ELEMENT:
        return evaluation_load(evaluation, term->value + first * term->type.size, term->type);
    case TERM_CAST:
        return c_convert(first, term->type);
    case TERM_CHOICE:
        return c_convert(term_evaluate(term->operands[first ? 1 : 2], evaluation), term->type);
    case TERM_OR_ELSE:
        return first || term_evaluate(term->operands[1], evaluation);
    case TERM_AND_THEN:
        return first && term_evaluate(term->operands[1], evaluation);
    default:
        return c_convert(combine(term, first, term_evaluate(term->operands[1], evaluation), evaluation), term->type);
    }
}

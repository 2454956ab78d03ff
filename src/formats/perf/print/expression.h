/* The arguments of a tracepoint's print format. They are C, and are evaluated by its rules, as in the kernel. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

#include <event-parse.h>

struct c_type {
    uint8_t size;
    bool is_signed;
};

enum term_kind {
    TERM_CONSTANT,
    TERM_FIELD,   /* at `value` */
    TERM_ELEMENT, /* of the array at `value`, by the first operand */
    TERM_CAST,
    TERM_CHOICE, /* of numbers or of texts */
    TERM_OR_ELSE,
    TERM_AND_THEN,
    TERM_OR,
    TERM_XOR,
    TERM_AND,
    TERM_EQUAL,
    TERM_UNEQUAL,
    TERM_SHIFT_LEFT,
    TERM_SHIFT_RIGHT,
    TERM_AT_MOST,
    TERM_AT_LEAST,
    TERM_LESS,
    TERM_MORE,
    TERM_ADD,
    TERM_SUBTRACT,
    TERM_MULTIPLY,
    TERM_DIVIDE,
    TERM_REMAINDER,
    /* Texts */
    TERM_LITERAL,
    TERM_CHARACTERS, /* at `value`; `length` of them, or the rest if that is 0 */
    TERM_STRING,     /* where the field at `value` says, counted from `length` */
    TERM_FLAGS,      /* `text` separates the names */
    TERM_SYMBOL,
};

struct value_name {
    uint64_t value;
    const char *text;
};

struct term {
    enum term_kind kind;
    struct c_type type; /* of size 0 for a text */
    bool is_unknown;    /* it rests on a name of the kernel's, which counts as 0 */
    uint16_t height;
    uint32_t length;
    uint64_t value;
    const struct term *operands[3];
    const char *text;
    VEC(struct value_name) names;
};

/* Owns the terms of one tracepoint. */
struct terms {
    struct tep_event *event;
    uint8_t long_size;
    GPtrArray *all;
    GStringChunk *texts;
};

void terms_init(struct terms *terms, struct tep_event *event);
void terms_clear(struct terms *terms);

/* NULL for what is not understood. */
const struct term *terms_parse(struct terms *terms, const char *text);

/* Takes adjacent string literals, and the spaces around them. NULL if there is none. */
const char *terms_take_literal(struct terms *terms, const char **text);

struct evaluation {
    const uint8_t *raw; /* what lies past its size reads as 0 */
    size_t size;
    bool divided_by_zero;
};

/* A number, extended to 64 bits by its type. */
uint64_t term_evaluate(const struct term *term, struct evaluation *evaluation);

static inline uint64_t c_convert(uint64_t value, struct c_type type)
{
    unsigned unused = 64 - 8 * type.size;
    return type.is_signed ? (uint64_t)((int64_t)(value << unused) >> unused) : value << unused >> unused;
}

static inline struct c_type c_promoted(struct c_type type)
{
    return type.size < 4 ? (struct c_type){4, true} : type;
}

/* The type in which C combines two numbers. */
static inline struct c_type c_common_type(struct c_type a, struct c_type b)
{
    a = c_promoted(a);
    b = c_promoted(b);
    return a.size > b.size ? a : b.size > a.size ? b : (struct c_type){a.size, a.is_signed && b.is_signed};
}

static inline uint64_t evaluation_load(const struct evaluation *evaluation, uint64_t offset, struct c_type type)
{
    uint64_t value = 0;
    if (G_LIKELY(offset < evaluation->size && evaluation->size - offset >= sizeof value))
        value = load_u64(evaluation->raw + offset);
    else if (offset < evaluation->size)
        memcpy(&value, evaluation->raw + offset, evaluation->size - offset);
    return c_convert(value, type);
}

#include "formats/perf/print/expression.h"

enum {
    DEEPEST = 200
};

static const struct c_type INT = {4, true};

/* A longer sign comes before one that it starts with. */
static const struct binary_operator {
    const char *sign;
    enum term_kind kind;
    int strength;
    bool gives_truth;
} operators[] = {
    {"||", TERM_OR_ELSE, 1, true},   {"&&", TERM_AND_THEN, 2, true},    {"|", TERM_OR, 3, false},
    {"^", TERM_XOR, 4, false},       {"&", TERM_AND, 5, false},         {"==", TERM_EQUAL, 6, true},
    {"!=", TERM_UNEQUAL, 6, true},   {"<<", TERM_SHIFT_LEFT, 8, false}, {">>", TERM_SHIFT_RIGHT, 8, false},
    {"<=", TERM_AT_MOST, 7, true},   {">=", TERM_AT_LEAST, 7, true},    {"<", TERM_LESS, 7, true},
    {">", TERM_MORE, 7, true},       {"+", TERM_ADD, 9, false},         {"-", TERM_SUBTRACT, 9, false},
    {"*", TERM_MULTIPLY, 10, false}, {"/", TERM_DIVIDE, 10, false},     {"%", TERM_REMAINDER, 10, false},
};

struct parser {
    struct terms *terms;
    const char *next;
    unsigned depth;
};

static void free_term(void *term)
{
    vec_clear(&((struct term *)term)->names);
    g_free(term);
}

void terms_init(struct terms *terms, struct tep_event *event)
{
    *terms = (struct terms){event, (uint8_t)tep_get_long_size(event->tep), g_ptr_array_new_with_free_func(free_term),
                            g_string_chunk_new(256)};
}

void terms_clear(struct terms *terms)
{
    g_ptr_array_unref(terms->all);
    g_string_chunk_free(terms->texts);
}

/* Words and signs */

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\n");
}

static bool take(struct parser *parser, const char *sign)
{
    parser->next = skip_spaces(parser->next);
    bool is_there = strncmp(parser->next, sign, strlen(sign)) == 0;
    parser->next += is_there ? strlen(sign) : 0;
    return is_there;
}

/* "" if there is none. */
static const char *take_name(struct parser *parser)
{
    const char *start = parser->next = skip_spaces(parser->next);
    if (!g_ascii_isdigit(*start))
        parser->next += strspn(start, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
    return parser->next == start ? "" : g_string_chunk_insert_len(parser->terms->texts, start, parser->next - start);
}

const char *terms_take_literal(struct terms *terms, const char **text)
{
    g_autoptr(GString) escaped = g_string_new(NULL);
    const char *next = skip_spaces(*text);
    if (*next != '"')
        return NULL;
    for (; *next == '"'; next = skip_spaces(next + 1)) {
        const char *start = ++next;
        for (; *next != '"'; next++)
            if (!*next || (*next == '\\' && !*++next))
                return NULL;
        g_string_append_len(escaped, start, next - start);
    }
    *text = next;
    g_autofree char *plain = g_strcompress(escaped->str);
    return g_string_chunk_insert(terms->texts, plain);
}

/* Making terms. A part that was not understood is NULL, and so is all that is made of it. */

static bool is_number(const struct term *term)
{
    return term && term->type.size;
}

static struct term *add(struct parser *parser, struct term term)
{
    bool is_constant = term.type.size && term.kind > TERM_ELEMENT;
    for (size_t i = 0; i < G_N_ELEMENTS(term.operands) && term.operands[i]; i++) {
        term.height = MAX(term.height, term.operands[i]->height + 1);
        term.is_unknown |= term.operands[i]->is_unknown;
        is_constant &= term.operands[i]->kind == TERM_CONSTANT;
    }
    struct evaluation nothing = {0};
    uint64_t value = is_constant ? term_evaluate(&term, &nothing) : 0;
    if (is_constant && !nothing.divided_by_zero)
        term = (struct term){TERM_CONSTANT, term.type, term.is_unknown, .value = value};
    struct term *added = g_memdup2(&term, sizeof term);
    g_ptr_array_add(parser->terms->all, added);
    return term.height <= DEEPEST ? added : NULL;
}

static const struct term *constant(struct parser *parser, uint64_t value, struct c_type type)
{
    return add(parser, (struct term){TERM_CONSTANT, type, .value = c_convert(value, type)});
}

static const struct term *combined(struct parser *parser, enum term_kind kind, bool gives_truth, const struct term *a,
                                   const struct term *b)
{
    if (!is_number(a) || !is_number(b))
        return NULL;
    bool is_shift = kind == TERM_SHIFT_LEFT || kind == TERM_SHIFT_RIGHT;
    struct c_type type = gives_truth ? INT : c_common_type(a->type, is_shift ? a->type : b->type);
    return add(parser, (struct term){kind, type, .operands = {a, b}});
}

/* The grammar */

static const struct term *parse_choice(struct parser *parser);
static const struct term *parse_unary(struct parser *parser);

static const struct term *parse_number(struct parser *parser)
{
    char *end;
    bool is_decimal = *parser->next != '0';
    uint64_t value = g_ascii_strtoull(parser->next, &end, 0);
    unsigned longs = 0;
    bool is_signed = true;
    for (; *end && strchr("uUlL", *end); end++) {
        longs += g_ascii_tolower(*end) == 'l';
        is_signed &= g_ascii_tolower(*end) == 'l';
    }
    parser->next = end;
    bool fits_32 = value <= (is_decimal && is_signed ? INT32_MAX : UINT32_MAX);
    uint8_t size = !fits_32 || longs > 1 ? 8 : longs ? parser->terms->long_size : 4;
    return constant(parser, value, (struct c_type){size, is_signed && !(value >> (8 * size - 1))});
}

static const struct term *parse_field(struct parser *parser)
{
    const struct tep_format_field *field = tep_find_any_field(parser->terms->event, take_name(parser));
    if (!field || field->flags & TEP_FIELD_IS_DYNAMIC)
        return NULL;
    struct term term = {TERM_FIELD, .value = (uint64_t)field->offset};
    unsigned size = (unsigned)field->size;
    if (field->flags & TEP_FIELD_IS_ARRAY) {
        if (!take(parser, "["))
            return add(parser, (struct term){TERM_CHARACTERS, .value = term.value, .length = size});
        term.kind = TERM_ELEMENT;
        size = field->elementsize;
        if (!is_number(term.operands[0] = parse_choice(parser)) || !take(parser, "]"))
            return NULL;
    }
    term.type = (struct c_type){(uint8_t)size, field->flags & TEP_FIELD_IS_SIGNED};
    return size == 1 || size == 2 || size == 4 || size == 8 ? add(parser, term) : NULL;
}

static const struct term *parse_dynamic(struct parser *parser, bool wants_length)
{
    const struct tep_format_field *field = tep_find_any_field(parser->terms->event, take_name(parser));
    if (!field || !(field->flags & TEP_FIELD_IS_DYNAMIC) || field->size != 4 || !take(parser, ")"))
        return NULL;
    uint32_t offset = (uint32_t)field->offset;
    return add(parser, wants_length ? (struct term){TERM_FIELD, {2, false}, .value = offset + 2}
                                    : (struct term){TERM_STRING, .value = offset,
                                                    .length = field->flags & TEP_FIELD_IS_RELATIVE ? offset + 4 : 0});
}

/* The library knows a few names that kernels before 4.1 left in their formats. */
static bool has_old_name(const char *text)
{
    return strstr(text, "_SOFTIRQ,") || strstr(text, "HRTIMER_NORESTART");
}

/* `{value, "name"}, ...`, which a null name ends. A value of 32 bits matches whatever its sign. */
static const struct term *parse_names(struct parser *parser, enum term_kind kind)
{
    const struct term *number = parse_choice(parser);
    const char *separator =
        kind == TERM_FLAGS && take(parser, ",") ? terms_take_literal(parser->terms, &parser->next) : NULL;
    if (!is_number(number) || (kind == TERM_FLAGS && !separator))
        return NULL;
    struct c_type bits = {c_promoted(number->type).size, false};
    number = add(parser, (struct term){TERM_CAST, bits, .operands = {number}});
    struct term *term = number ? add(parser, (struct term){kind, .operands = {number}, .text = separator}) : NULL;
    for (bool has_ended = false; term && take(parser, ",") && take(parser, "{");) {
        if (take(parser, "}"))
            continue;
        const struct term *value = parse_choice(parser);
        const struct term *name = take(parser, ",") ? parse_choice(parser) : NULL;
        if (!value || value->kind != TERM_CONSTANT || !name || !take(parser, "}") ||
            (name->kind != TERM_LITERAL && name->kind != TERM_CONSTANT))
            return NULL;
        has_ended |= name->kind == TERM_CONSTANT;
        bool is_small = value->value == c_convert(value->value, INT);
        if (!has_ended && !value->is_unknown)
            vec_push(&term->names,
                     (struct value_name){is_small ? c_convert(value->value, bits) : value->value, name->text});
    }
    return take(parser, ")") ? term : NULL;
}

static const struct term *parse_named(struct parser *parser)
{
    const char *name = take_name(parser);
    if (g_str_equal(name, "REC"))
        return take(parser, "->") ? parse_field(parser) : NULL;
    if (!take(parser, "("))
        return *name
                   ? add(parser, (struct term){TERM_CONSTANT, INT,
                                               .is_unknown = !g_str_equal(name, "false") && !g_str_equal(name, "true"),
                                               .value = g_str_equal(name, "true")})
                   : NULL;
    if (g_str_equal(name, "__get_str") || g_str_equal(name, "__get_rel_str"))
        return parse_dynamic(parser, false);
    if (g_str_equal(name, "__get_dynamic_array_len") || g_str_equal(name, "__get_rel_dynamic_array_len"))
        return parse_dynamic(parser, true);
    if (g_str_equal(name, "__print_flags") || g_str_equal(name, "__print_flags_u64"))
        return parse_names(parser, TERM_FLAGS);
    if (g_str_equal(name, "__print_symbolic") || g_str_equal(name, "__print_symbolic_u64"))
        return parse_names(parser, TERM_SYMBOL);
    return NULL;
}

/* Applies one word of a type's name. False if it is none that is known. */
static bool read_type_word(const char *word, uint8_t long_size, struct c_type *type)
{
    static const char *const sized[] = {"u8", "u16", "u32", "u64", "s8", "s16", "s32", "s64"};
    for (size_t i = 0; i < G_N_ELEMENTS(sized); i++) {
        if (g_str_equal(word + strspn(word, "_"), sized[i])) {
            *type = (struct c_type){(uint8_t)(1 << i % 4), i >= 4};
            return true;
        }
    }
    if (g_str_equal(word, "long"))
        type->size = type->size ? 8 : long_size;
    else if (g_str_equal(word, "short") || g_str_equal(word, "char"))
        type->size = *word == 's' ? 2 : 1;
    else if (g_str_equal(word, "unsigned"))
        type->is_signed = false;
    else
        return g_str_equal(word, "int") || g_str_equal(word, "signed");
    return true;
}

/* After a bracket. A type that the file does not define gets size 0, and leaves the value as it is. */
static bool take_type(struct parser *parser, struct c_type *type)
{
    struct parser ahead = *parser;
    unsigned words = 0;
    bool is_known = false;
    *type = (struct c_type){0, true};
    for (const char *word; *(word = take_name(&ahead)); words++)
        is_known |= read_type_word(word, parser->terms->long_size, type);
    type->size = is_known && !type->size ? 4 : type->size;
    for (; take(&ahead, "*"); is_known = true)
        *type = (struct c_type){parser->terms->long_size, false};
    if (!words || !take(&ahead, ")"))
        return false;
    char next = *skip_spaces(ahead.next);
    if (!is_known && words == 1 && !g_ascii_isalnum(next) && next != '_' && next != '(' && next != '~')
        return false;
    parser->next = ahead.next;
    return true;
}

static const struct term *parse_bracketed(struct parser *parser)
{
    struct c_type type;
    if (take(parser, "REC)"))
        return take(parser, "->") ? parse_field(parser) : NULL;
    if (take_type(parser, &type)) {
        const struct term *term = parse_unary(parser);
        return is_number(term) && type.size ? add(parser, (struct term){TERM_CAST, type, .operands = {term}}) : term;
    }
    const struct term *term = parse_choice(parser);
    return take(parser, ")") ? term : NULL;
}

static const struct term *parse_primary(struct parser *parser)
{
    const char *start = parser->next = skip_spaces(parser->next);
    if (take(parser, "("))
        return parse_bracketed(parser);
    if (g_ascii_isdigit(*start))
        return parse_number(parser);
    if (*start == '\'' && start[1] && start[1] != '\\' && start[2] == '\'') {
        parser->next += 3;
        return constant(parser, (uint8_t)start[1], INT);
    }
    const char *text = terms_take_literal(parser->terms, &parser->next);
    return text ? add(parser, (struct term){TERM_LITERAL, .text = text}) : parse_named(parser);
}

static const struct term *parse_unary(struct parser *parser)
{
    if (parser->depth >= DEEPEST)
        return NULL;
    parser->depth++;
    const struct term *term =
        take(parser, "!")   ? combined(parser, TERM_EQUAL, true, constant(parser, 0, INT), parse_unary(parser))
        : take(parser, "~") ? combined(parser, TERM_XOR, false, constant(parser, UINT64_MAX, INT), parse_unary(parser))
        : take(parser, "-") ? combined(parser, TERM_SUBTRACT, false, constant(parser, 0, INT), parse_unary(parser))
                            : parse_primary(parser);
    parser->depth--;
    return term;
}

static const struct term *parse_binary(struct parser *parser, int least_strength)
{
    const struct term *term = parse_unary(parser);
    while (term) {
        struct parser ahead = *parser;
        const struct binary_operator *found = operators;
        while (found < operators + G_N_ELEMENTS(operators) && !take(&ahead, found->sign))
            found++;
        if (found == operators + G_N_ELEMENTS(operators) || found->strength < least_strength)
            break;
        parser->next = ahead.next;
        term = combined(parser, found->kind, found->gives_truth, term, parse_binary(parser, found->strength + 1));
    }
    return term;
}

static const struct term *parse_choice(struct parser *parser)
{
    const struct term *test = parse_binary(parser, 0);
    if (!is_number(test) || !take(parser, "?"))
        return test;
    parser->depth++;
    const struct term *yes = parse_choice(parser);
    const struct term *no = yes && take(parser, ":") ? parse_choice(parser) : NULL;
    parser->depth--;
    if (!no || is_number(yes) != is_number(no))
        return NULL;
    struct c_type type = is_number(yes) ? c_common_type(yes->type, no->type) : yes->type;
    return add(parser, (struct term){TERM_CHOICE, type, .operands = {test, yes, no}});
}

const struct term *terms_parse(struct terms *terms, const char *text)
{
    struct parser parser = {terms, .next = text};
    const struct term *term = has_old_name(text) ? NULL : parse_choice(&parser);
    return *skip_spaces(parser.next) ? NULL : term;
}

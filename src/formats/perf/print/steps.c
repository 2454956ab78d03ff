#include "formats/perf/print/steps.h"

#include "base/text.h"
#include "formats/script/put.h"

enum {
    MOST_LIBRARY_STEPS = 32, /* each is tried in a process of its own */
    WIDEST_QUICK = 20,       /* of put_number() */
    WIDEST = 999,
};

enum step_kind {
    STEP_NOTHING,
    STEP_DECIMAL,
    STEP_HEX,
    STEP_PRINTF, /* any other number */
    STEP_CHARACTER,
    STEP_POINTER,
    STEP_FUNCTION,
    STEP_FUNCTION_AND_OFFSET,
    STEP_TEXT,
    STEP_LIBRARY,
};

struct step {
    const char *before; /* printable */
    size_t before_length;
    enum step_kind kind;
    const struct term *term;
    const struct term *longest; /* of a text, or NULL */
    struct c_type type;
    int width; /* negative to align left */
    char padding;
    const char *conversion; /* for printf */
    struct library_format *library;
};

struct print_steps {
    struct library_format *format;
    struct terms terms;
    VEC(struct step) list;
};

/* Compiling */

/* The text up to the next comma outside brackets and quotes, which it passes. NULL if there is no further argument. */
static const char *take_argument(struct terms *terms, const char **rest)
{
    if (**rest != ',')
        return NULL;
    const char *start = ++*rest;
    for (int depth = 0; **rest && (depth || **rest != ',');) {
        if (**rest == '"' && terms_take_literal(terms, rest))
            continue;
        depth += (strchr("([{", **rest) != NULL) - (strchr(")]}", **rest) != NULL);
        *rest += **rest == '\'' && (*rest)[1] && (*rest)[2] == '\'' ? 3 : 1;
    }
    return g_string_chunk_insert_len(terms->texts, start, *rest - start);
}

/* The parts of "%-#8.3llx". */
struct conversion {
    const char *flags, *width, *precision, *size, *letter, *end;
};

static struct conversion split_conversion(const char *percent)
{
    struct conversion parts = {.flags = percent + 1};
    parts.width = parts.flags + strspn(parts.flags, "-+ #0");
    parts.precision = parts.width + strspn(parts.width, G_CSET_DIGITS "*");
    parts.size = parts.precision + strspn(parts.precision, G_CSET_DIGITS ".*");
    parts.letter = parts.size + strspn(parts.size, "hlLzZt");
    parts.end = parts.letter + (*parts.letter != '\0');
    while (*parts.letter == 'p' && g_ascii_isalnum(*parts.end))
        parts.end++;
    return parts;
}

static bool compile_number(struct terms *terms, struct conversion parts, struct step *step)
{
    size_t repeats = (size_t)(parts.letter - parts.size);
    char size = *parts.size;
    step->type.size = !repeats                     ? 4
                      : size == 'h'                ? (repeats > 1 ? 1 : 2)
                      : size == 'L' || repeats > 1 ? 8
                                                   : terms->long_size;
    step->type.is_signed = strchr("di", *parts.letter);
    step->padding = parts.width > parts.flags ? '0' : ' ';
    bool is_quick = parts.flags + strspn(parts.flags, "0") == parts.width && parts.precision == parts.size &&
                    step->width <= (step->type.is_signed ? 0 : WIDEST_QUICK);
    step->kind = !is_quick || strchr("oX", *parts.letter) ? STEP_PRINTF
                 : *parts.letter == 'x'                   ? STEP_HEX
                                                          : STEP_DECIMAL;
    g_autofree char *spelt = g_strdup_printf("%%%.*sll%c", (int)(parts.size - parts.flags), parts.flags, *parts.letter);
    step->conversion = g_string_chunk_insert(terms->texts, spelt);
    size_t precision = (size_t)(parts.size - parts.precision);
    return !precision || (precision <= 3 && strspn(parts.precision + 1, G_CSET_DIGITS) == precision - 1);
}

/* False if it is left to the library. */
static bool compile_step(struct terms *terms, struct conversion parts, const char *starred, const char *argument,
                         struct step *step)
{
    uint64_t width = g_ascii_strtoull(parts.width, NULL, 10);
    bool is_bare = parts.letter == parts.flags;
    if (!(step->term = terms_parse(terms, argument)) || width > WIDEST ||
        !step->term->type.size != (*parts.letter == 's'))
        return false;
    step->width = memchr(parts.flags, '-', (size_t)(parts.width - parts.flags)) ? -(int)width : (int)width;
    if (*parts.letter == 's') {
        step->kind = STEP_TEXT;
        if (!starred)
            return parts.precision == parts.size;
        step->longest = strncmp(parts.precision, ".*s", 3) == 0 ? terms_parse(terms, starred) : NULL;
        return step->longest && step->longest->type.size;
    }
    if (*parts.letter == 'c' || *parts.letter == 'p') {
        char variant = parts.end[-1];
        step->type = (struct c_type){terms->long_size, false};
        step->kind = *parts.letter == 'c'            ? STEP_CHARACTER
                     : parts.end == parts.letter + 1 ? STEP_POINTER
                     : g_ascii_islower(variant)      ? STEP_FUNCTION
                                                     : STEP_FUNCTION_AND_OFFSET;
        return is_bare && (parts.end == parts.letter + 1 || (parts.end == parts.letter + 2 && strchr("sSfF", variant)));
    }
    return !starred && strchr("diuxXo", *parts.letter) && compile_number(terms, parts, step);
}

static void add_step(struct print_steps *steps, GString *before, struct step step)
{
    g_autoptr(GString) printable = g_string_new(NULL);
    text_append_printable(printable, before->str);
    step.before = g_string_chunk_insert(steps->terms.texts, printable->str);
    step.before_length = printable->len;
    vec_push(&steps->list, step);
    g_string_truncate(before, 0);
}

static bool compile(struct print_steps *steps, const char *rest)
{
    struct terms *terms = &steps->terms;
    const char *next = terms_take_literal(terms, &rest);
    g_autoptr(GString) before = g_string_new(NULL);
    for (unsigned library_steps = 0; next && *next;) {
        if (*next != '%' || *++next == '%') {
            g_string_append_c(before, *next++);
            continue;
        }
        struct conversion parts = split_conversion(next - 1);
        const char *star = memchr(next, '*', (size_t)(parts.end - next));
        const char *starred = star ? take_argument(terms, &rest) : NULL;
        const char *argument = take_argument(terms, &rest);
        if (!argument || !g_ascii_isalpha(*parts.letter) ||
            (star && memchr(star + 1, '*', (size_t)(parts.end - star - 1))))
            return false;
        struct step step = {0};
        if (!compile_step(terms, parts, starred, argument, &step)) {
            if (library_steps++ == MOST_LIBRARY_STEPS)
                return false;
            g_autofree char *alone = g_strdup_printf("\"%%%.*s\",%s%s%s", (int)(parts.end - next), next,
                                                     star ? starred : "", star ? "," : "", argument);
            step = (struct step){.kind = STEP_LIBRARY, .library = library_format_vary(steps->format, alone)};
        }
        add_step(steps, before, step);
        next = parts.end;
    }
    add_step(steps, before, (struct step){0});
    return next && !*rest;
}

static bool is_self_contained(const struct print_steps *steps)
{
    VEC_EACH(step, &steps->list)
        if (step->library || (step->term && step->term->is_unknown))
            return false;
    return true;
}

/* ftrace's own events have their format in the sample. Where the library cannot parse a format that is only partly
 * understood, it lists the fields, as in perf. */
struct print_steps *print_steps_new(struct library_format *format, const uint8_t *raw, size_t size)
{
    const char *label = strstr(format->text, PRINT_FORMAT_LABEL);
    struct library_format *fields = label ? library_format_vary(format, "\"\"") : format;
    if (!library_format_prepare(fields, raw, size))
        return NULL;
    struct print_steps *steps = g_new0(struct print_steps, 1);
    steps->format = format;
    terms_init(&steps->terms, fields->event);
    bool is_compiled =
        label && !(fields->event->flags & TEP_EVENT_FL_ISFTRACE) && compile(steps, label + strlen(PRINT_FORMAT_LABEL));
    if (is_compiled && is_self_contained(steps))
        return steps;
    if (!library_format_prepare(format, raw, size)) {
        print_steps_free(steps);
        return NULL;
    }
    if (!is_compiled || format->event->flags & TEP_EVENT_FL_FAILED) {
        steps->list.count = 0;
        vec_push(&steps->list, (struct step){.kind = STEP_LIBRARY, .library = format});
    }
    return steps;
}

void print_steps_free(struct print_steps *steps)
{
    terms_clear(&steps->terms);
    vec_clear(&steps->list);
    g_free(steps);
}

/* Running */

static void put_hex(byte_buffer *out, uint64_t number)
{
    put_text(out, "0x");
    put_number(out, number, 16, 0, ' ');
}

static void put_names(const struct term *term, uint64_t number, byte_buffer *out)
{
    const char *separator = "";
    VEC_EACH(name, &term->names) {
        if (term->kind == TERM_SYMBOL ? number != name->value : !name->value || (number & name->value) != name->value)
            continue;
        put_text(out, separator);
        put_text(out, name->text);
        number &= ~name->value;
        if (!number)
            return;
        separator = term->text;
    }
    if (number || term->kind == TERM_SYMBOL) {
        put_text(out, separator);
        put_hex(out, number);
    }
}

static void put_characters(const struct evaluation *sample, uint64_t offset, size_t most, byte_buffer *out)
{
    if (offset < sample->size)
        buffer_put(out, sample->raw + offset,
                   strnlen((const char *)sample->raw + offset, MIN(most, sample->size - offset)));
}

static void put_term(const struct term *term, struct evaluation *sample, byte_buffer *out)
{
    while (term->kind == TERM_CHOICE)
        term = term->operands[term_evaluate(term->operands[0], sample) ? 1 : 2];
    if (term->kind == TERM_LITERAL) {
        put_text(out, term->text);
    } else if (term->kind == TERM_CHARACTERS) {
        put_characters(sample, term->value, term->length ? term->length : SIZE_MAX, out);
    } else if (term->kind == TERM_STRING) {
        uint64_t place = evaluation_load(sample, term->value, (struct c_type){4, false});
        put_characters(sample, term->length + (place & UINT16_MAX), place >> 16, out);
    } else {
        put_names(term, term_evaluate(term->operands[0], sample), out);
    }
}

/* Of what has been appended since `start`. */
static void make_printable(byte_buffer *out, size_t start)
{
    while (start < out->count && g_ascii_isprint(out->items[start]))
        start++;
    if (start == out->count)
        return;
    g_autoptr(GString) printable = g_string_new(NULL);
    vec_push(out, '\0');
    text_append_printable(printable, (const char *)out->items + start);
    out->count = start;
    put_text(out, printable->str);
}

static void put_padded_text(const struct step *step, struct evaluation *sample, byte_buffer *out)
{
    size_t start = out->count;
    put_term(step->term, sample, out);
    if (step->longest)
        out->count = MIN(out->count, start + (uint32_t)term_evaluate(step->longest, sample));
    size_t length = out->count - start;
    if ((size_t)abs(step->width) > length) {
        size_t spaces = (size_t)abs(step->width) - length;
        memset(buffer_extend(out, spaces), ' ', spaces);
        if (step->width > 0)
            memset((char *)memmove(out->items + start + spaces, out->items + start, length) - spaces, ' ', spaces);
    }
    make_printable(out, start);
}

static void put_function(const struct step *step, uint64_t address, struct library_printer *printer, byte_buffer *out)
{
    uint64_t function_start = address;
    const char *name = library_printer_function(printer, &function_start);
    if (name) {
        size_t start = out->count;
        put_text(out, name);
        make_printable(out, start);
        if (step->kind == STEP_FUNCTION)
            return;
        vec_push(out, '+');
    }
    put_hex(out, name ? address - function_start : address);
}

static void put_value(const struct step *step, uint64_t number, struct library_printer *printer, byte_buffer *out)
{
    switch (step->kind) {
    case STEP_DECIMAL:
        if (step->type.is_signed && (int64_t)number < 0) {
            vec_push(out, '-');
            number = -number;
        }
        put_number(out, number, 10, (size_t)step->width, step->padding);
        break;
    case STEP_HEX:
        put_number(out, number, 16, (size_t)step->width, step->padding);
        break;
    case STEP_PRINTF:
        vec_reserve(out, out->count + WIDEST + 1);
        out->count += (size_t)snprintf((char *)out->items + out->count, WIDEST + 1, step->conversion, number);
        break;
    case STEP_CHARACTER:
        vec_push(out, (uint8_t)number);
        make_printable(out, out->count - 1);
        break;
    case STEP_POINTER:
        if (number)
            put_hex(out, number);
        else
            put_text(out, "(nil)");
        break;
    default:
        put_function(step, number, printer, out);
    }
}

void print_steps_run(const struct print_steps *steps, const uint8_t *raw, size_t size, byte_buffer *out)
{
    struct evaluation sample = {raw, .size = size};
    size_t start = out->count;
    bool is_printed = true;
    VEC_EACH(step, &steps->list) {
        buffer_put(out, step->before, step->before_length);
        if (step->kind == STEP_LIBRARY)
            is_printed &= library_format_print(step->library, raw, size, out);
        else if (step->kind == STEP_TEXT)
            put_padded_text(step, &sample, out);
        else if (step->kind != STEP_NOTHING)
            put_value(step, c_convert(term_evaluate(step->term, &sample), step->type), steps->format->printer, out);
    }
    if (!is_printed || sample.divided_by_zero) {
        out->count = start;
        put_text(out, "[FAILED TO PRINT]");
        library_format_note_failure(steps->format);
    }
}

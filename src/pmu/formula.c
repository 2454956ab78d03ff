#include "pmu/formula.h"

#include <glib.h>
#include <math.h>

enum {
    DEEPEST_NESTING = 100
};

struct parser {
    const char *next;
    const struct formula_names *names;
    bool is_malformed;
    bool lacks_name;
    unsigned skipping; /* inside a branch that does not count, where no name is looked up */
    unsigned depth;
};

static double alternatives(struct parser *parser);

static bool accept(struct parser *parser, const char *token)
{
    parser->next += strspn(parser->next, " ");
    size_t length = strlen(token);
    bool is_next = strncmp(parser->next, token, length) == 0;
    parser->next += is_next ? length : 0;
    return is_next;
}

/* What stands before `end`. */
static double argument(struct parser *parser, bool counts, const char *end)
{
    if (parser->depth == DEEPEST_NESTING) {
        parser->is_malformed = true;
        parser->next += strlen(parser->next);
        return NAN;
    }
    parser->skipping += !counts;
    parser->depth++;
    double value = alternatives(parser);
    parser->depth--;
    parser->skipping -= !counts;
    parser->is_malformed |= !accept(parser, end);
    return value;
}

static double name_or_number(struct parser *parser)
{
    char name[96];
    size_t length = strspn(parser->next, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.");
    parser->is_malformed |= !length || length >= sizeof name;
    g_strlcpy(name, parser->next, MIN(length + 1, sizeof name));
    parser->next += length;
    if (g_ascii_isdigit(*name))
        return g_ascii_strtod(name, NULL);
    double value = NAN;
    if (!parser->skipping && !parser->lacks_name && !parser->is_malformed)
        parser->lacks_name = !parser->names->value_of(name, &value, parser->names->context);
    return value;
}

static double operand(struct parser *parser)
{
    if (accept(parser, "("))
        return argument(parser, true, ")");
    if (accept(parser, "if(")) {
        bool holds = argument(parser, true, ",") > 0;
        double chosen = argument(parser, holds, ",");
        double otherwise = argument(parser, !holds, ")");
        return holds ? chosen : otherwise;
    }
    bool is_min = accept(parser, "min(");
    if (!is_min && !accept(parser, "max("))
        return name_or_number(parser);
    double first = argument(parser, true, ",");
    double second = argument(parser, true, ")");
    return isnan(first + second) ? NAN : is_min ? MIN(first, second) : MAX(first, second);
}

static double factor(struct parser *parser)
{
    double sign = 1;
    while (accept(parser, "-"))
        sign = -sign;
    return sign * operand(parser);
}

static double product(struct parser *parser)
{
    for (double value = factor(parser);;) {
        if (accept(parser, "*")) {
            value *= factor(parser);
        } else if (accept(parser, "/")) {
            double divisor = factor(parser);
            value = divisor == 0 ? NAN : value / divisor;
        } else {
            return value;
        }
    }
}

static double sum(struct parser *parser)
{
    for (double value = product(parser);;) {
        if (accept(parser, "+"))
            value += product(parser);
        else if (accept(parser, "-"))
            value -= product(parser);
        else
            return value;
    }
}

static double alternatives(struct parser *parser)
{
    bool lacked_name = parser->lacks_name;
    size_t *trail_length = parser->names->trail_length;
    size_t mark = trail_length ? *trail_length : 0;
    double value = sum(parser);
    while (accept(parser, "??")) {
        bool is_needed = parser->lacks_name && !lacked_name;
        if (is_needed && trail_length)
            *trail_length = mark;
        parser->lacks_name = lacked_name;
        parser->skipping += !is_needed;
        double other = sum(parser);
        parser->skipping -= !is_needed;
        value = is_needed ? other : value;
    }
    return value;
}

bool formula_evaluate(const char *formula, const struct formula_names *names, double *value)
{
    struct parser parser = {formula, .names = names};
    *value = alternatives(&parser);
    return !parser.is_malformed && !parser.lacks_name && !*parser.next;
}

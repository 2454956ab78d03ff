#include "cli/options.h"

#include "base/clock.h"
#include "base/parse.h"
#include "cli/help.h"
#include "cli/perf_habits.h"
#include "pmu/event_list.h"

#include <getopt.h>

enum {
    FIRST_LONG_ONLY = 256, /* getopt's value for an option is its letter, or this plus its position */
    HELP_COLUMN = 33,
};

struct bound_option {
    const struct option_spec *spec;
    void *field;
};

struct parser {
    VEC(struct bound_option) options;
    VEC(struct option) long_options;
    GString *letters;
};

static void bind_option(struct parser *parser, const struct option_spec *spec, void *settings)
{
    int argument = !spec->value ? no_argument : spec->value[0] == '[' ? optional_argument : required_argument;
    int code = spec->letter ? spec->letter : FIRST_LONG_ONLY + (int)parser->options.count;
    if (spec->name)
        vec_push(&parser->long_options, (struct option){spec->name, argument, NULL, code});
    if (spec->letter)
        g_string_append_printf(parser->letters, "%c%.*s", spec->letter, argument, "::");
    vec_push(&parser->options, (struct bound_option){spec, settings ? (char *)settings + spec->offset : NULL});
}

static bool is_heading(const struct option_spec *spec)
{
    return !spec->name && !spec->letter;
}

static void print_help(const struct usage *usage, const struct parser *parser)
{
    printf("Usage: %s\n\n%s\n%s", usage->synopsis, usage->description,
           is_heading(parser->options.items->spec) ? "" : "\nOptions:\n");
    VEC_EACH(option, &parser->options) {
        const struct option_spec *spec = option->spec;
        if (is_heading(spec))
            printf("\n%s:\n", spec->help);
        if (is_heading(spec) || !spec->help || spec->letter == 'h')
            continue;
        int width = spec->letter ? printf("  -%c%s", spec->letter, spec->name ? ", " : "") : printf("      ");
        width += printf("%s%s%s%s", spec->name ? "--" : "", spec->name ? spec->name : "", spec->value ? " " : "",
                        spec->value ? spec->value : "");
        printf("%*s%s\n", MAX(HELP_COLUMN - width, 2), "", spec->help);
    }
}

static struct command_help *described;

void options_describe_into(struct command_help *help)
{
    described = help;
}

static void describe(const struct usage *usage, const struct parser *parser)
{
    described->usage = *usage;
    VEC_EACH(option, &parser->options)
        if (option->spec->help && !is_heading(option->spec))
            vec_push(&described->options, *option->spec);
}

static const struct bound_option *option_with_code(const struct parser *parser, int code)
{
    VEC_EACH(option, &parser->options)
        if (code && (option->spec->letter == code || FIRST_LONG_ONLY + (option - parser->options.items) == code))
            return option;
    return NULL;
}

static bool take_value(const struct bound_option *option, const char *text, GError **error)
{
    return option->spec->take ? option->spec->take(option->field, text, error)
                              : parse_choice(text, option->spec->choices, option->field, error);
}

static const char *command_name = "";

void options_name_command(const char *name)
{
    command_name = name;
}

static bool fail_for_unknown(const char *word, GError **error)
{
    bool is_letter = optopt > 0 && optopt < FIRST_LONG_ONLY && !g_str_has_prefix(word, "--");
    g_autofree char *option = is_letter ? g_strdup_printf("-%c", optopt) : g_strndup(word, strcspn(word, "="));
    const char *advice = perf_habit_for_option(command_name, option, NULL);
    return advice ? fail_as(error, ERROR_USAGE, "there is no %s here: %s", option, advice)
                  : fail_as(error, ERROR_USAGE, "unknown option %s", is_letter ? option : word);
}

static bool check_habit(const struct option_spec *spec, const char *text, GError **error)
{
    g_autofree char *option = spec->letter ? g_strdup_printf("-%c", spec->letter) : g_strconcat("--", spec->name, NULL);
    const char *advice = text ? perf_habit_for_option(command_name, option, text) : NULL;
    return !advice || fail_as(error, ERROR_USAGE, "%s does not take '%s': %s", option, text, advice);
}

static bool take_options(const struct usage *usage, const struct parser *parser, int argc, char **argv, GError **error)
{
    opterr = 0;
    for (int code; (code = getopt_long(argc, argv, parser->letters->str, parser->long_options.items, NULL)) != -1;) {
        const struct bound_option *option = option_with_code(parser, code);
        if (code == 'h') {
            (described ? describe : print_help)(usage, parser);
            return false;
        }
        if (code == ':')
            return fail_as(error, ERROR_USAGE, "%s needs a value", argv[optind - 1]);
        if (!option)
            return fail_for_unknown(argv[optind - 1], error);
        /* perf takes "-g none" as well as "-gnone". */
        const char *text = optarg;
        if (!text && option->spec->value && !usage->takes_command && argv[optind] && argv[optind][0] != '-' &&
            !g_file_test(argv[optind], G_FILE_TEST_EXISTS))
            text = argv[optind++];
        if (!check_habit(option->spec, text, error))
            return false;
        if (!take_value(option, text, error)) {
            if (option->spec->name)
                g_prefix_error(error, "--%s: ", option->spec->name);
            return false;
        }
    }
    return true;
}

char **options_parse(const struct usage *usage, const struct option_group *groups, int argc, char **argv,
                     GError **error)
{
    static const struct option_spec help = {"help", 'h', .take = take_nothing, .help = "show this"};
    struct parser parser = {.letters = g_string_new(usage->takes_command ? "+:" : ":")};
    for (const struct option_group *group = groups; group->specs; group++)
        for (const struct option_spec *spec = group->specs; spec->take || spec->choices; spec++)
            bind_option(&parser, spec, group->settings);
    bind_option(&parser, &help, NULL);
    vec_push(&parser.long_options, (struct option){0});

    bool is_parsed = take_options(usage, &parser, argc, argv, error);
    vec_clear(&parser.options);
    vec_clear(&parser.long_options);
    g_string_free(parser.letters, TRUE);
    return is_parsed ? argv + optind : NULL;
}

bool take_flag(void *field, G_GNUC_UNUSED const char *text, G_GNUC_UNUSED GError **error)
{
    return *(bool *)field = true;
}

bool take_nothing(G_GNUC_UNUSED void *field, G_GNUC_UNUSED const char *text, G_GNUC_UNUSED GError **error)
{
    return true;
}

const char *const no_or_yes[] = {"no", "yes", NULL};

bool take_yes_no(void *field, const char *text, GError **error)
{
    unsigned choice;
    if (!parse_choice(text, no_or_yes, &choice, error))
        return false;
    *(bool *)field = choice;
    return true;
}

bool take_text(void *field, const char *text, GError **error)
{
    *(const char **)field = text;
    return *text || fail_as(error, ERROR_USAGE, "the value is empty");
}

bool take_count(void *field, const char *text, GError **error)
{
    return parse_count(text, field, error);
}

bool take_buffer_size(void *field, const char *text, GError **error)
{
    static const char units[] = "KMG";
    char *rest;
    double size = g_ascii_strtod(text, &rest);
    const char *unit = *rest ? strchr(units, g_ascii_toupper(*rest)) : NULL;
    if (unit)
        size *= (double)(1 << 10 * (unit - units + 1));
    rest += unit != NULL;
    if (!(size >= 64 << 10 && size <= 0x1p40) ||
        (*rest && g_ascii_strcasecmp(rest, "B") != 0 && g_ascii_strcasecmp(rest, "iB") != 0))
        return fail_as(error, ERROR_USAGE, "'%s' is not a size from 64K to 1024G; write it like 64M", text);
    *(uint64_t *)field = (uint64_t)size;
    return true;
}

bool take_duration(void *field, const char *text, GError **error)
{
    return parse_duration(text, field, error) &&
           (*(uint64_t *)field || fail_as(error, ERROR_USAGE, "it must be above 0"));
}

bool take_milliseconds(void *field, const char *text, GError **error)
{
    g_autofree char *time = g_strconcat(text, *text && g_ascii_isdigit(text[strlen(text) - 1]) ? "ms" : "", NULL);
    return take_duration(field, time, error) &&
           (*(uint64_t *)field >= NS_PER_MS || fail_as(error, ERROR_USAGE, "it must be at least 1 ms"));
}

bool take_delay(void *field, const char *text, GError **error)
{
    *(uint64_t *)field = 0;
    return strcmp(text, "0") == 0 || take_milliseconds(field, text, error);
}

bool take_cpus(void *field, const char *text, GError **error)
{
    return parse_cpu_list(text, field, error);
}

void append_word(char ***words, const char *word)
{
    size_t count = *words ? g_strv_length(*words) : 0;
    *words = g_renew(char *, *words, count + 2);
    (*words)[count] = g_strdup(word);
    (*words)[count + 1] = NULL;
}

bool take_whole_word(void *field, const char *text, GError **error)
{
    append_word(field, text);
    return *text || fail_as(error, ERROR_USAGE, "the value is empty");
}

bool take_words(void *field, const char *text, GError **error)
{
    g_auto(GStrv) words = g_strsplit(text, ",", -1);
    for (char **word = words; *word; word++)
        append_word(field, g_strstrip(*word));
    return words[0] || fail_as(error, ERROR_USAGE, "the value is empty");
}

bool take_events(void *field, const char *text, GError **error)
{
    g_auto(GStrv) events = event_text_split(text);
    for (char **event = events; *event; event++)
        append_word(field, *event);
    return *text || fail_as(error, ERROR_USAGE, "the value is empty");
}

bool take_numbers(void *field, const char *text, GError **error)
{
    /* Also by white space, for $(pgrep NAME) and $(pidof NAME). */
    number_list *numbers = field;
    g_auto(GStrv) words = g_strsplit_set(text, ", \n", -1);
    for (char **word = words; *word; word++) {
        guint64 number;
        if (g_ascii_string_to_unsigned(*word, 10, 1, INT32_MAX, &number, NULL))
            vec_push(numbers, (uint32_t)number);
        else if (**word)
            return fail_as(error, ERROR_USAGE, "'%s' is not an id", *word);
    }
    return numbers->count || fail_as(error, ERROR_USAGE, "the value is empty");
}

bool parse_percentage(const char *text, double *fraction)
{
    char *end;
    *fraction = g_ascii_strtod(text, &end) / 100;
    return end != text && (!*end || strcmp(end, "%") == 0) && *fraction >= 0;
}

bool parse_choice(const char *text, const char *const *names, unsigned *choice, GError **error)
{
    for (*choice = 0; names[*choice]; ++*choice)
        if (g_ascii_strcasecmp(text, names[*choice]) == 0)
            return true;
    g_autofree char *known = g_strjoinv(", ", (char **)names);
    return fail_as(error, ERROR_USAGE, "'%s' is not one of %s", text, known);
}

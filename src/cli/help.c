#include "cli/help.h"

#include <getopt.h>

enum help_form {
    HELP_TEXT,
    HELP_MANUAL,
    HELP_BASH,
    HELP_ZSH,
    HELP_NAMES,
};

void help_print_overview(FILE *out)
{
    fputs("hotlens tells why a program is slow, and whether a change helped.\n\n"
          "Usage: hotlens [OPTION...] -- CMD [ARG...]\n"
          "       hotlens COMMAND [OPTION...]\n\nCommands:\n",
          out);
    for (const struct command *command = commands; command->name; command++)
        fprintf(out, "  %-9s%s\n", command->name, command->summary);
    fputs("\nhotlens COMMAND --help lists a command's options.\n", out);
}

static void ask_for_help(const struct command *command)
{
    optind = 0;
    command->run(2, (char *[]){(char *)command->name, "--help", NULL}, NULL);
}

static void print_described(enum help_form form, const struct command *only)
{
    command_helps helps = {0};
    for (const struct command *command = commands; command->name; command++) {
        if (only && command != only)
            continue;
        struct command_help help = {.command = command};
        options_describe_into(&help);
        ask_for_help(command);
        vec_push(&helps, help);
    }
    options_describe_into(NULL);
    if (form == HELP_MANUAL)
        help_print_manual(only ? helps.items : NULL);
    else if (form == HELP_BASH)
        help_print_bash(&helps);
    else
        help_print_zsh(&helps);
    VEC_EACH(help, &helps)
        vec_clear(&help->options);
    vec_clear(&helps);
}

static const char *const form_names[] = {"text", "man", "bash", "zsh", "names", NULL};

int cmd_help(int argc, char **argv, GError **error)
{
    static const struct usage usage = {"hotlens help [COMMAND] [--format FORMAT]",
                                       .description = "Lists the commands, or one command's options."};
    static const struct option_spec specs[] = {{"format", 0, "FORMAT",
                                                .help = "text; man; completion for bash or zsh; or the commands' names",
                                                .choices = form_names},
                                               {0}};
    enum help_form form = HELP_TEXT;
    char **operands = options_parse(&usage, (struct option_group[]){{specs, &form}, {0}}, argc, argv, error);
    if (!operands)
        return 0;
    const struct command *chosen = *operands ? command_named(*operands) : NULL;
    if (*operands && !chosen)
        return fail_as(error, ERROR_USAGE, "'%s' is not a command", *operands);
    if (form == HELP_NAMES)
        for (const struct command *command = commands; command->name; command++)
            puts(command->name);
    else if (form != HELP_TEXT)
        print_described(form, chosen);
    else if (chosen)
        ask_for_help(chosen);
    else
        help_print_overview(stdout);
    return 0;
}

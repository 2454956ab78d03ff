/* Manual pages, in the man macros of roff. */
#include "cli/help.h"

/* An unescaped hyphen may be set as a dash, which cannot be pasted into a shell. */
static void put_text(const char *text)
{
    for (const char *next = text; *next; next++) {
        if ((next == text || next[-1] == '\n') && (*next == '.' || *next == '\'' || *next == ' '))
            fputs("\\&", stdout);
        const char *escaped = *next == '-' ? "\\-" : *next == '\\' ? "\\e" : *next == '\'' ? "\\(aq" : NULL;
        if (escaped)
            fputs(escaped, stdout);
        else
            putchar(*next);
    }
}

static void put_line(const char *macros, const char *text)
{
    fputs(macros, stdout);
    put_text(text);
    putchar('\n');
}

static void put_option(const struct option_spec *spec)
{
    fputs(".TP\n\\fB", stdout);
    if (spec->letter)
        printf("\\-%c%s", spec->letter, spec->name ? "\\fR, \\fB" : "");
    if (spec->name) {
        fputs("\\-\\-", stdout);
        put_text(spec->name);
    }
    if (spec->value) {
        fputs(" \\fI", stdout);
        put_text(spec->value);
    }
    put_line("\\fR\n", spec->help);
}

static void put_command(const struct command_help *help)
{
    printf(".SH NAME\nhotlens\\-%s \\- ", help->command->name);
    put_line("", help->command->summary);
    g_auto(GStrv) forms = g_strsplit(help->usage.synopsis, "\n", -1);
    for (char **form = forms; *form; form++)
        put_line(form == forms ? ".SH SYNOPSIS\n" : ".br\n", g_strchug(*form));
    put_line(".SH DESCRIPTION\n", help->usage.description);
    puts(".SH OPTIONS");
    VEC_EACH(option, &help->options)
        put_option(option);
    put_line(".SH EXIT STATUS\n",
             help->command->runs_program
                 ? "That of the program. 125 if hotlens itself fails, 126 if the program cannot be run, and 127 if it "
                   "is not found."
                 : "0; 1 on an error; 2 on wrong usage; 3 if a threshold that was set is crossed.");
    puts(".SH SEE ALSO\n.BR hotlens (1)");
}

static void put_overview(void)
{
    puts(".SH NAME\nhotlens \\- tell why a program is slow, and whether a change helped");
    put_line(".SH SYNOPSIS\n", "hotlens [OPTION...] -- CMD [ARG...]");
    put_line(".br\n", "hotlens COMMAND [OPTION...]");
    puts(".SH COMMANDS");
    for (const struct command *command = commands; command->name; command++) {
        printf(".TP\n.BR hotlens\\-%s (1)\n", command->name);
        put_line("", command->summary);
    }
    put_line(".SH SEE ALSO\n", "The manual, a page for each task, is in share/doc/hotlens under the same prefix.");
}

void help_print_manual(const struct command_help *help)
{
    g_autofree char *title = g_ascii_strup(help ? help->command->name : "", -1);
    printf(".TH HOTLENS%s%s 1 \"\" \"hotlens " HOTLENS_VERSION "\" \"hotlens manual\"\n.ad l\n.nh\n", help ? "\\-" : "",
           title);
    if (help)
        put_command(help);
    else
        put_overview();
}

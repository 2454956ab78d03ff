/* The option tables as a manual: --help, manual pages, and completion for bash and zsh. */
#pragma once

#include "base/vec.h"
#include "cli/commands.h"
#include "cli/options.h"

struct command_help {
    const struct command *command;
    struct usage usage;
    VEC(struct option_spec) options; /* those that are not hidden */
};

typedef VEC(struct command_help) command_helps;

/* Makes options_parse() answer --help by filling `help` instead of printing. NULL ends that. */
void options_describe_into(struct command_help *help);

void help_print_overview(FILE *out);
void help_print_manual(const struct command_help *help); /* NULL for hotlens(1) itself */
void help_print_bash(const command_helps *helps);
void help_print_zsh(const command_helps *helps);

#include "base/error.h"
#include "base/text.h"
#include "cli/help.h"
#include "cli/perf_habits.h"

#include <signal.h>
#include <stdio.h>

enum exit_status {
    EXIT_ERROR = 1,
    EXIT_USAGE = 2,
    /* Those of `env`, for commands that hand on another program's status. */
    EXIT_OWN_FAILURE = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
};

const struct command commands[] = {
    {"profile", "run a command and say where its time goes; the same as hotlens -- CMD", cmd_profile, true},
    {"record", "sample a command, running processes or the machine into a file", cmd_record, true},
    {"count", "count a command's instructions and calls exactly, as Callgrind does", cmd_count, true},
    {"control", "steer a running count", cmd_control, false},
    {"mem", "run a command and say where its loads and stores wait, with SPE, PEBS or IBS", cmd_mem, true},
    {"sched", "record who ran where, at what frequency, and who waited for whom", cmd_sched, true},
    {"trace", "run a command and time its zones, chosen functions, or GL and Vulkan calls", cmd_trace, true},
    {"stat", "count events, and judge a program's health from them", cmd_stat, true},
    {"report", "show the tables and findings of a recording, ours or another tool's", cmd_report, false},
    {"annotate", "show a function's source lines and instructions, with their shares", cmd_annotate, false},
    {"diff", "say whether a change helped, and where, from recordings or by running both", cmd_diff, false},
    {"merge", "combine many files, such as a job's ranks, into one", cmd_merge, false},
    {"script", "print one sample at a time, as perf script does", cmd_script, false},
    {"export", "convert a recording for other tools", cmd_export, false},
    {"query", "ask a recording anything, in SQL", cmd_query, false},
    {"events", "list and search what can be counted, here or on another CPU", cmd_events, false},
    {"doctor", "list what this machine allows, and the cure for what it does not", cmd_doctor, false},
    {"help", "list a command's options; print manual pages and shell completion", cmd_help, false},
    {0},
};

const struct command *command_named(const char *name)
{
    for (const struct command *command = commands; command->name; command++)
        if (strcmp(command->name, name) == 0)
            return command;
    return NULL;
}

static void print_error(const char *message)
{
    g_auto(GStrv) lines = g_strsplit(message, "\n", -1);
    g_autoptr(GString) text = g_string_new("hotlens: ");
    for (char **line = lines; *line; line++) {
        text_append_printable(text, *line);
        g_string_append_c(text, '\n');
    }
    fputs(text->str, stderr);
}

static void do_nothing(G_GNUC_UNUSED int number)
{
}

/* The write that raises the signal then fails instead. Unlike SIG_IGN, a handler does not pass to commands. */
static void survive(int number)
{
    if (signal(number, do_nothing) == SIG_IGN)
        signal(number, SIG_IGN);
}

static int run_command(const struct command *command, int argc, char **argv)
{
    survive(SIGXFSZ);
    if (command->runs_program) /* the program and its status matter more than a report that nobody reads */
        survive(SIGPIPE);
    options_name_command(command->name);
    g_autoptr(GError) error = NULL;
    int status = command->run(argc, argv, &error);
    if (!error)
        return status;
    print_error(error->message);
    int code = error->domain == HOTLENS_ERROR ? error->code : ERROR_FAILED;
    if (code == ERROR_USAGE)
        fprintf(stderr, "See hotlens %s --help.\n", command->name);
    if (!command->runs_program)
        return code == ERROR_USAGE ? EXIT_USAGE : EXIT_ERROR;
    return code == ERROR_NOT_FOUND ? EXIT_NOT_FOUND : code == ERROR_NOT_EXECUTABLE ? EXIT_CANNOT_RUN : EXIT_OWN_FAILURE;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        help_print_overview(stderr);
        return EXIT_USAGE;
    }
    const char *word = argv[1];
    if (strcmp(word, "--version") == 0 || strcmp(word, "version") == 0) {
        puts("hotlens " HOTLENS_VERSION);
        return 0;
    }
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        word = "help";
    if (word[0] == '-')
        return run_command(command_named("profile"), argc, argv);
    g_autofree char *advice = perf_habit_advice(word, argv[2]);
    if (advice) {
        print_error(advice);
        return EXIT_USAGE;
    }
    int skipped = 1 + perf_habit_adds_record(word, argv[2]);
    const struct command *command = command_named(strcmp(word, "list") == 0 ? "events" : word);
    if (command)
        return run_command(command, argc - skipped, argv + skipped);
    g_autofree char *message = g_strdup_printf(
        "'%s' is not a command; hotlens --help lists them\nTo profile a program: hotlens -- %s", word, word);
    print_error(message);
    return EXIT_USAGE;
}

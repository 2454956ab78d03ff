/* Each command gets its own name as argv[0], and returns the exit status. If it sets an error, main() prints that and
 * chooses the status. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#define DEFAULT_FILE "hotlens.data"

struct command {
    const char *name;
    const char *summary;
    int (*run)(int argc, char **argv, GError **error);
    bool runs_program;
};

extern const struct command commands[]; /* ends with one that has no name */

const struct command *command_named(const char *name); /* NULL if there is none */

int cmd_help(int argc, char **argv, GError **error);
int cmd_profile(int argc, char **argv, GError **error);
int cmd_record(int argc, char **argv, GError **error);
int cmd_count(int argc, char **argv, GError **error);
int cmd_control(int argc, char **argv, GError **error);
int cmd_mem(int argc, char **argv, GError **error);
int cmd_sched(int argc, char **argv, GError **error);
int cmd_trace(int argc, char **argv, GError **error);
int cmd_stat(int argc, char **argv, GError **error);
int cmd_events(int argc, char **argv, GError **error);
int cmd_report(int argc, char **argv, GError **error);
int cmd_annotate(int argc, char **argv, GError **error);
int cmd_diff(int argc, char **argv, GError **error);
int cmd_merge(int argc, char **argv, GError **error);
int cmd_script(int argc, char **argv, GError **error);
int cmd_export(int argc, char **argv, GError **error);
int cmd_query(int argc, char **argv, GError **error);
int cmd_doctor(int argc, char **argv, GError **error);

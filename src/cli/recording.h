/* What the commands that sample share: their options, and how they end. */
#pragma once

#include "capture/record.h"
#include "cli/presentation.h"

struct recording_settings {
    struct record_plan plan;
    bool is_quiet;
};

extern const struct option_spec recording_options[];
extern const struct option_spec narrowing_options[]; /* not for a trace such as SPE's, which is saved as it comes */

void recording_settings_clear(struct recording_settings *settings);

typedef struct recording_settings recording_settings;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(recording_settings, recording_settings_clear)

/* The part that counting shares: the command, the targets and the file. */
bool target_settle(struct record_plan *plan, char *const *command, GError **error);
void target_clear(struct record_plan *plan);
void present_after_command(struct run *run, const struct presentation *presentation, GError **error); /* on stderr */

/* Takes the command and checks the plan as a whole. */
bool recording_settle(struct recording_settings *settings, char *const *command, GError **error);

/* As record(), with progress on a terminal while the file is read back. */
void recording_run(const struct recording_settings *settings, bool keeps_stacks, struct run *run,
                   struct record_outcome *outcome, GError **error);

/* The command's exit status. If Ctrl-C ended it, this ends hotlens the same way, so that a shell's loop stops too. */
int recording_exit(const struct record_outcome *outcome);

/* Records, prints the report on stderr, and gives the status to exit with. */
int recording_run_and_report(struct recording_settings *settings, struct presentation *presentation, GError **error);

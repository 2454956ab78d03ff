/* Runs a command and counts its instructions exactly, into Callgrind files. docs/count.md is the manual. */
#pragma once

#include "count/shared.h"

#include <glib.h>

struct count_plan {
    struct count_settings settings;
    char *const *command;
    const char *output;
    char **toggles; /* patterns of --toggle-collect, or NULL */
};

struct count_outcome {
    char **files; /* that were written, even if the run then failed */
    char **notes; /* what the user should know of them; each list may be NULL */
    int exit_status;
    bool was_interrupted; /* the command died of SIGINT */
};

void count_outcome_clear(struct count_outcome *outcome);

typedef struct count_outcome count_outcome;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(count_outcome, count_outcome_clear)

extern const struct count_settings count_default_settings;
extern const char *const cpu_level_names[]; /* by level; ends with NULL */

/* Callgrind's "SIZE,WAYS,LINE_SIZE", in bytes. */
bool cache_geometry_parse(const char *text, struct cache_geometry *geometry, GError **error);

bool count_run(const struct count_plan *plan, struct count_outcome *outcome, GError **error);

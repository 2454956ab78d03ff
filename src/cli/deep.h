/* profile --deep: runs a command as often as the evidence calls for. docs/investigation.md is the manual. */
#pragma once

#include "cli/recording.h"

struct deep_settings {
    bool is_wanted;
    uint64_t limit_ns; /* of each pass but the first; 0 for the default */
};

extern const struct option_spec deep_options[];

/* Prints the report on stderr, and gives the status to exit with. */
int deep_run_and_report(const struct deep_settings *deep, const struct recording_settings *settings,
                        struct presentation *presentation, GError **error);

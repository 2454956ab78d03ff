/* What a plan measures: its CPUs and threads, and its command from start to end. */
#pragma once

#include "capture/child.h"
#include "capture/record.h"

/* Appends the CPUs of -C, or else all that are online. */
bool targets_find_cpus(const struct record_plan *plan, number_list *cpus, GError **error);

/* Replaces `tids` by the threads as they are now, in order; by just -1 for whole CPUs. */
bool targets_find_threads(const struct record_plan *plan, const struct child *child, number_list *tids, GError **error);

/* If threads have started since `tids` was found, updates it and returns true. They may or may not have inherited the
 * events that were being opened, so the only safe course is to open all again. */
bool targets_have_grown(const struct record_plan *plan, const struct child *child, number_list *tids);

/* Whether all the processes and threads that the plan names have ended. */
bool targets_have_exited(const struct record_plan *plan);

enum {
    ATTACH_TRIES = 5
};

void shell_append_word(GString *line, const char *word); /* after a space, and quoted if it needs that */

/* The command and the machine; the strings are kept in `strings`. */
struct run_facts targets_describe(const struct record_plan *plan, GStringChunk *strings);

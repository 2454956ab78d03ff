/* What people who come from perf and Callgrind type, and what serves for it here. */
#pragma once

#include <stdbool.h>

/* For a command of perf's that we lack; else NULL. `next` is the word after it, or NULL. */
char *perf_habit_advice(const char *command, const char *next);

bool perf_habit_adds_record(const char *command, const char *next); /* as in "sched record" */

/* What to do in place of an option such as "-u" or "--uid", or NULL. Without a `value`, it is one that our command does
 * not have. With one, the option is ours too, but that value shows that the other tool's was meant. */
const char *perf_habit_for_option(const char *command, const char *option, const char *value);

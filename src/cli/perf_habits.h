/* What people who come from perf type, where our commands differ from its. */
#pragma once

#include <stdbool.h>

/* For a command of perf's that we lack, a message that says what to run instead; else NULL. `next` may be NULL. */
char *perf_habit_advice(const char *command, const char *next);

/* Whether these are perf's "sched record" or "mem record", whose second word we do not need. */
bool perf_habit_adds_record(const char *command, const char *next);

/* Starts a program that works for hotlens. The measured program starts through capture/child.h. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

#define OWN_PROGRAM "/proc/self/exe"

enum {
    SPAWN_NO_INPUT = -1,
    SPAWN_OWN_INPUT = -2,
};

struct spawn_plan {
    const char *path;
    char *const *argv;
    char *const *environment;
    int input_fd;         /* or one of the above */
    const char *log;      /* takes its standard error, and its output is dropped; with NULL it shares ours */
    const int *shared_fd; /* one more that it keeps, or NULL */
    const sigset_t *mask; /* NULL for ours */
    bool has_own_session;
};

/* Returns 0, or errno's value for the failure. */
int spawn_program(const struct spawn_plan *plan, pid_t *pid);

int shell_exit_status(int wait_status); /* as in $? */

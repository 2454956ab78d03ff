/* The measured command. */
#pragma once

#include "capture/run_watch.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <sys/types.h>

struct child {
    pid_t pid;
    bool has_exited;
    int wait_status;
    struct rusage usage;
    uint64_t started_ns; /* on RECORDING_CLOCK */
    uint64_t exited_ns;
    bool was_timed_out; /* we ended it, because --duration ran out */
    bool is_released;
    int gate_fd; /* one byte on it lets the child exec; errno comes back if that fails */
    char *program;
};

/* Forks a process that waits to exec `argv`, so that it can be attached to first. Call it before any thread is started
 * and before any signal setting or limit is changed: the command must inherit what hotlens itself was given. */
struct child *child_prepare(char *const *argv, GError **error);
struct child *child_prepare_file(const char *file, char *const *argv, GError **error); /* in place of argv[0] */

/* Lets it exec. Fails with ERROR_NOT_FOUND or ERROR_NOT_EXECUTABLE, as `env` would. */
bool child_start(struct child *child, GError **error);

/* The halves of child_start(), for a tracer, which must not block before the child has exec'd or died. */
void child_release(struct child *child);
bool child_confirm_exec(struct child *child, GError **error);

/* Takes the exit status and usage if the command has ended, without blocking. Returns `has_exited`. */
bool child_reap(struct child *child);

int child_exit_status(const struct child *child);      /* as a shell would give it; 0 after a time-out */
bool child_was_interrupted(const struct child *child); /* it died of SIGINT */
void child_free(struct child *child);                  /* accepts NULL; ends one that was never started */

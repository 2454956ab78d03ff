/* The measured command, and what ends a recording. */
#pragma once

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
};

/* Forks a process that waits to exec `argv`, so that it can be attached to first. Call it before any thread is started
 * and before any signal setting or limit is changed: the command must inherit what hotlens itself was given. */
struct child *child_prepare(char *const *argv, GError **error);

/* Lets it exec. Fails with ERROR_NOT_FOUND or ERROR_NOT_EXECUTABLE, as `env` would. */
bool child_start(struct child *child, GError **error);

int child_exit_status(const struct child *child); /* as a shell would give it; 0 after a time-out */
void child_free(struct child *child);             /* accepts NULL; ends one that was never started */

/* Watches for the end: the command exits, the duration runs out or, with no command, a signal arrives.
 * It blocks the signals that it handles, so make it after child_prepare() and before any thread. */
struct run_watch;

struct run_watch *run_watch_new(struct child *child, uint64_t duration_ns); /* NULL and 0 for none */
int run_watch_fd(const struct run_watch *watch); /* readable when run_watch_is_over() has work to do */

/* Does not block. Passes on signals that were sent to hotlens alone, ends the command when its time is up, and reaps
 * it. The duration counts from the first call. */
bool run_watch_is_over(struct run_watch *watch);

void run_watch_free(struct run_watch *watch); /* accepts NULL */

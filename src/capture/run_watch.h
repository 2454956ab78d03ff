/* Watches for the end of a recording: the command exits, the duration runs out or, with no command, a signal arrives.
 * It blocks the signals that it handles, so make it after child_prepare() and before any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct child;
struct run_watch;

struct run_watch *run_watch_new(struct child *child, uint64_t duration_ns); /* NULL and 0 for none */
int run_watch_fd(const struct run_watch *watch); /* readable when run_watch_is_over() has work to do */

/* Does not block. Passes on signals that were sent to hotlens alone, ends the command when its time is up, and reaps
 * it. The duration counts from the first call. */
bool run_watch_is_over(struct run_watch *watch);

/* The same without reaping, for a tracer, whose stops a wait would swallow. True if a child changed state. */
bool run_watch_attend(struct run_watch *watch);
pid_t run_watch_changed_task(const struct run_watch *watch); /* one of those that did, since signals merge */

void run_watch_free(struct run_watch *watch); /* accepts NULL; unblocks the signals */

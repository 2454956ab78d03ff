/* The open events of a scheduler capture, and the ring of each CPU. */
#pragma once

#include "capture/feed.h"

struct sched_rings;

/* Opens `events` on the CPUs, for `pid` or for -1. Borrows both. `total_bytes` may be 0. Fails with ERROR_DENIED if
 * this user may not. */
struct sched_rings *sched_rings_open(const struct perf_events *events, const number_list *cpus, pid_t pid,
                                     uint64_t total_bytes, GError **error);
void sched_rings_free(struct sched_rings *rings); /* accepts NULL */

/* Until a ring needs emptying, `other_fd` is readable, or a round's time is up. */
void sched_rings_wait(struct sched_rings *rings, int other_fd);

/* Feeds what is there. Events outside the two times are dropped, so that all kinds and CPUs start and end together. */
void sched_rings_drain(struct sched_rings *rings, struct feed *feed, uint64_t start_ns, uint64_t end_ns);

void sched_rings_disable(struct sched_rings *rings);
void sched_rings_feed_untold_losses(struct sched_rings *rings, struct feed *feed); /* after the last draining */

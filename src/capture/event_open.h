/* Opening one event, for sampling or counting: what to give up when the kernel refuses, and how to explain a refusal.
 */
#pragma once

#include "capture/permissions.h"

#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/types.h>

int perf_event_open(struct perf_event_attr *attr, pid_t pid, int cpu);
int perf_event_open_with(struct perf_event_attr *attr, pid_t pid, int cpu, int leader_fd, unsigned long flags);

/* Gives up one thing that the kernel may have refused with errno `number`, and leaves errno at that. False if
 * there is nothing left. */
bool event_ask_for_less(struct perf_event_attr *attr, int number);

bool event_errno_is_denial(int number);
struct refusal event_explain(const struct perf_event_attr *attr, pid_t pid, int number);

/* Each is 0 unless the event's read_format has it. */
struct event_totals {
    uint64_t enabled_ns, running_ns;
    uint64_t lost; /* records that it could not write; since Linux 6.0 */
};

struct event_totals event_read_totals(int fd);

/* Fails unless the open events have left descriptors for the output and the files that are read meanwhile. */
bool events_leave_descriptors(bool have_run_out, GError **error);

void raise_soft_limit(int resource);

/* Samples our own child from outside, for users whom the kernel denies perf_event_open. */
#pragma once

#include "capture/child.h"
#include "capture/feed.h"

struct ptrace_plan {
    uint64_t period_ns; /* of each thread's CPU time */
    size_t stack_bytes; /* the most to copy for a sample; 0 for no stacks */
    bool finds_waits;

    /* If set, the kernel samples the CPU time and the tracer only finds waits. It is called at every tick. */
    void (*drain_kernel)(void *context);
    void *context;
};

/* What the samples leave out. */
struct ptrace_gaps {
    char privileged[KERNEL_NAME_LENGTH + 1]; /* the first program that ran untraced to get its privileges, or empty */
    char tracer[KERNEL_NAME_LENGTH + 1];     /* likewise, one that was left to trace its own children */
    uint64_t placeless_ns;                   /* CPU time in samples that have no address */
};

/* Starts the prepared child and samples it, its threads and its children until the watch is over. A sample's period is
 * the CPU time that it stands for. Fails with ERROR_DENIED, before the child has run, if ptrace is refused too. */
bool ptrace_sampler_run(const struct ptrace_plan *plan, struct child *child, struct run_watch *watch, struct feed *feed,
                        struct ptrace_gaps *gaps, GError **error);

/* Why the system refuses something, and the setting that would allow it. hotlens never changes one itself. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum privilege {
    PRIVILEGE_SAMPLE_OWN,    /* perf_event_open on the user's own programs */
    PRIVILEGE_SAMPLE_KERNEL, /* samples in kernel code */
    PRIVILEGE_SAMPLE_ALL,    /* every process: -a and -C */
    PRIVILEGE_PTRACE_CHILD,
    PRIVILEGE_KERNEL_NAMES,
};

/* Short phrases, such as "kernel.perf_event_paranoid is 3" and "sudo sysctl kernel.perf_event_paranoid=2". */
struct refusal {
    char cause[160];
    char cure[160];
};

/* For a privilege that has just been refused. */
struct refusal permissions_explain(enum privilege privilege);

/* A number under /proc/sys/kernel, or `fallback` if it cannot be read. */
long kernel_setting(const char *name, long fallback);

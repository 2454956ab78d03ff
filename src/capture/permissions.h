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

struct refusal refusal_of(const char *cause, const char *cure);

/* For a privilege that has just been refused. */
struct refusal permissions_explain(enum privilege privilege);

/* All that an explanation depends on. */
struct access_settings {
    bool has_perf_events;
    long perf_event_paranoid;
    long kptr_restrict;
    long ptrace_scope;
    bool is_perf_filtered; /* perf_event_open is refused before the kernel looks at its arguments */
    bool has_seccomp_filter;
    bool is_in_container;
    bool has_perfmon; /* CAP_PERFMON or CAP_SYS_ADMIN over the whole machine */
    bool has_sys_admin;
    bool has_syslog;
    bool has_sys_ptrace;
    bool is_traced;
};

struct refusal permissions_explain_under(const struct access_settings *settings, enum privilege privilege);

/* A number under /proc/sys/kernel, or `fallback` if it cannot be read. */
long kernel_setting(const char *name, long fallback);

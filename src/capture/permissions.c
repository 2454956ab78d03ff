#include "capture/permissions.h"

#include "base/file.h"
#include "base/proc_text.h"

#include <errno.h>
#include <limits.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NO_SETTING LONG_MIN

long kernel_setting(const char *name, long fallback)
{
    g_autofree char *text = file_read_text("/proc/sys/kernel/%s", name);
    if (!text)
        return fallback;
    char *end;
    long value = strtol(text, &end, 10);
    return end == text ? fallback : value;
}

/* The kernel rejects unknown flags before it checks any permission, so another answer comes from a filter. */
static bool is_perf_filtered(void)
{
    return syscall(SYS_perf_event_open, NULL, 0, -1, -1, ~0UL) < 0 && errno != EINVAL;
}

/* Capabilities held in a user namespace, as in a rootless container, count for nothing here. */
static bool is_in_user_namespace(void)
{
    g_autofree char *map = file_read_text("/proc/self/uid_map");
    return map && *map && !strstr(map, "4294967295");
}

static struct access_settings read_settings(void)
{
    g_autofree char *status = file_read_text("/proc/self/status");
    unsigned long long capabilities = is_in_user_namespace() ? 0 : proc_text_number(status, "\nCapEff:", 16);
    long paranoid = kernel_setting("perf_event_paranoid", NO_SETTING);
    bool has_filter = proc_text_number(status, "\nSeccomp:", 10) != 0;
    return (struct access_settings){
        .has_perf_events = paranoid != NO_SETTING,
        .perf_event_paranoid = paranoid,
        .kptr_restrict = kernel_setting("kptr_restrict", 0),
        .ptrace_scope = kernel_setting("yama/ptrace_scope", 0),
        .is_perf_filtered = has_filter && is_perf_filtered(),
        .has_seccomp_filter = has_filter,
        .is_in_container = access("/.dockerenv", F_OK) == 0 || access("/run/.containerenv", F_OK) == 0 ||
                           g_getenv("container") || g_getenv("KUBERNETES_SERVICE_HOST"),
        .has_perfmon = capabilities & (1ULL << CAP_PERFMON | 1ULL << CAP_SYS_ADMIN),
        .has_sys_admin = capabilities & 1ULL << CAP_SYS_ADMIN,
        .has_syslog = capabilities & 1ULL << CAP_SYSLOG,
        .has_sys_ptrace = capabilities & 1ULL << CAP_SYS_PTRACE,
        .is_traced = proc_text_number(status, "\nTracerPid:", 10) != 0,
    };
}

struct refusal refusal_of(const char *cause, const char *cure)
{
    struct refusal refusal;
    g_strlcpy(refusal.cause, cause, sizeof refusal.cause);
    g_strlcpy(refusal.cure, cure, sizeof refusal.cure);
    return refusal;
}

static struct refusal blame_setting(const struct access_settings *settings, const char *name, long value, long needed)
{
    struct refusal refusal;
    g_snprintf(refusal.cause, sizeof refusal.cause, "kernel.%s is %ld", name, value);
    g_snprintf(refusal.cure, sizeof refusal.cure, "sudo sysctl kernel.%s=%ld%s", name, needed,
               settings->is_in_container ? " on the host" : "");
    return refusal;
}

static struct refusal blame_security_module(const char *call)
{
    struct refusal refusal = refusal_of("", "allow it in the policy; the audit log names the rule");
    g_snprintf(refusal.cause, sizeof refusal.cause, "a security module (SELinux, AppArmor or lockdown) denies %s",
               call);
    return refusal;
}

static struct refusal explain_perf(const struct access_settings *settings, long highest_paranoid)
{
    if (!settings->has_perf_events)
        return refusal_of("this kernel has no perf events", "use a kernel built with CONFIG_PERF_EVENTS");
    if (settings->is_perf_filtered && settings->is_in_container)
        return refusal_of("the container's seccomp filter denies perf_event_open",
                          "start the container with --cap-add PERFMON");
    if (settings->is_perf_filtered)
        return refusal_of("a seccomp filter denies perf_event_open",
                          "allow it in the sandbox; for Docker, --cap-add PERFMON");

    /* The levels above 2 are Debian's and Ubuntu's own, and their patch may ask for CAP_SYS_ADMIN. */
    bool is_exempt = settings->perf_event_paranoid > 2 ? settings->has_sys_admin : settings->has_perfmon;
    if (settings->perf_event_paranoid <= highest_paranoid || is_exempt)
        return blame_security_module("perf_event_open");

    struct refusal refusal =
        blame_setting(settings, "perf_event_paranoid", settings->perf_event_paranoid, highest_paranoid);
    if (settings->is_in_container && settings->perf_event_paranoid <= 2) {
        g_strlcat(refusal.cause, " and the container lacks CAP_PERFMON", sizeof refusal.cause);
        g_strlcat(refusal.cure, ", or --cap-add PERFMON", sizeof refusal.cure);
    }
    return refusal;
}

static struct refusal explain_ptrace(const struct access_settings *settings)
{
    if (settings->ptrace_scope >= 3)
        return refusal_of("kernel.yama.ptrace_scope is 3", "set it to 1 in /etc/sysctl.d and reboot");
    if (settings->ptrace_scope == 2 && !settings->has_sys_ptrace)
        return blame_setting(settings, "yama.ptrace_scope", 2, 1);
    if (settings->is_traced)
        return refusal_of("a debugger or tracer already follows hotlens and its children", "run hotlens outside it");
    if (settings->has_seccomp_filter)
        return refusal_of("a seccomp filter denies ptrace",
                          "allow it in the sandbox; for Docker, --cap-add SYS_PTRACE");
    return blame_security_module("ptrace");
}

/* Follows kallsyms_show_value() in the kernel. */
static struct refusal explain_kernel_names(const struct access_settings *settings)
{
    if (settings->kptr_restrict >= 2 || (settings->kptr_restrict == 1 && !settings->has_syslog)) {
        struct refusal refusal =
            blame_setting(settings, "kptr_restrict", settings->kptr_restrict, settings->has_syslog ? 1 : 0);
        if (!settings->has_syslog && settings->perf_event_paranoid > 1)
            g_strlcat(refusal.cure, ", with kernel.perf_event_paranoid=1", sizeof refusal.cure);
        return refusal;
    }
    if (!settings->has_syslog && settings->perf_event_paranoid > 1)
        return blame_setting(settings, "perf_event_paranoid", settings->perf_event_paranoid, 1);
    return refusal_of("/proc/kallsyms is missing or masked", "use a kernel built with CONFIG_KALLSYMS, or unmask it");
}

struct refusal permissions_explain_under(const struct access_settings *settings, enum privilege privilege)
{
    switch (privilege) {
    case PRIVILEGE_SAMPLE_OWN:
        return explain_perf(settings, 2);
    case PRIVILEGE_SAMPLE_KERNEL:
        return explain_perf(settings, 1);
    case PRIVILEGE_SAMPLE_ALL:
        return explain_perf(settings, 0);
    case PRIVILEGE_PTRACE_CHILD:
        return explain_ptrace(settings);
    case PRIVILEGE_KERNEL_NAMES:
        return explain_kernel_names(settings);
    }
    g_assert_not_reached();
}

struct refusal permissions_explain(enum privilege privilege)
{
    struct access_settings settings = read_settings();
    return permissions_explain_under(&settings, privilege);
}

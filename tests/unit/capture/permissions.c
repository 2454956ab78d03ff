#include "unit.h"

#include "capture/permissions.h"

static void expect(struct access_settings settings, enum privilege privilege, const char *cause, const char *cure)
{
    struct refusal refusal = permissions_explain_under(&settings, privilege);
    if (!strstr(refusal.cause, cause) || !strstr(refusal.cure, cure))
        fail_msg("\"%s\" and \"%s\" lack \"%s\" or \"%s\"", refusal.cause, refusal.cure, cause, cure);
}

#define SETTINGS(...) ((struct access_settings){.has_perf_events = true, __VA_ARGS__})

TEST(asks_for_the_smallest_change_of_paranoia)
{
    expect(SETTINGS(.perf_event_paranoid = 3), PRIVILEGE_SAMPLE_OWN, "paranoid is 3", "paranoid=2");
    expect(SETTINGS(.perf_event_paranoid = 4), PRIVILEGE_SAMPLE_KERNEL, "paranoid is 4", "paranoid=1");
    expect(SETTINGS(.perf_event_paranoid = 1), PRIVILEGE_SAMPLE_ALL, "paranoid is 1", "paranoid=0");
    expect(SETTINGS(.perf_event_paranoid = 4, .has_perfmon = true), PRIVILEGE_SAMPLE_OWN, "is 4", "paranoid=2");
}

TEST(blames_a_filter_only_if_it_covers_the_call)
{
    expect(SETTINGS(.perf_event_paranoid = 2, .is_perf_filtered = true, .is_in_container = true), PRIVILEGE_SAMPLE_OWN,
           "container's seccomp", "--cap-add PERFMON");
    expect(SETTINGS(.perf_event_paranoid = 3, .has_seccomp_filter = true), PRIVILEGE_SAMPLE_OWN, "is 3", "paranoid=2");
    expect(SETTINGS(.perf_event_paranoid = 2, .is_in_container = true), PRIVILEGE_SAMPLE_ALL, "CAP_PERFMON", "host");
}

TEST(looks_elsewhere_when_the_settings_allow_it)
{
    expect((struct access_settings){0}, PRIVILEGE_SAMPLE_OWN, "no perf events", "CONFIG_PERF_EVENTS");
    expect(SETTINGS(.perf_event_paranoid = 2), PRIVILEGE_SAMPLE_OWN, "security module", "policy");
    expect(SETTINGS(.perf_event_paranoid = 2, .has_perfmon = true), PRIVILEGE_SAMPLE_ALL, "security module", "policy");
    expect(SETTINGS(.ptrace_scope = 1), PRIVILEGE_PTRACE_CHILD, "security module", "policy");
}

TEST(explains_ptrace)
{
    expect(SETTINGS(.ptrace_scope = 2), PRIVILEGE_PTRACE_CHILD, "ptrace_scope is 2", "ptrace_scope=1");
    expect(SETTINGS(.ptrace_scope = 3), PRIVILEGE_PTRACE_CHILD, "ptrace_scope is 3", "reboot");
    expect(SETTINGS(.is_traced = true), PRIVILEGE_PTRACE_CHILD, "tracer", "outside");
}

TEST(explains_kernel_names)
{
    expect(SETTINGS(.kptr_restrict = 1, .perf_event_paranoid = 2), PRIVILEGE_KERNEL_NAMES, "kptr_restrict is 1",
           "kptr_restrict=0, with kernel.perf_event_paranoid=1");
    expect(SETTINGS(.kptr_restrict = 2, .has_syslog = true), PRIVILEGE_KERNEL_NAMES, "is 2", "kptr_restrict=1");
    expect(SETTINGS(.perf_event_paranoid = 2), PRIVILEGE_KERNEL_NAMES, "paranoid is 2", "paranoid=1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(asks_for_the_smallest_change_of_paranoia),
        cmocka_unit_test(blames_a_filter_only_if_it_covers_the_call),
        cmocka_unit_test(looks_elsewhere_when_the_settings_allow_it),
        cmocka_unit_test(explains_ptrace),
        cmocka_unit_test(explains_kernel_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

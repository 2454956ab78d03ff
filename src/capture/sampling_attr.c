#include "capture/sampling_attr.h"

#include "base/clock.h"
#include "base/error.h"
#include "capture/permissions.h"
#include "capture/recorder.h"
#include "formats/perf/encode.h"
#include "pmu/event.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Enough to unwind a leaf that has no frame yet, up to the first caller that does. */
enum {
    FP_STACK_BYTES = 1024
};

int perf_event_open(struct perf_event_attr *attr, pid_t pid, int cpu)
{
    return (int)syscall(SYS_perf_event_open, attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static void ask_for_stacks(const struct record_plan *plan, struct perf_event_attr *attr)
{
    if (plan->call_graph == CALL_GRAPH_NONE)
        return;
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr->exclude_callchain_user = plan->call_graph == CALL_GRAPH_DWARF || plan->call_graph == CALL_GRAPH_LBR;
    if (plan->call_graph == CALL_GRAPH_LBR) {
        attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
                                   PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES;
        return;
    }
    attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attr->sample_regs_user = unwind_register_mask(HOST_ARCH);
    attr->sample_stack_user = plan->stack_bytes                   ? (uint32_t)plan->stack_bytes
                              : plan->call_graph == CALL_GRAPH_FP ? FP_STACK_BYTES
                                                                  : MAX_STACK_BYTES;
}

struct perf_event_attr sampling_attr(const struct record_plan *plan)
{
    struct perf_event_attr attr = {
        .size = PERF_ATTR_SIZE_VER7,
        .sample_type = BASIC_SAMPLE_TYPE,
        .read_format = PERF_FORMAT_LOST,
        .disabled = 1,
        .inherit = !plan_takes_whole_cpus(plan),
        .enable_on_exec = plan_measures_command(plan),
        .sample_id_all = 1,
        .exclude_guest = 1,
        .use_clockid = 1,
        .clockid = RECORDING_CLOCK,
    };
    if (plan->period) {
        /* With PERF_SAMPLE_PERIOD, the kernel ignores the period of a software event and samples every occurrence. */
        attr.sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
        attr.sample_period = plan->period;
    } else {
        attr.freq = 1;
        attr.sample_freq = plan->frequency ? plan->frequency : DEFAULT_FREQUENCY;
    }
    if (plan->events && plan->events[1])
        attr.sample_type |= PERF_SAMPLE_IDENTIFIER;
    ask_for_stacks(plan, &attr);
    return attr;
}

static bool is_denial(int number)
{
    return number == EACCES || number == EPERM || number == ENOSYS;
}

bool sampling_attr_explain(const struct perf_event *event, pid_t pid, GError **error)
{
    int number = errno;
    if (is_denial(number) && pid > 0 && kill(pid, 0) != 0 && errno == EPERM)
        return fail_as(error, ERROR_DENIED, "cannot sample process %d: it is another user's; run hotlens with sudo",
                       pid);
    if (is_denial(number)) {
        struct refusal refusal = permissions_explain(pid == -1                  ? PRIVILEGE_SAMPLE_ALL
                                                     : event->attr.exclude_user ? PRIVILEGE_SAMPLE_KERNEL
                                                                                : PRIVILEGE_SAMPLE_OWN);
        return fail_as(error, ERROR_DENIED, "cannot sample %s%s: %s; to allow it: %s", event->name,
                       pid == -1 ? " on whole CPUs" : "", refusal.cause, refusal.cure);
    }
    if (number == ESRCH)
        return fail_as(error, ERROR_NOT_FOUND, "there is no process or thread %d", pid);
    if (number == EMFILE)
        return fail(error, "too many threads and CPUs for the limit on open files; raise it with ulimit -n");
    if (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
        return fail(error,
                    "--call-graph lbr needs a hardware event on an Intel CPU that keeps call stacks, and %s "
                    "does not give them here; --call-graph auto works everywhere",
                    event->name);
    if (number == ENOENT || number == EOPNOTSUPP || number == ENODEV)
        return fail(error,
                    "this machine cannot sample %s: it has no such hardware counter, as is usual in virtual "
                    "machines; cpu-clock works everywhere",
                    event->name);
    return fail(error, "cannot sample %s: %s", event->name, g_strerror(number));
}

/* Gives up one thing that the kernel may have refused, newest first. False if there is nothing left to give up. */
static bool ask_for_less(struct perf_event_attr *attr, int number)
{
    if ((number == EACCES || number == EPERM) && !attr->exclude_kernel && !attr->exclude_user)
        attr->exclude_kernel = attr->exclude_hv = attr->exclude_callchain_kernel = 1;
    else if (number != EINVAL && number != EOPNOTSUPP)
        return false;
    else if (attr->precise_ip)
        attr->precise_ip--;
    else if (attr->read_format) /* Linux 6.0 */
        attr->read_format = 0;
    else if (attr->build_id) /* Linux 5.12 */
        attr->build_id = 0;
    else if (attr->exclude_guest)
        attr->exclude_guest = 0;
    else
        return false;
    return true;
}

static bool settle(struct perf_event_attr *attr, pid_t pid, int cpu)
{
    int fd;
    while ((fd = perf_event_open(attr, pid, cpu)) < 0)
        if (!ask_for_less(attr, errno))
            return false;
    close(fd);
    return true;
}

static bool add_event(const struct record_plan *plan, const char *name, pid_t pid, int cpu, struct perf_events *events,
                      bool *without_kernel, GError **error)
{
    struct perf_event event = {.attr = sampling_attr(plan), .name = (char *)name};
    struct perf_event_attr *attr = &event.attr;
    if (!event_parse(name, attr, error))
        return false;
    if (!events->list.count)
        attr->mmap = attr->mmap2 = attr->build_id = attr->comm = attr->comm_exec = attr->task = 1;
    attr->exclude_callchain_kernel = attr->exclude_kernel; /* some kernels deny an ordinary user the event otherwise */
    bool wanted_kernel = !attr->exclude_kernel;
    if (!settle(attr, pid, cpu))
        return sampling_attr_explain(&event, pid, error);

    bool lost_kernel = wanted_kernel && attr->exclude_kernel;
    *without_kernel |= lost_kernel;
    const char *suffix = !lost_kernel ? "" : strchr(name, ':') ? "u" : ":u";
    perf_events_add(events, attr, sizeof *attr)->name = g_strconcat(name, suffix, NULL);
    return true;
}

bool sampling_attr_settle(const struct record_plan *plan, pid_t pid, int cpu, struct perf_events *events,
                          bool *without_kernel, GError **error)
{
    if (!plan->events)
        return add_event(plan, "cycles", pid, cpu, events, without_kernel, NULL) ||
               add_event(plan, "cpu-clock", pid, cpu, events, without_kernel, error);
    for (char **name = plan->events; *name; name++)
        if (!add_event(plan, *name, pid, cpu, events, without_kernel, error))
            return false;
    return true;
}

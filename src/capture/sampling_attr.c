#include "capture/sampling_attr.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "capture/memory_events.h"
#include "capture/recorder.h"
#include "formats/perf/encode.h"
#include "pmu/event.h"

#include <errno.h>
#include <unistd.h>

/* Enough to unwind a leaf that has no frame yet, up to the first caller that does. */
enum {
    FP_STACK_BYTES = 1024,
    SWITCH_STACK_BYTES = 32768, /* a ring needs that much room for each switch, and they can be many */
};

static void ask_for_stacks(const struct record_plan *plan, struct perf_event_attr *attr)
{
    if (plan->call_graph == CALL_GRAPH_NONE)
        return;
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    /* Branch records hold only calls, so for a sample in the kernel it is the chain that has the program's place. */
    attr->exclude_callchain_user = plan->call_graph == CALL_GRAPH_DWARF;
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
        .pinned = plan->counts_too && !plan->events, /* so that only the counts take turns on the PMU */
        .inherit = !plan_takes_whole_cpus(plan) && !plan->skips_new_tasks,
        .enable_on_exec = plan_measures_command(plan),
        .sample_id_all = 1,
        .exclude_guest = 1,
        .use_clockid = 1,
        .clockid = RECORDING_CLOCK,
    };
    if (plan->period) {
        attr.sample_period = plan->period;
    } else {
        attr.freq = 1;
        attr.sample_freq = plan->frequency ? plan->frequency : DEFAULT_FREQUENCY;
    }
    attr.sample_type |= plan->branch_types ? PERF_SAMPLE_BRANCH_STACK : 0;
    attr.branch_sample_type = plan->branch_types;
    ask_for_stacks(plan, &attr);
    return attr;
}

void sampling_attr_add_waits(const struct record_plan *plan, bool is_from_kernel, struct perf_events *events)
{
    struct record_plan own = *plan;
    own.period = 1;
    own.branch_types = 0;
    if (!is_from_kernel || (plan->call_graph != CALL_GRAPH_AUTO && plan->call_graph != CALL_GRAPH_FP))
        own.call_graph = CALL_GRAPH_DWARF;
    struct perf_event_attr attr = sampling_attr(&own);
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
    attr.sample_type |= PERF_SAMPLE_IDENTIFIER;
    attr.read_format = events->list.items[0].attr.read_format;
    attr.pinned = 0;
    attr.exclude_callchain_kernel = 1;
    attr.exclude_kernel = !is_from_kernel;
    attr.context_switch = is_from_kernel;
    if (is_from_kernel && !plan->stack_bytes)
        attr.sample_stack_user = MIN(attr.sample_stack_user, SWITCH_STACK_BYTES);
    struct perf_event *event = perf_events_add(events, &attr, sizeof attr);
    event->name = g_strdup(OFF_CPU_EVENT_NAME);
    event->starts_waits = true;
    perf_events_add_id(events, event, OUTSIDE_WAIT_ID);
}

bool sampling_attr_may_sample_switches(pid_t pid, int cpu)
{
    struct perf_event_attr attr = {.size = PERF_ATTR_SIZE_VER7,
                                   .type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_CONTEXT_SWITCHES,
                                   .disabled = 1};
    AUTO_FD int fd = perf_event_open(&attr, pid, cpu);
    return fd >= 0;
}

bool sampling_attr_explain(const struct perf_event *event, pid_t pid, GError **error)
{
    int number = errno;
    bool is_denied = event_errno_is_denial(number);
    if (number == ESRCH)
        return fail_as(error, ERROR_NOT_FOUND, "there is no process or thread %d", pid);
    bool wants_branches = !is_denied && number != EMFILE && (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK);
    if (wants_branches && !(event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK))
        return fail(
            error,
            "branch stacks need a hardware event on a CPU that records branches (Intel LBR, AMD Zen 4, Arm BRBE), "
            "and %s does not give them here; -e branch samples mispredictions without them",
            event->name);
    if (wants_branches)
        return fail(error,
                    "--call-graph lbr needs a hardware event on an Intel CPU that keeps call stacks, and %s "
                    "does not give them here; --call-graph auto works everywhere",
                    event->name);
    struct refusal refusal = event_explain(&event->attr, pid, number);
    return fail_as(error, is_denied ? ERROR_DENIED : ERROR_FAILED, "cannot sample %s%s: %s; %s%s", event->name,
                   is_denied && pid == -1 ? " on whole CPUs" : "", refusal.cause, is_denied ? "to allow it: " : "",
                   refusal.cure);
}

struct settling {
    const struct record_plan *plan;
    pid_t pid;
    int cpu;
    struct perf_events *events;
    bool *without_kernel;
    int leader_fd; /* of the group at hand, or -1 */
};

static bool settle(struct settling *settling, struct perf_event *event)
{
    if (!event->follows_leader)
        file_close(&settling->leader_fd);
    int cpu = event->cpus ? (int)event->cpus->items[0] : settling->cpu;
    int fd;
    while ((fd = perf_event_open_with(&event->attr, settling->pid, cpu, settling->leader_fd, 0)) < 0)
        if (!event_ask_for_less(&event->attr, errno))
            return false;
    if (event->follows_leader)
        close(fd);
    else
        settling->leader_fd = fd;
    return true;
}

static void choose_rate(const struct record_plan *plan, const struct event_spec *spec, struct perf_event_attr *attr)
{
    /* As in perf, each occurrence of a tracepoint or a breakpoint is a sample. */
    bool is_rare = attr->type == PERF_TYPE_TRACEPOINT || attr->type == PERF_TYPE_BREAKPOINT;
    if (is_rare && !spec->has_own_rate && !plan->period && !plan->frequency) {
        attr->freq = 0;
        attr->sample_period = 1;
    }
    /* With PERF_SAMPLE_PERIOD, the kernel ignores the period of a software event and samples every occurrence. */
    attr->sample_type &= ~(uint64_t)PERF_SAMPLE_PERIOD;
    if (attr->freq) {
        attr->sample_type |= PERF_SAMPLE_PERIOD;
        attr->sample_freq = MIN(attr->sample_freq, (uint64_t)kernel_setting("perf_event_max_sample_rate", 100000));
    }
}

static bool add_event(struct settling *settling, const struct event_spec *spec, bool follows_leader, GError **error)
{
    if (spec->absence)
        return fail(error, "cannot sample %s: %s; %s", spec->name, spec->absence, spec->cure);
    if (spec->is_tool || (spec->pmu && spec->pmu->is_machine_wide))
        return fail(error, "%s cannot be sampled; hotlens stat counts it", spec->name);
    struct perf_event event = {spec->attr, spec->name, .follows_leader = follows_leader, .cpus = spec->cpus};
    struct perf_event_attr *attr = &event.attr;
    if (!memory_attr_adjust(settling->plan, spec, attr, error))
        return false;
    choose_rate(settling->plan, spec, attr);
    attr->sample_type |= attr->type == PERF_TYPE_TRACEPOINT ? PERF_SAMPLE_RAW : 0;
    attr->exclude_callchain_kernel = attr->exclude_kernel; /* some kernels deny an ordinary user the event otherwise */
    if (attr->precise_ip || event_is_ibs(spec))
        attr->exclude_callchain_user = 0; /* only the chain has the address that goes with the stack copy */
    bool wanted_kernel = !attr->exclude_kernel;
    if (!settle(settling, &event)) {
        /* Most kernels' IBS cannot leave the kernel out, so the first refusal was the one that matters. */
        if (event_is_ibs(spec) && wanted_kernel && attr->exclude_kernel && errno == EINVAL) {
            attr->exclude_kernel = 0;
            errno = EACCES;
        }
        return sampling_attr_explain(&event, settling->pid, error);
    }

    bool lost_kernel = wanted_kernel && attr->exclude_kernel;
    *settling->without_kernel |= lost_kernel;
    struct perf_event *added = perf_events_add(settling->events, attr, sizeof *attr);
    added->name = event_name_with_modifier(spec->name, lost_kernel ? "u" : "");
    added->follows_leader = follows_leader;
    added->cpus = spec->cpus;
    added->is_spe = pmu_is_spe(spec->pmu);
    return true;
}

static bool add_events(struct settling *settling, const struct record_plan *plan, GError **error)
{
    struct perf_event_attr base = sampling_attr(plan);
    g_auto(event_list) specs = {0};
    if (!plan_parse_events(plan, &base, &specs, error))
        return false;
    /* One event brings the records of tasks and mappings, so it has to be on every CPU, and never stopped as SPE is. */
    bool has_spe = false;
    VEC_EACH(spec, &specs)
        has_spe |= pmu_is_spe(spec->pmu);
    if (has_spe && plan->records_waits)
        return fail_as(error, ERROR_USAGE, "--off-cpu does not go with SPE");
    size_t tracker = specs.items[0].cpus || has_spe ? specs.count : 0;
    base.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK; /* which no software event can give */
    base.branch_sample_type = 0;
    if (tracker)
        event_list_parse(pmu_this_host(), "dummy:u", &base, &specs, NULL);
    struct perf_event_attr *attr = &specs.items[tracker].attr;
    attr->mmap = attr->mmap2 = attr->build_id = attr->comm = attr->comm_exec = attr->task = 1;
    attr->mmap_data = has_spe || plan->samples_memory;
    attr->context_switch = has_spe; /* its records need not say whose they are */

    bool is_added = true;
    VEC_EACH(spec, &specs) {
        spec->attr.sample_type |= specs.count > 1 || plan->records_waits ? PERF_SAMPLE_IDENTIFIER : 0;
        bool follows_leader = spec->group && spec > specs.items && spec[-1].group == spec->group;
        is_added = is_added && add_event(settling, spec, follows_leader, error);
    }
    file_close(&settling->leader_fd);
    if (!is_added)
        perf_events_clear(settling->events);
    return is_added;
}

/* Events of one name are reported as one. Apart, a profile would leave out what ran on a hybrid CPU's other cores. */
static void join_kinds_of_core(struct perf_events *events)
{
    VEC_EACH(event, &events->list) {
        if (event->cpus) {
            g_free(event->name);
            event->name = event_name(&event->attr);
        }
    }
}

bool sampling_attr_settle(const struct record_plan *plan, pid_t pid, int cpu, struct perf_events *events,
                          bool *without_kernel, GError **error)
{
    struct settling settling = {plan, pid, cpu, events, .leader_fd = -1};
    settling.without_kernel = without_kernel;
    if (plan->events)
        return add_events(&settling, plan, error);
    struct record_plan usual = *plan;
    usual.events = (char *[]){"cycles", NULL};
    if (add_events(&settling, &usual, NULL)) {
        join_kinds_of_core(events);
        return true;
    }
    usual.events[0] = "cpu-clock";
    return add_events(&settling, &usual, error);
}

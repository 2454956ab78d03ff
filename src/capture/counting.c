#include "capture/counting.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "capture/event_open.h"
#include "capture/kind_clock.h"
#include "capture/targets.h"
#include "formats/stat/writer.h"
#include "pmu/catalog.h"
#include "pmu/event.h"
#include "pmu/metric_plan.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Where an event is opened. Those with one scope are adjacent, and add up. */
struct place {
    const char *scope;
    pid_t pid; /* or a cgroup's descriptor */
    int cpu;
    unsigned long flags;
};

typedef VEC(struct place) place_list;

/* As read() gives it. */
struct reading {
    uint64_t value, enabled_ns, running_ns;
};

struct slot {
    const char *scope;
    int fd;
    bool leads;
    const struct kind_clock *clock; /* for a task's event on a hybrid CPU */
    struct reading last;
};

struct counted_event {
    VEC(struct slot) slots;
    bool is_settled; /* it has opened once, so its attr stays as it is */
    bool lost_kernel, left_group;
};

struct counting {
    const struct stat_plan *plan;
    const struct child *child;
    struct count_choice choice;
    struct counted_event *events; /* one for each of the choice's */
    place_list places;
    VEC(struct kind_clock) clocks; /* by place, then by core PMU; on hybrid CPUs only */
    GStringChunk *strings;
    uint64_t read_ns, stopped_ns;
    bool lacks_descriptors;
};

static const char *keep(struct counting *counting, char *text)
{
    const char *kept = g_string_chunk_insert_const(counting->strings, text);
    g_free(text);
    return kept;
}

struct counting *counting_new(const struct stat_plan *plan, GError **error)
{
    struct counting *counting = g_new(struct counting, 1);
    *counting = (struct counting){plan, .strings = g_string_chunk_new(1024)};
    bool is_chosen = count_choose(plan, &counting->choice, error);
    counting->events = g_new0(struct counted_event, counting->choice.events.count);
    if (!is_chosen)
        counting_free(g_steal_pointer(&counting));
    return counting;
}

static void close_slots(struct counted_event *event)
{
    VEC_EACH(slot, &event->slots)
        file_close(&slot->fd);
    vec_clear(&event->slots);
}

void counting_close(struct counting *counting)
{
    for (size_t i = 0; i < counting->choice.events.count; i++)
        close_slots(&counting->events[i]);
    VEC_EACH(place, &counting->places)
        if (place->flags && (place == counting->places.items || place[-1].pid != place->pid))
            close(place->pid);
    vec_clear(&counting->places);
    VEC_EACH(clock, &counting->clocks)
        kind_clock_close(clock);
    vec_clear(&counting->clocks);
}

void counting_free(struct counting *counting)
{
    if (!counting)
        return;
    counting_close(counting);
    count_choice_clear(&counting->choice);
    g_string_chunk_free(counting->strings);
    g_free(counting->events);
    g_free(counting);
}

static const char *cpu_scope(struct counting *counting, uint32_t cpu)
{
    return counting->plan->per_cpu ? keep(counting, g_strdup_printf("CPU%u", cpu)) : SCOPE_COMMAND;
}

static const char *thread_scope(struct counting *counting, uint32_t tid)
{
    if (!counting->plan->per_thread)
        return SCOPE_COMMAND;
    g_autofree char *name = file_read_text("/proc/%u/comm", tid);
    return keep(counting, g_strdup_printf("%s-%u", name ? g_strchomp(name) : "", tid));
}

static bool add_cgroup(struct counting *counting, const char *name, const number_list *cpus, GError **error)
{
    /* The first version's own hierarchy, a mixed system's second version, or the usual mount. */
    static const char *const roots[] = {"/sys/fs/cgroup/perf_event", "/sys/fs/cgroup/unified", "/sys/fs/cgroup"};
    const char *const *root = roots;
    while (root[0] != roots[2] && !g_file_test(*root, G_FILE_TEST_IS_DIR))
        root++;
    g_autofree char *path = g_build_filename(g_str_has_prefix(name, roots[2]) ? "" : *root, name, NULL);
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return fail(error, "there is no cgroup %s: %s: %s", name, path, g_strerror(errno));
    const char *scope = keep(counting, g_strconcat(CGROUP_SCOPE_PREFIX, name, NULL));
    VEC_EACH(cpu, cpus)
        vec_push(&counting->places, (struct place){scope, fd, (int)*cpu, PERF_FLAG_PID_CGROUP});
    return true;
}

static bool find_places(struct counting *counting, const number_list *tids, GError **error)
{
    const struct stat_plan *plan = counting->plan;
    if (!plan_takes_whole_cpus(&plan->target)) {
        VEC_EACH(tid, tids)
            vec_push(&counting->places, (struct place){thread_scope(counting, *tid), (pid_t)*tid, .cpu = -1});
        return true;
    }
    number_list cpus = {0};
    bool is_found = targets_find_cpus(&plan->target, &cpus, error);
    for (char **name = plan->cgroups; is_found && name && *name; name++)
        is_found = add_cgroup(counting, *name, &cpus, error);
    VEC_EACH(cpu, &cpus)
        if (!plan->cgroups)
            vec_push(&counting->places, (struct place){cpu_scope(counting, *cpu), -1, .cpu = (int)*cpu});
    vec_clear(&cpus);
    return is_found;
}

static bool is_machine_wide(const struct event_spec *spec)
{
    return spec->pmu && spec->pmu->is_machine_wide;
}

/* Once for each CPU that the PMU lists: on any other, the same traffic would be counted again. */
static place_list machine_wide_places(struct counting *counting, size_t event)
{
    place_list places = {0};
    VEC_EACH(cpu, &counting->choice.events.items[event].pmu->cpus) {
        g_autofree char *socket =
            pmu_host_read(pmu_this_host(), "sys/devices/system/cpu/cpu%u/topology/physical_package_id", *cpu);
        bool is_by_socket = event >= counting->choice.first_bandwidth_event && socket && g_ascii_isdigit(*socket);
        const char *scope = is_by_socket ? keep(counting, g_strconcat("S", socket, NULL)) : cpu_scope(counting, *cpu);
        vec_push(&places, (struct place){scope, -1, .cpu = (int)*cpu});
    }
    return places;
}

static void refuse(struct counting *counting, size_t event, struct refusal refusal)
{
    struct event_spec *spec = &counting->choice.events.items[event];
    spec->absence = g_strdup(refusal.cause);
    spec->cure = g_strdup(refusal.cure);
}

/* These happen only in the kernel, so without it they would open and count 0. */
static bool needs_kernel(const struct event_spec *spec)
{
    const struct perf_event_attr *attr = &spec->attr;
    if (attr->type == PERF_TYPE_SOFTWARE)
        return attr->config == PERF_COUNT_SW_CONTEXT_SWITCHES || attr->config == PERF_COUNT_SW_CPU_MIGRATIONS ||
               attr->config == PERF_COUNT_SW_CGROUP_SWITCHES;
    return (attr->type == PERF_TYPE_TRACEPOINT && !g_str_has_prefix(spec->name, "syscalls:")) ||
           (spec->pmu && !spec->pmu->is_core);
}

static int open_at(struct event_spec *spec, const struct place *place, int leader_fd)
{
    bool follows_task = place->cpu < 0;
    spec->attr.disabled = leader_fd < 0;
    spec->attr.inherit = follows_task;
    /* Also where it starts sooner: without this, Arm's driver leaves it out when it checks that a group fits. */
    spec->attr.enable_on_exec = leader_fd < 0;
    int fd = perf_event_open_with(&spec->attr, place->pid, place->cpu, leader_fd, place->flags);
    if (fd >= 0 || errno != EMFILE)
        return fd;
    raise_soft_limit(RLIMIT_NOFILE);
    return perf_event_open_with(&spec->attr, place->pid, place->cpu, leader_fd, place->flags);
}

/* The first opening, which finds what the kernel will grant. */
static int settle(struct counting *counting, size_t index, const struct place *place, int leader_fd)
{
    struct event_spec *spec = &counting->choice.events.items[index];
    struct counted_event *event = &counting->events[index];
    const struct perf_event_attr wanted = spec->attr;
    int fd;
    int number = 0;
    while ((fd = open_at(spec, place, leader_fd)) < 0) {
        number = errno;
        bool would_count_nothing = event_errno_is_denial(number) && (needs_kernel(spec) || place->cpu >= 0);
        if (would_count_nothing || !event_ask_for_less(&spec->attr, number))
            break;
    }
    if (fd < 0 && leader_fd >= 0 && number != ESRCH && !event_errno_is_denial(number)) {
        spec->attr = wanted;
        event->left_group = true;
        return settle(counting, index, place, -1);
    }
    event->is_settled = fd >= 0;
    event->lost_kernel = fd >= 0 && spec->attr.exclude_kernel && !wanted.exclude_kernel;
    errno = number;
    return fd;
}

static const struct kind_clock *clock_for(struct counting *counting, const struct event_spec *spec,
                                          const struct place *place)
{
    const struct pmu_host *host = pmu_this_host();
    if (place->cpu >= 0 || !spec->cpus || !spec->pmu->is_core)
        return NULL;
    vec_extend_to(&counting->clocks, counting->places.count * host->core_count);
    struct kind_clock *clock = counting->clocks.items + (size_t)(place - counting->places.items) * host->core_count +
                               (spec->pmu - host->pmus.items);
    if (!clock->fds.count &&
        kind_clock_open(clock, place->pid, spec->cpus, plan_measures_command(&counting->plan->target)) == EMFILE)
        counting->lacks_descriptors = true;
    return clock;
}

/* Returns the descriptor that leads the group from here on. */
static int open_member(struct counting *counting, size_t index, const struct place *place, int leader_fd)
{
    struct event_spec *spec = &counting->choice.events.items[index];
    struct counted_event *event = &counting->events[index];
    if (spec->absence || spec->is_tool ||
        (spec->cpus && place->cpu >= 0 && !number_list_has(spec->cpus, (uint32_t)place->cpu)))
        return leader_fd;
    int fd = event->is_settled ? open_at(spec, place, event->left_group ? -1 : leader_fd)
                               : settle(counting, index, place, leader_fd);
    if (fd >= 0)
        vec_push(&event->slots,
                 (struct slot){place->scope, fd, spec->attr.disabled, .clock = clock_for(counting, spec, place)});
    else if (errno == ENOENT && place->flags && spec->attr.type == PERF_TYPE_SOFTWARE)
        refuse(counting, index,
               refusal_of("the cgroup has no perf_event controller",
                          "mount that controller, or enable any in the parent's cgroup.subtree_control"));
    else if (errno == EMFILE)
        counting->lacks_descriptors = true;
    else if (errno != ESRCH) /* the thread has just exited */
        refuse(counting, index, event_explain(&spec->attr, place->cpu < 0 ? place->pid : -1, errno));
    return leader_fd < 0 && !event->left_group ? fd : leader_fd;
}

static void open_events(struct counting *counting)
{
    const event_list *specs = &counting->choice.events;
    for (size_t first = 0, end; first < specs->count; first = end) {
        const struct event_spec *leader = &specs->items[first];
        for (end = first + 1; leader->group && end < specs->count && specs->items[end].group == leader->group;)
            end++;
        place_list own = is_machine_wide(leader) ? machine_wide_places(counting, first) : (place_list){0};
        VEC_EACH(place, is_machine_wide(leader) ? &own : &counting->places) {
            int leader_fd = -1;
            for (size_t i = first; i < end; i++)
                leader_fd = open_member(counting, i, place, leader_fd);
        }
        vec_clear(&own);
    }
}

/* A command has its usage to show in any case. */
static bool check_something_counts(const struct counting *counting, GError **error)
{
    const event_list *specs = &counting->choice.events;
    const struct event_spec *refused = NULL;
    for (size_t i = specs->count; i-- > 0;) {
        if (counting->events[i].slots.count && !specs->items[i].absence)
            return true;
        refused = specs->items[i].absence ? &specs->items[i] : refused;
    }
    if (plan_measures_command(&counting->plan->target))
        return true;
    return refused ? fail(error, "cannot count %s: %s; %s", refused->name, refused->absence, refused->cure)
                   : fail(error, "there is no such thread, or nothing to count");
}

bool counting_open(struct counting *counting, const struct child *child, GError **error)
{
    const struct record_plan *target = &counting->plan->target;
    counting->child = child;
    number_list tids = {0};
    bool is_open = targets_find_threads(target, child, &tids, error);
    for (int try = 1; is_open; try++) {
        counting_close(counting);
        if ((is_open = find_places(counting, &tids, error)))
            open_events(counting);
        if (try == ATTACH_TRIES || !target->processes.count || !targets_have_grown(target, child, &tids))
            break;
    }
    vec_clear(&tids);
    return is_open && events_leave_descriptors(counting->lacks_descriptors, error) &&
           check_something_counts(counting, error);
}

static void control(const struct counting *counting, unsigned long request)
{
    bool waits_for_exec = request == PERF_EVENT_IOC_ENABLE && plan_measures_command(&counting->plan->target);
    VEC_EACH(clock, &counting->clocks)
        if (!waits_for_exec)
            kind_clock_control(clock, request);
    for (size_t i = 0; i < counting->choice.events.count; i++)
        VEC_EACH(slot, &counting->events[i].slots)
            if (slot->leads && !(waits_for_exec && counting->choice.events.items[i].attr.inherit))
                ioctl(slot->fd, request, 0);
}

void counting_start(struct counting *counting)
{
    control(counting, PERF_EVENT_IOC_ENABLE);
    counting->read_ns = clock_now_ns();
    counting->stopped_ns = 0;
}

void counting_stop(struct counting *counting)
{
    counting->stopped_ns = clock_now_ns();
    control(counting, PERF_EVENT_IOC_DISABLE);
}

/* Each place is scaled by itself, and those that never ran are taken to be like the rest. */
static void add_up(struct slot *first, const struct slot *end, struct count *count)
{
    double enabled_ns = 0;
    double covered_ns = 0;
    bool is_read = true;
    for (struct slot *slot = first; slot < end; slot++) {
        struct reading now = slot->last;
        is_read &= read(slot->fd, &now, sizeof now) == sizeof now; /* a pinned event that lost its counter gives 0 */
        double running = (double)(now.running_ns - slot->last.running_ns);
        double enabled = kind_clock_limit(slot->clock, (double)(now.enabled_ns - slot->last.enabled_ns), running);
        enabled_ns += enabled;
        covered_ns += running > 0 ? enabled : 0;
        count->running_ns += running;
        count->value += (double)(now.value - slot->last.value) * (running > 0 ? MAX(enabled / running, 1) : 1);
        slot->last = now;
    }
    count->state = is_read && (covered_ns > 0 || enabled_ns == 0) ? COUNT_MEASURED : COUNT_NOT_COUNTED;
    count->missed = enabled_ns > 0 ? MAX(1 - count->running_ns / enabled_ns, 0) : 0;
    count->value *= covered_ns > 0 ? enabled_ns / covered_ns : 1;
}

static void read_event(struct counting *counting, size_t index, count_list *counts)
{
    const struct event_spec *spec = &counting->choice.events.items[index];
    struct counted_event *event = &counting->events[index];
    const struct count blank = {
        SCOPE_COMMAND, event->lost_kernel ? keep(counting, event_name_with_modifier(spec->name, "u")) : spec->name,
        event_counts_time(&spec->attr) || spec->is_tool ? "ns" : spec->unit,
        .group = event->left_group ? 0 : spec->group};
    if (spec->absence || spec->is_tool) {
        vec_push(counts, blank);
        return;
    }
    struct slot *all_end = event->slots.count ? event->slots.items + event->slots.count : NULL;
    for (struct slot *first = event->slots.items, *end; first != all_end; first = end) {
        for (end = first; end < all_end && end->scope == first->scope;)
            end++;
        struct count count = blank;
        count.scope = first->scope;
        add_up(first, end, &count);
        count.value *= spec->scale;
        vec_push(counts, count);
    }
}

static bool has_whole_usage(const struct counting *counting)
{
    const struct stat_plan *plan = counting->plan;
    return counting->stopped_ns && plan_measures_command(&plan->target) && !plan->interval_ns && !plan->target.events &&
           !plan->target.delay_ns;
}

size_t counting_read(struct counting *counting, count_list *counts)
{
    const struct child *child = counting->child;
    VEC_EACH(clock, &counting->clocks)
        kind_clock_read(clock);
    for (size_t i = 0; i < counting->choice.events.count; i++)
        read_event(counting, i, counts);
    size_t asked_for = counts->count;
    if (counting->plan->is_beside_sampler)
        return asked_for;
    uint64_t now_ns = counting->stopped_ns ? counting->stopped_ns : clock_now_ns();
    counts_add_own(counts, COUNTER_WALL_TIME, "ns", (double)(now_ns - counting->read_ns));
    counting->read_ns = now_ns;
    if (has_whole_usage(counting))
        counts_add_usage(child, true, counts);
    else if (child && child->has_exited && plan_measures_command(&counting->plan->target))
        counts_add_times_and_memory(&child->usage, counts);
    return asked_for;
}

static bool is_replaced_by_usage(const struct counting *counting, const struct event_spec *spec)
{
    return has_whole_usage(counting) && words_have("page-faults major-faults context-switches", spec->name);
}

/* One caveat for all the events that share a cause. */
static void write_refusals(const struct counting *counting, GString *out)
{
    const event_list *specs = &counting->choice.events;
    g_autoptr(GHashTable) told = g_hash_table_new(g_str_hash, g_str_equal);
    VEC_EACH(spec, specs) {
        if (!spec->absence || is_replaced_by_usage(counting, spec) || !g_hash_table_add(told, spec->absence))
            continue;
        g_autoptr(GString) message = g_string_new(NULL);
        VEC_EACH(other, specs)
            if (g_strcmp0(other->absence, spec->absence) == 0 && !is_replaced_by_usage(counting, other))
                g_string_append_printf(message, "%s%s", message->len ? ", " : "", other->name);
        g_string_append(message, " could not be counted");
        const char *id = strcmp(spec->absence, NO_PMU_CAUSE) == 0 ? "no_hardware_counters" : "event_not_opened";
        stat_write_caveat(out, &(struct caveat){id, message->str, spec->absence, spec->cure});
    }
}

static void write_concessions(const struct counting *counting, GString *out)
{
    bool lost_kernel = false;
    for (size_t i = 0; i < counting->choice.events.count; i++) {
        const struct event_spec *spec = &counting->choice.events.items[i];
        lost_kernel |= counting->events[i].lost_kernel;
        if (!counting->events[i].left_group || spec->is_weak || spec->absence)
            continue;
        g_autofree char *message = g_strdup_printf("%s was counted outside its group", spec->name);
        stat_write_caveat(out, &(struct caveat){"group_too_large", message, "the group does not fit the counters",
                                                "split the group"});
    }
    if (!lost_kernel)
        return;
    struct refusal refusal = permissions_explain(PRIVILEGE_SAMPLE_KERNEL);
    stat_write_caveat(out, &(struct caveat){"kernel_not_counted", "Events marked :u leave out the kernel",
                                            refusal.cause, refusal.cure});
}

void counting_write_notes(struct counting *counting, GString *out)
{
    if (counting->plan->is_beside_sampler)
        return;
    write_refusals(counting, out);
    write_concessions(counting, out);
    bool has_pmu = pmu_this_host()->core_count;
    for (unsigned i = 0; i < counting->choice.impossible->len; i++) {
        const char *name = counting->choice.impossible->pdata[i];
        g_autofree char *message = g_strdup_printf("-M %s could not be counted", name);
        struct caveat caveat = {"metric_not_counted", message, NO_PMU_CAUSE, NO_PMU_CURE};
        if (strcmp(name, BANDWIDTH_SET) == 0) {
            caveat.cause = "sysfs lists no HiSilicon DDRC or L3C, Intel IMC or AMD UMC";
            caveat.cure = "load the uncore driver, outside any virtual machine";
        } else if (has_pmu) {
            caveat.cause = "this CPU lacks its events, or hotlens has no formula for it";
            caveat.cure = "hotlens events --table metrics lists those that it has";
        }
        stat_write_caveat(out, &caveat);
    }
}

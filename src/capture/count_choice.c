#include "capture/count_choice.h"

#include "base/file.h"
#include "capture/event_open.h"
#include "pmu/metric_plan.h"
#include "pmu/uncore.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

void count_describe_machine(const struct record_plan *target, struct counters *machine)
{
    struct pmu_host *host = pmu_host_scan(pmu_this_host());
    machine->has_no_pmu = !host->core_count;
    machine->cpu_id = host->core_count ? pmu_host_cpu_id(host) : NULL;
    machine->slots = pmu_host_slots(host);
    machine->has_smt = host->core_count && pmu_host_has_smt(host);
    machine->takes_whole_cpus = plan_takes_whole_cpus(target);
    machine->installed_memory = (double)sysconf(_SC_PHYS_PAGES) * getpagesize();
}

/* Only the kernel knows which of its generic events a CPU has. A denial is explained later, by name. */
static bool can_count(const char *name, G_GNUC_UNUSED void *context)
{
    g_auto(event_list) events = {0};
    if (!event_list_parse(pmu_this_host(), name, NULL, &events, NULL) || events.items[0].absence)
        return false;
    struct perf_event_attr attr = events.items[0].attr;
    if (attr.type != PERF_TYPE_HARDWARE && attr.type != PERF_TYPE_HW_CACHE)
        return true;
    attr.disabled = attr.exclude_kernel = attr.exclude_hv = 1;
    AUTO_FD int fd = -1;
    while ((fd = perf_event_open(&attr, 0, -1)) < 0 && event_ask_for_less(&attr, errno))
        continue;
    return fd >= 0 || event_errno_is_denial(errno);
}

static bool count_nothing(G_GNUC_UNUSED const char *name, G_GNUC_UNUSED void *context)
{
    return false;
}

static const struct perf_event_attr base = {
    .size = PERF_ATTR_SIZE_VER7,
    .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    .exclude_guest = 1,
};

static void add_events(struct count_choice *choice, const char *text)
{
    event_list_parse(pmu_this_host(), text, &base, &choice->events, NULL);
}

static void add_bandwidth(struct count_choice *choice)
{
    g_auto(GStrv) groups = uncore_groups(pmu_this_host());
    add_events(choice, COUNTER_WALL_TIME);
    choice->first_bandwidth_event = choice->events.count;
    for (char **group = groups; *group; group++)
        add_events(choice, *group);
    for (size_t i = choice->first_bandwidth_event; i < choice->events.count; i++)
        choice->events.items[i].is_weak = true;
    if (!*groups)
        g_ptr_array_add(choice->impossible, BANDWIDTH_SET);
}

static bool add_metrics(const struct stat_plan *plan, char *const *names, struct count_choice *choice, GError **error)
{
    struct counters machine = {0};
    count_describe_machine(&plan->target, &machine);
    struct metric_request request = {
        machine.has_no_pmu ? cpu_model_for_id(NULL) : pmu_host_model(pmu_this_host()),
        {machine.slots ? machine.slots : (double)NAN, machine.has_smt, machine.takes_whole_cpus, NAN},
        names,
        plan->is_beside_sampler,
        .can_count = machine.has_no_pmu ? count_nothing : can_count};
    g_auto(metric_plan) chosen = {0};
    if (!metric_plan_make(&request, &chosen, error))
        return false;
    VEC_EACH(group, &chosen.groups) {
        g_autofree char *text = planned_group_text(group);
        size_t first = choice->events.count;
        add_events(choice, text);
        for (size_t i = first; i < choice->events.count; i++)
            choice->events.items[i].is_weak = true;
    }
    VEC_EACH(name, &chosen.impossible)
        g_ptr_array_add(choice->impossible, (char *)*name);
    if (chosen.wants_bandwidth)
        add_bandwidth(choice);
    return true;
}

static bool has_mark(const struct event_spec *event, const char *mark)
{
    if (!event->pmu || !event->pmu->is_core || event->attr.type != event->pmu->type || event->group || event->absence)
        return false;
    const struct model_event *known = cpu_model_event_with_code(pmu_host_model(pmu_this_host()), event->attr.config);
    return known && words_have(known->encoding, mark);
}

/* Intel's topdown-* events open only behind `slots`, so those that were named loosely are gathered, as perf does. */
static void gather_led_events(struct count_choice *choice)
{
    g_autoptr(GString) led = g_string_new(NULL);
    VEC_EACH(event, &choice->events)
        if (has_mark(event, "led"))
            g_string_append_printf(led, ",%s", event->name);
    if (!led->len || !can_count("slots", NULL))
        return;
    event_list named = choice->events;
    choice->events = (event_list){0};
    VEC_EACH(event, &named) {
        if (!has_mark(event, "led") && !has_mark(event, "leader")) {
            vec_push(&choice->events, *event);
            *event = (struct event_spec){0};
        }
    }
    event_list_clear(&named);
    add_events(choice, g_string_append(g_string_prepend(led, "{slots"), "}")->str);
}

bool count_choose(const struct stat_plan *plan, struct count_choice *choice, GError **error)
{
    const struct record_plan *target = &plan->target;
    *choice = (struct count_choice){.first_bandwidth_event = SIZE_MAX, .impossible = g_ptr_array_new()};
    bool has_pmu = pmu_host_scan(pmu_this_host())->core_count;
    if (plan->is_beside_sampler) {
        add_events(choice, "cpu-migrations");
        return !has_pmu || target->events || add_metrics(plan, (char *[]){"basic", NULL}, choice, error);
    }
    if (!plan_parse_events(target, &base, &choice->events, error))
        return false;
    gather_led_events(choice);
    if (!target->events) {
        add_events(choice, plan_takes_whole_cpus(target) && !plan->cgroups ? "cpu-clock" : "task-clock");
        add_events(choice, "context-switches,cpu-migrations,page-faults,major-faults");
    }
    if (plan->metrics || target->events)
        return !plan->metrics || add_metrics(plan, plan->metrics, choice, error);
    size_t software_count = choice->events.count;
    /* A short run gives only the first groups a turn, so those that are judged come first. */
    if (has_pmu && !add_metrics(plan, (char *[]){"basic", "topdown1", "default", NULL}, choice, error))
        return false;
    g_ptr_array_set_size(choice->impossible, 0);
    if (choice->events.count == software_count) /* so that the report says why they are missing */
        add_events(choice, "cycles,instructions");
    return true;
}

void count_choice_clear(struct count_choice *choice)
{
    event_list_clear(&choice->events);
    g_clear_pointer(&choice->impossible, g_ptr_array_unref);
}

#include "capture/targets.h"

#include "base/error.h"
#include "base/file.h"
#include "base/order.h"
#include "capture/running_tasks.h"

#include <sys/utsname.h>
#include <unistd.h>

static void leave_out_kernel(struct event_spec *event)
{
    if (event->attr.exclude_kernel || event->attr.exclude_user) /* its own modifier holds */
        return;
    event->attr.exclude_kernel = event->attr.exclude_hv = 1;
    g_autofree char *name = event->name;
    event->name = event_name_with_modifier(name, "u");
}

bool plan_parse_events(const struct record_plan *plan, const struct perf_event_attr *base, event_list *events,
                       GError **error)
{
    for (char **text = plan->events; text && *text; text++)
        if (!event_list_parse(pmu_this_host(), *text, base, events, error))
            return false;
    VEC_EACH(event, events)
        if (plan->skips_kernel)
            leave_out_kernel(event);
    return true;
}

bool targets_find_cpus(const struct record_plan *plan, number_list *cpus, GError **error)
{
    g_autofree char *text = file_read_text("/sys/devices/system/cpu/online");
    number_list online = {0};
    if (!text)
        text = g_strdup_printf("0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
    bool is_found = parse_cpu_list(g_strchomp(text), &online, error);
    const number_list *wanted = plan->cpus.count ? &plan->cpus : &online;
    VEC_EACH(cpu, wanted) {
        if (is_found && !number_list_has(&online, *cpu))
            is_found = fail(error, "CPU %u is not online; this machine has %s", *cpu, text);
        vec_push(cpus, *cpu);
    }
    vec_clear(&online);
    return is_found;
}

bool targets_find_threads(const struct record_plan *plan, const struct child *child, number_list *tids, GError **error)
{
    tids->count = 0;
    if (plan_takes_whole_cpus(plan))
        vec_push(tids, (uint32_t)-1);
    else if (plan_measures_command(plan))
        vec_push(tids, (uint32_t)child->pid);
    VEC_EACH(pid, &plan->processes)
        if (!list_threads((pid_t)*pid, tids))
            return fail(error, "there is no process %u", *pid);
    VEC_EACH(tid, &plan->threads)
        vec_push(tids, *tid);

    /* A thread that was named twice must not be sampled twice. */
    vec_sort(tids, compare_u32);
    size_t kept = 0;
    VEC_EACH(tid, tids)
        if (!kept || tids->items[kept - 1] != *tid)
            tids->items[kept++] = *tid;
    tids->count = kept;
    return kept || fail(error, "the process has exited");
}

bool targets_have_grown(const struct record_plan *plan, const struct child *child, number_list *tids)
{
    number_list now = {0};
    bool has_new_thread = false;
    if (targets_find_threads(plan, child, &now, NULL))
        VEC_EACH(tid, &now)
            has_new_thread |= !bsearch(tid, tids->items, tids->count, sizeof *tid, compare_u32);
    if (has_new_thread) {
        number_list before = *tids;
        *tids = now;
        now = before;
    }
    vec_clear(&now);
    return has_new_thread;
}

static bool is_running(uint32_t tid)
{
    g_autofree char *text = file_read_text("/proc/%u/stat", tid);
    const char *name_end = text ? strrchr(text, ')') : NULL;
    return name_end && !g_str_has_prefix(name_end, ") Z");
}

bool targets_have_exited(const struct record_plan *plan)
{
    number_list tids = {0};
    VEC_EACH(pid, &plan->processes)
        if (is_running(*pid))
            return false;
    /* A process outlives its first thread. */
    VEC_EACH(pid, &plan->processes)
        list_threads((pid_t)*pid, &tids);
    VEC_EACH(tid, &plan->threads)
        vec_push(&tids, *tid);
    bool has_running = false;
    VEC_EACH(tid, &tids)
        has_running = has_running || is_running(*tid);
    vec_clear(&tids);
    return !has_running;
}

void shell_append_word(GString *line, const char *word)
{
    bool is_plain = *word != '\0';
    for (const char *at = word; *at; at++)
        is_plain &= g_ascii_isalnum(*at) || strchr("%+,-./:=@_", *at) || (uint8_t)*at >= 0x80;
    g_autofree char *quoted = is_plain ? NULL : g_shell_quote(word);
    g_string_append_printf(line, "%s%s", line->len ? " " : "", quoted ? quoted : word);
}

static char *target_text(const struct record_plan *plan)
{
    GString *text = g_string_new(NULL);
    if (plan_takes_whole_cpus(plan) && !plan->cpus.count)
        g_string_append(text, "all CPUs");
    const number_list *lists[] = {&plan->processes, &plan->threads, &plan->cpus};
    static const char *const labels[] = {"process", "thread", "CPU"};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        VEC_EACH(number, lists[i])
            g_string_append_printf(text, "%s%s %u", text->len ? ", " : "", labels[i], *number);
    if (plan->command && text->len)
        g_string_append(text, " during:");
    for (char *const *word = plan->command; word && *word; word++)
        shell_append_word(text, *word);
    return g_string_free(text, FALSE);
}

struct run_facts targets_describe(const struct record_plan *plan, GStringChunk *strings)
{
    struct utsname system;
    uname(&system);
    g_autofree char *command = target_text(plan);
    g_autofree char *cpu = pmu_host_cpu_name(pmu_this_host());
    return (struct run_facts){
        .command = g_string_chunk_insert(strings, command),
        .host = g_string_chunk_insert(strings, system.nodename),
        .rank = rank_text_of_self(),
        .kernel_release = g_string_chunk_insert(strings, system.release),
        .architecture = g_string_chunk_insert(strings, system.machine),
        .cpu_model = g_string_chunk_insert(strings, cpu),
        .recorder = "hotlens " HOTLENS_VERSION,
    };
}

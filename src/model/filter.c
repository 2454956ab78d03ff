#include "model/filter.h"

#include "model/machine.h"

void filter_clear(struct sample_filter *filter)
{
    g_strfreev(filter->events);
    g_strfreev(filter->processes);
    g_strfreev(filter->threads);
    g_strfreev(filter->modules);
    vec_clear(&filter->cpus);
    vec_clear(&filter->rank_ranges);
    *filter = (struct sample_filter){0};
}

bool filter_narrows_run(const struct sample_filter *filter)
{
    return filter->processes || filter->threads || filter->modules || filter->cpus.count || filter->from_ns ||
           filter->until_ns;
}

static bool event_matches(const char *name, const char *wanted)
{
    size_t length = strlen(wanted);
    if (g_ascii_strncasecmp(name, wanted, length) == 0 && strchr(":/,", name[length]))
        return true;
    const char *inside_pmu = strchr(name, '/');
    return inside_pmu && event_matches(inside_pmu + 1, wanted);
}

bool filter_takes_event(const struct sample_filter *filter, const char *name)
{
    for (char **wanted = filter->events; wanted && *wanted; wanted++)
        if (event_matches(name, *wanted))
            return true;
    return !filter->events;
}

static bool list_takes_task(char *const *list, pid_t id, const char *name)
{
    char number[16];
    g_snprintf(number, sizeof number, "%d", id);
    /* The kernel cuts names short, and users should not have to. */
    bool may_be_cut = strlen(name) == KERNEL_NAME_LENGTH;
    for (char *const *wanted = list; wanted && *wanted; wanted++)
        if (strcmp(*wanted, number) == 0 || strcmp(*wanted, name) == 0 ||
            (may_be_cut && g_str_has_prefix(*wanted, name)))
            return true;
    return !list;
}

bool filter_takes_thread(const struct sample_filter *filter, pid_t pid, const char *process, pid_t tid,
                         const char *thread)
{
    return list_takes_task(filter->processes, pid, process) && list_takes_task(filter->threads, tid, thread);
}

bool filter_takes_rank(const struct sample_filter *filter, uint32_t rank)
{
    for (size_t i = 0; i < filter->rank_ranges.count; i += 2)
        if (rank >= filter->rank_ranges.items[i] && rank <= filter->rank_ranges.items[i + 1])
            return true;
    return !filter->rank_ranges.count;
}

bool filter_takes_module(const struct sample_filter *filter, const char *name, const char *path)
{
    const char *const *list = (const char *const *)filter->modules;
    return !list || g_strv_contains(list, name) || g_strv_contains(list, path);
}

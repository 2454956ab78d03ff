#include "capture/own_counts.h"

#include "base/clock.h"

void counts_add_own(count_list *counts, const char *event, const char *unit, double value)
{
    struct count own = {SCOPE_COMMAND, event, unit, .state = COUNT_MEASURED, .value = value};
    VEC_EACH(count, counts) {
        if (g_str_has_prefix(count->event, event) && strchr(":", count->event[strlen(event)])) {
            *count = count->state == COUNT_NOT_SUPPORTED ? own : *count;
            return;
        }
    }
    vec_push(counts, own);
}

void counts_add_times_and_memory(const struct rusage *usage, count_list *counts)
{
    counts_add_own(counts, COUNTER_USER_TIME, "ns", (double)timeval_ns(usage->ru_utime));
    counts_add_own(counts, COUNTER_SYSTEM_TIME, "ns", (double)timeval_ns(usage->ru_stime));
    counts_add_own(counts, COUNTER_PEAK_MEMORY, "bytes", 1024 * (double)usage->ru_maxrss);
}

void counts_add_usage(const struct child *child, bool with_switches, count_list *counts)
{
    const struct rusage *usage = &child->usage;
    counts_add_own(counts, COUNTER_WALL_TIME, "ns", (double)(child->exited_ns - child->started_ns));
    counts_add_times_and_memory(usage, counts);
    counts_add_own(counts, "page-faults", NULL, (double)(usage->ru_minflt + usage->ru_majflt));
    counts_add_own(counts, "major-faults", NULL, (double)usage->ru_majflt);
    if (with_switches)
        counts_add_own(counts, "context-switches", NULL, (double)(usage->ru_nvcsw + usage->ru_nivcsw));
}

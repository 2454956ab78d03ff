/* What programs wrote to the kernel's trace_marker. */
#include "model/schedule/replay.h"

/* LISA writes each CPU's frequency as a marker when a trace starts and ends. */
static void add_lisa_frequency(struct schedule *schedule, const char *text)
{
    const char *state = strstr(text, "state=");
    const char *id = strstr(text, "cpu_id=");
    uint64_t cpu = id ? g_ascii_strtoull(id + strlen("cpu_id="), NULL, 10) : MOST_CPUS;
    if (state && cpu < MOST_CPUS)
        schedule_set_first_khz(schedule, (uint32_t)cpu, (uint32_t)g_ascii_strtoull(state + strlen("state="), NULL, 10));
}

void markers_add(struct schedule *schedule, const struct sched_event *event)
{
    GString *scratch = g_string_truncate(schedule->replay->scratch, 0);
    char *text = g_strchomp(g_string_append_len(scratch, event->name.text, (gssize)event->name.length)->str);
    if (g_str_has_prefix(text, "cpu_frequency_devlib:"))
        add_lisa_frequency(schedule, text);
}

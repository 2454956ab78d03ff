/* What programs wrote to the kernel's trace_marker: Android's atrace and OpenHarmony's hitrace give zones and gauges.
 */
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

struct marker {
    char kind;
    int32_t pid;
    char *name;
    char *number; /* a counter's value or a span's cookie; NULL if there is none */
};

static char *cut_at(char *separator)
{
    if (!separator)
        return NULL;
    *separator = '\0';
    return separator + 1;
}

/* "KIND|PID|NAME[|NUMBER]". OpenHarmony starts a name with "H:" and perhaps "[trace ids]#", may add fields, and
 * in older versions puts a space before the number. */
static bool parse_marker(char *text, struct marker *marker)
{
    *marker = (struct marker){text[0], NO_TASK, "", NULL};
    if (!text[0] || !strchr("BECSF", text[0]) || (text[1] != '|' && (text[1] || text[0] != 'E')))
        return false;
    char *rest = text + 1;
    if (*rest) {
        uint64_t pid = g_ascii_strtoull(rest + 1, &rest, 10);
        marker->pid = (int32_t)MIN(pid, INT32_MAX);
    }
    if (marker->kind == 'E' || *rest != '|')
        return marker->kind == 'E';
    marker->name = rest + 1;
    bool is_harmony = g_str_has_prefix(marker->name, "H:");
    if (is_harmony) {
        marker->name += strlen("H:");
        char *ids_end = marker->name[0] == '[' ? strstr(marker->name, "]#") : NULL;
        marker->name = ids_end ? ids_end + strlen("]#") : marker->name;
    }
    if (marker->kind == 'B' && !is_harmony)
        return true;
    marker->number = cut_at(strchr(marker->name, '|'));
    if (marker->kind == 'B')
        return true;
    if (!marker->number || !(g_ascii_isdigit(marker->number[0]) || marker->number[0] == '-'))
        marker->number = cut_at(strrchr(marker->name, ' '));
    return marker->number;
}

static uint32_t lane_of(struct schedule *schedule, int32_t tid, int32_t pid)
{
    struct replay *replay = schedule->replay;
    uint32_t index = id_map_get(&replay->thread_ids, (uint32_t)tid, 0);
    struct open_thread *open = &replay->threads.items[index];
    struct sched_thread *thread = &schedule->threads.items[index];
    if (thread->pid == NO_TASK && pid > 0)
        thread->pid = pid;
    if (!open->lane)
        open->lane = zones_thread(replay->zones, thread->pid, tid) + 1;
    else if (open->gaps_before_marker != schedule->gaps)
        zones_lose(replay->zones, open->lane - 1, 0);
    open->gaps_before_marker = schedule->gaps;
    return open->lane - 1;
}

static void add_counter(struct replay *replay, const struct marker *marker)
{
    char source[24];
    g_snprintf(source, sizeof source, "pid %d", marker->pid);
    char *end;
    double value = g_ascii_strtod(marker->number, &end);
    struct gauges *gauges = &replay->run->timeline.gauges;
    if (end != marker->number && zones_takes_process(replay->zones, marker->pid))
        gauges_set(gauges, gauges_id(gauges, marker->name, NULL, source), replay->now_ns, value);
}

void markers_add(struct schedule *schedule, const struct sched_event *event)
{
    struct replay *replay = schedule->replay;
    GString *scratch = g_string_truncate(replay->scratch, 0);
    char *text = g_strchomp(g_string_append_len(scratch, event->name.text, (gssize)event->name.length)->str);
    struct marker marker;
    if (g_str_has_prefix(text, "cpu_frequency_devlib:"))
        add_lisa_frequency(schedule, text);
    schedule->is_partial |= strcmp(text, PARTIAL_TRACE_MARKER) == 0;
    if (!parse_marker(text, &marker))
        return;
    if (!replay->zones)
        replay->zones = zones_open_in_schedule(replay->run, replay->filter);
    if (marker.kind == 'C') {
        add_counter(replay, &marker);
        return;
    }
    uint32_t name = marker.kind == 'E' ? 0 : zones_name(replay->zones, marker.name, strlen(g_strchomp(marker.name)));
    if (marker.kind == 'S' || marker.kind == 'F')
        zones_add_async(replay->zones,
                        (struct async_event){marker.pid, name, (uint64_t)g_ascii_strtoll(marker.number, NULL, 10),
                                             replay->now_ns, .is_end = marker.kind == 'F'});
    else if (event->current_tid > 0)
        zones_add_event(replay->zones, lane_of(schedule, event->current_tid, marker.pid), replay->now_ns,
                        marker.kind == 'B' ? ZONE_BEGIN : ZONE_END_INNERMOST, name);
}

void markers_finish(struct schedule *schedule)
{
    struct replay *replay = schedule->replay;
    if (!replay->zones)
        return;
    for (size_t i = 0; i < schedule->threads.count; i++) {
        const struct sched_thread *thread = &schedule->threads.items[i];
        if (replay->threads.items[i].lane && thread->name)
            zones_name_thread(replay->zones, replay->threads.items[i].lane - 1, thread->name);
        if (thread->process)
            zones_name_process(replay->zones, thread->pid, thread->process);
    }
    zones_close(g_steal_pointer(&replay->zones), replay->now_ns);
}

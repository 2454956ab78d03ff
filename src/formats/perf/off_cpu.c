#include "formats/perf/off_cpu.h"

#include "pmu/event.h"

void off_cpu_init(struct off_cpu *off_cpu, struct perf_events *events)
{
    const uint64_t needed = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD;
    off_cpu->events = events;
    VEC_EACH(event, &events->list) {
        if (g_strcmp0(event->name, "sched:sched_switch") != 0 || (event->attr.sample_type & needed) != needed)
            continue;
        off_cpu->event = event;
        event->attr.type = PERF_TYPE_SOFTWARE;
        event->attr.config = PERF_COUNT_SW_BPF_OUTPUT;
        perf_event_set_name(event, cursor_over(OFF_CPU_EVENT_NAME, sizeof OFF_CPU_EVENT_NAME));
        return;
    }
}

static void end_wait(struct off_cpu *off_cpu, size_t *open, uint64_t time_ns)
{
    if (*open) {
        uint64_t *wait_ns = &off_cpu->waits_ns.items[*open - 1];
        *wait_ns = time_ns - MIN(*wait_ns, time_ns);
    }
    *open = 0;
}

static size_t *note_running(struct off_cpu *off_cpu, uint32_t tid, uint64_t time_ns)
{
    uint32_t id = id_map_intern(&off_cpu->thread_ids, tid, 0, off_cpu->open_waits.count);
    vec_extend_to(&off_cpu->open_waits, (size_t)id + 1);
    end_wait(off_cpu, &off_cpu->open_waits.items[id], time_ns);
    return &off_cpu->open_waits.items[id];
}

void off_cpu_survey(struct off_cpu *off_cpu, const uint8_t *record)
{
    const struct perf_event *event = perf_event_of(off_cpu->events, record);
    if (!event)
        return;
    uint32_t type = record_type(record);
    uint64_t time_ns = record_time(event, record);
    bool is_switch = type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE;
    struct perf_sample sample;
    if (type == PERF_RECORD_SAMPLE && perf_sample_parse(&event->attr, record, &sample)) {
        size_t *open = note_running(off_cpu, (uint32_t)sample.tid, time_ns);
        if (event == off_cpu->event) {
            vec_push(&off_cpu->waits_ns, time_ns);
            *open = off_cpu->waits_ns.count;
        }
    } else if (time_ns &&
               (type == PERF_RECORD_EXIT || (is_switch && !(record_misc(record) & PERF_RECORD_MISC_SWITCH_OUT)))) {
        /* In the trailer, the pid and tid come just before the time. */
        note_running(off_cpu, (uint32_t)(record_field(record, 0, event->trailer_time_at + 8U) >> 32), time_ns);
    } else {
        return;
    }
    off_cpu->last_ns = MAX(off_cpu->last_ns, time_ns);
}

void off_cpu_end_survey(struct off_cpu *off_cpu)
{
    VEC_EACH(open, &off_cpu->open_waits)
        end_wait(off_cpu, open, off_cpu->last_ns);
}

void off_cpu_set_period(struct off_cpu *off_cpu, uint8_t *record)
{
    const uint64_t before =
        PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    const struct perf_event *event = off_cpu->event;
    size_t period_at = event->sample_time_at + 8 * (size_t)__builtin_popcountll(event->attr.sample_type & before);
    if (off_cpu->next_wait < off_cpu->waits_ns.count)
        memcpy(record + period_at, &off_cpu->waits_ns.items[off_cpu->next_wait++], sizeof(uint64_t));
}

void off_cpu_clear(struct off_cpu *off_cpu)
{
    id_map_clear(&off_cpu->thread_ids);
    vec_clear(&off_cpu->open_waits);
    vec_clear(&off_cpu->waits_ns);
}

/* A schedule's life: it takes each event to the part that it concerns, and closes what is open at the end. */
#include "base/error.h"
#include "model/schedule/replay.h"

enum {
    CLOCK_SKEW_NS = 1000 * 1000 /* events further out of order than this are not explained by the CPUs' clocks */
};

struct schedule *schedule_begin(struct run *run, const struct sample_filter *filter, GError **error)
{
    if (run->schedule) {
        fail(error, "a report takes one scheduler trace; to compare two, use hotlens diff");
        return NULL;
    }
    struct schedule *schedule = run->schedule = g_new0(struct schedule, 1);
    schedule->chooses_threads = filter->threads || filter->processes;
    schedule->chooses_cpus = filter->cpus.count;
    schedule->log.from_ns = filter->from_ns;
    schedule->replay = g_new0(struct replay, 1);
    *schedule->replay = (struct replay){.run = run,
                                        .filter = filter,
                                        .from_ns = filter->from_ns,
                                        .until_ns = filter->until_ns ? filter->until_ns : UINT64_MAX,
                                        .scratch = g_string_new(NULL)};
    return schedule;
}

uint32_t replay_name_id(struct schedule *schedule, struct text_span name)
{
    GString *scratch = g_string_truncate(schedule->replay->scratch, 0);
    return string_pool_id(&schedule->names, g_string_append_len(scratch, name.text, (gssize)name.length)->str);
}

uint32_t schedule_event_type(struct schedule *schedule, struct text_span name)
{
    uint32_t name_id = replay_name_id(schedule, name);
    uint32_t type = id_map_intern(&schedule->replay->type_ids, name_id, 0, schedule->types.count);
    if (type == schedule->types.count)
        vec_push(&schedule->types,
                 (struct sched_type){.name = string_pool_text(&schedule->names, name_id), sched_kind_named(name)});
    return type;
}

enum sched_kind schedule_type_kind(const struct schedule *schedule, uint32_t type)
{
    return schedule->types.items[type].kind;
}

void schedule_list_type_as(struct schedule *schedule, uint32_t type, struct text_span name)
{
    schedule->types.items[type].is_unlisted = !name.length;
    if (name.length)
        schedule->types.items[type].name = string_pool_text(&schedule->names, replay_name_id(schedule, name));
}

void replay_list_cpu(struct schedule *schedule, uint32_t cpu)
{
    struct replay *replay = schedule->replay;
    const number_list *chosen = &replay->filter->cpus;
    vec_extend_to(&schedule->cpus, cpu + 1);
    for (uint32_t added = replay->cpus.count; added <= cpu; added++)
        vec_push(&replay->cpus, (struct open_cpu){.is_taken = !chosen->count || number_list_has(chosen, added),
                                                  .thread = NO_ID,
                                                  .holder = NO_ID,
                                                  .level = power_level(schedule, added, 0),
                                                  .frequency_logger = added,
                                                  .idle_state = IDLE_UNKNOWN});
    schedule->cpus.items[cpu].is_listed = replay->cpus.items[cpu].is_taken;
}

static inline bool take_cpu(struct schedule *schedule, uint32_t cpu)
{
    if (G_LIKELY(cpu < schedule->cpus.count && schedule->cpus.items[cpu].is_listed))
        return true;
    if (cpu < MOST_CPUS)
        replay_list_cpu(schedule, cpu);
    else
        schedule->replay->stray_events++;
    return cpu < MOST_CPUS;
}

void replay_add_slice(struct replay *replay, uint32_t *track_plus_one, struct track track, struct slice slice)
{
    struct tracks *tracks = &replay->run->timeline.tracks;
    if (!*track_plus_one)
        *track_plus_one = tracks_add(tracks, track) + 1;
    slice.start_ns = MAX(slice.start_ns, replay->from_ns);
    slice.end_ns = MIN(slice.end_ns, replay->until_ns);
    tracks_add_slice(tracks, *track_plus_one - 1, slice);
}

void replay_add_cpu_slice(struct replay *replay, uint32_t cpu, enum track_kind kind, struct slice slice)
{
    replay_add_slice(replay, &replay->cpus.items[cpu].tracks[kind],
                     (struct track){.kind = kind, .cpu = (int32_t)cpu, .pid = NO_TASK, .tid = NO_TASK}, slice);
}

void replay_log(struct schedule *schedule, unsigned kind, const struct sched_event *event)
{
    const struct replay *replay = schedule->replay;
    bool is_of_target = kind == SCHED_EVENT_FREQUENCY || kind == SCHED_EVENT_FREQUENCY_CAP || kind == SCHED_EVENT_IDLE;
    uint32_t cpu = is_of_target ? event->target_cpu : event->cpu;
    if (replay->run->timeline.tracks.keeps_sched_events && replay_is_in_window(replay) &&
        (!replay->filter->cpus.count || number_list_has(&replay->filter->cpus, cpu)))
        sched_log_add(&schedule->log, kind, event, replay->now_ns);
}

static inline void advance(struct schedule *schedule, uint64_t time_ns)
{
    struct replay *replay = schedule->replay;
    if (G_UNLIKELY(!replay->has_start))
        schedule_set_start(schedule, time_ns);
    uint64_t latest_ns = schedule->start_ns + replay->now_ns;
    if (G_LIKELY(time_ns >= latest_ns))
        replay->now_ns = time_ns - schedule->start_ns;
    else
        replay->late_events += replay->now_ns && latest_ns - time_ns > CLOCK_SKEW_NS;
}

static void add_power_event(struct schedule *schedule, const struct sched_event *event, enum sched_kind kind)
{
    struct replay *replay = schedule->replay;
    if (!take_cpu(schedule, event->target_cpu))
        return;
    if (kind == SCHED_EVENT_IDLE) {
        power_set_idle(schedule, event->target_cpu, (uint32_t)event->value, replay->now_ns);
    } else if (kind == SCHED_EVENT_FREQUENCY) {
        power_set_frequency(schedule, event->target_cpu, (uint32_t)event->value, replay->now_ns);
        replay->cpus.items[event->target_cpu].frequency_logger = event->cpu;
    } else {
        power_set_cap(schedule, event->target_cpu, (uint32_t)event->value);
    }
}

static void add_task_event(struct schedule *schedule, const struct sched_event *event, enum sched_kind kind)
{
    if (event->tid <= 0)
        return;
    if (kind == SCHED_EVENT_NEW_TASK || kind == SCHED_EVENT_FORK) {
        threads_create(schedule, event, kind);
        return;
    }
    uint32_t thread = threads_find(schedule, event->tid, event->name);
    schedule->replay->threads.items[thread].has_exited |= kind == SCHED_EVENT_EXIT;
}

void schedule_add(struct schedule *schedule, const struct sched_event *event)
{
    struct replay *replay = schedule->replay;
    if (!take_cpu(schedule, event->cpu))
        return;
    advance(schedule, event->time_ns);
    struct sched_type *type = &schedule->types.items[event->type];
    enum sched_kind kind = type->kind;
    struct open_cpu *cpu = &replay->cpus.items[event->cpu];
    type->count += cpu->is_taken && replay_is_in_window(replay);
    schedule->has_kind[kind] = true;
    cpu->last_event_ns = replay->now_ns;
    threads_see_current(schedule, event);
    if (G_UNLIKELY(replay->run->timeline.tracks.keeps_sched_events))
        replay_log(schedule, kind, event);

    switch (kind) {
    case SCHED_EVENT_SWITCH:
        runs_switch(schedule, event);
        break;
    case SCHED_EVENT_WAKING:
    case SCHED_EVENT_WAKEUP:
        runs_wake(schedule, event, kind);
        break;
    case SCHED_EVENT_NEW_TASK:
    case SCHED_EVENT_FORK:
    case SCHED_EVENT_RENAME:
    case SCHED_EVENT_EXIT:
        add_task_event(schedule, event, kind);
        break;
    case SCHED_EVENT_FREQUENCY:
    case SCHED_EVENT_FREQUENCY_CAP:
    case SCHED_EVENT_IDLE:
        add_power_event(schedule, event, kind);
        break;
    case SCHED_EVENT_IRQ_ENTRY:
    case SCHED_EVENT_SOFTIRQ_ENTRY:
    case SCHED_EVENT_IPI_ENTRY:
    case SCHED_EVENT_VECTOR_ENTRY:
        runs_see_interrupted(schedule, event);
        interrupts_enter(schedule, event, kind);
        break;
    case SCHED_EVENT_IRQ_EXIT:
    case SCHED_EVENT_SOFTIRQ_EXIT:
    case SCHED_EVENT_IPI_EXIT:
    case SCHED_EVENT_VECTOR_EXIT:
        interrupts_exit(schedule, event, kind - 1);
        break;
    case SCHED_EVENT_MARKER:
        markers_add(schedule, event);
        break;
    default:
        break;
    }
}

void schedule_lose(struct schedule *schedule, uint32_t cpu, uint64_t count)
{
    schedule->lost_events += count;
    schedule->gaps++;
    if (!take_cpu(schedule, cpu))
        return;
    replay_log(schedule, LOGGED_GAP, &(struct sched_event){.cpu = cpu});
    uint64_t end_ns = schedule->replay->cpus.items[cpu].last_event_ns;
    runs_lose(schedule, cpu, end_ns, GAP_HIDES_WAKEUPS);
    power_lose(schedule, cpu, end_ns);
}

void schedule_count_lost(struct schedule *schedule, uint64_t count)
{
    schedule->lost_events += count;
}

void schedule_describe_cpu(struct schedule *schedule, uint32_t cpu, uint32_t capacity, uint32_t top_khz)
{
    if (!take_cpu(schedule, cpu))
        return;
    struct sched_cpu *described = &schedule->cpus.items[cpu];
    described->capacity = MAX(described->capacity, capacity);
    described->top_khz = MAX(described->top_khz, top_khz);
}

void schedule_set_start(struct schedule *schedule, uint64_t time_ns)
{
    schedule->start_ns = time_ns;
    schedule->replay->has_start = true;
}

void schedule_set_first_khz(struct schedule *schedule, uint32_t cpu, uint32_t khz)
{
    if (!khz || !take_cpu(schedule, cpu))
        return;
    replay_log(
        schedule, SCHED_EVENT_FREQUENCY,
        &(struct sched_event){.type = NO_ID, .cpu = cpu, .current_tid = NO_TASK, .target_cpu = cpu, .value = khz});
    power_set_frequency(schedule, cpu, khz, schedule->replay->now_ns);
    schedule->has_kind[SCHED_EVENT_FREQUENCY] = true;
}

void schedule_set_blind_to_blocking(struct schedule *schedule)
{
    schedule->is_blind_to_blocking = true;
}

void schedule_set_main_subject(struct schedule *schedule)
{
    schedule->is_main_subject = true;
}

void schedule_set_partial(struct schedule *schedule)
{
    schedule->is_partial = true;
}

static void add_caveat(struct run *run, const char *id, uint64_t count, const char *what, const char *cause,
                       const char *cure)
{
    g_autofree char *message = g_strdup_printf("%s: %" G_GUINT64_FORMAT, what, count);
    if (count)
        run_add_caveat(run, (struct caveat){id, message, cause, cure});
}

static void free_replay(struct replay *replay)
{
    if (replay->zones)
        zones_close(replay->zones, replay->now_ns);
    VEC_EACH(cpu, &replay->cpus)
        vec_clear(&cpu->parts);
    vec_clear(&replay->cpus);
    vec_clear(&replay->threads);
    for (size_t reach = 0; reach < GAP_REACH_COUNT; reach++)
        vec_clear(&replay->gap_starts[reach]);
    struct id_map *maps[] = {&replay->type_ids,       &replay->thread_ids,   &replay->level_ids,
                             &replay->stay_ids,       &replay->idle_ids,     &replay->source_ids,
                             &replay->irq_ids,        &replay->wakeup_ids,   &replay->numbered_sources,
                             &replay->preemption_ids, &replay->process_names};
    for (size_t i = 0; i < G_N_ELEMENTS(maps); i++)
        id_map_clear(maps[i]);
    g_string_free(replay->scratch, true);
    g_free(replay);
}

void schedule_finish(struct schedule *schedule, uint64_t end_ns)
{
    struct replay *replay = schedule->replay;
    struct run *run = replay->run;
    if (replay->has_start && end_ns > schedule->start_ns + replay->now_ns)
        replay->now_ns = end_ns - schedule->start_ns;
    for (uint32_t cpu = 0; cpu < replay->cpus.count; cpu++) {
        power_set_idle(schedule, cpu, IDLE_UNKNOWN, replay->now_ns);
        power_set_frequency(schedule, cpu, 0, replay->now_ns);
    }
    runs_finish(schedule);
    threads_finish(schedule);
    markers_finish(schedule);
    schedule->length_ns = replay_length(replay, 0, replay->now_ns);
    run->duration_ns = MAX(run->duration_ns, replay->now_ns);

    add_caveat(run, CAVEAT_DAMAGED_FILE, replay->stray_events, "Events left out for naming a CPU that cannot exist",
               "the file is damaged", "copy or record it again");
    add_caveat(run, CAVEAT_DAMAGED_FILE, replay->late_events,
               "Events over 1 ms out of order, around which times are wrong",
               "the file was edited or joined from several, or the CPUs' clocks differ",
               "sort its lines by time, or record with the trace clock set to boot or mono");
    add_caveat(run, "broken_switches", replay->broken_switches, "Missing switches, around which the time is unknown",
               "a thread was on a CPU that it was not seen to enter",
               "if there are many, record with a larger buffer and no filter");
    free_replay(g_steal_pointer(&schedule->replay));
}

void schedule_free(struct schedule *schedule)
{
    if (!schedule)
        return;
    if (schedule->replay)
        free_replay(schedule->replay);
    VEC_EACH(thread, &schedule->threads)
        histogram_clear(&thread->latencies);
    vec_clear(&schedule->types);
    vec_clear(&schedule->cpus);
    vec_clear(&schedule->threads);
    vec_clear(&schedule->levels);
    vec_clear(&schedule->stays);
    vec_clear(&schedule->idles);
    vec_clear(&schedule->irq_sources);
    vec_clear(&schedule->irqs);
    vec_clear(&schedule->wakeups);
    vec_clear(&schedule->preemptions);
    sched_log_clear(&schedule->log);
    string_pool_clear(&schedule->names);
    g_free(schedule);
}

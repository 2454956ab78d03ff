#include "formats/perf/sched_reader.h"

#include "formats/ftrace/records.h"
#include "formats/perf/stream.h"

#define TIMED_SAMPLE_TYPE (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

/* In a container, records number tasks as its processes do, but tracepoints as the host does. */
enum numbering {
    NUMBERING_UNKNOWN,
    NUMBERING_SAME,
    NUMBERING_OTHER,
};

struct listed_thread {
    pid_t pid, tid;
    char name[TASK_NAME_SIZE];
};

struct sched_reader {
    struct perf_file *file;
    struct sample_reader *samples;
    const struct recording_facts *facts;
    struct schedule *schedule;
    struct ftrace_formats *formats;
    VEC(bool) is_fed; /* for each event of the file */
    bool has_profile, has_started;
    bool has_every_switch; /* from its start, as only our own captures are sure to */
    bool uses_switch_records, is_partial;
    enum numbering numbering;
    VEC(struct listed_thread) listed; /* until the numbering is known */
    VEC(pid_t) running;               /* by CPU, from switch records; 0 for none */
    uint32_t cpu_count;
    uint64_t lost_told;
    uint32_t switch_type; /* NO_ID until it is needed */
};

static struct text_span span_of(const char *text)
{
    return (struct text_span){text, strlen(text)};
}

static uint32_t type_named(const struct sched_reader *reader, const char *name)
{
    return schedule_event_type(reader->schedule, span_of(name));
}

static bool takes_every_occurrence(const struct perf_event_attr *attr)
{
    const uint64_t needed = PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_RAW;
    return attr->type == PERF_TYPE_TRACEPOINT && !attr->freq && attr->sample_period == 1 &&
           (attr->sample_type & needed) == needed;
}

/* Returns whether any tracepoint is of use. */
static bool choose_tracepoints(struct sched_reader *reader, bool takes_whole_cpus, bool *has_switches)
{
    bool has_any = false;
    struct id_map seen = {0};
    VEC_EACH(event, &reader->file->events.list) {
        bool is_fed = takes_whole_cpus && takes_every_occurrence(&event->attr) &&
                      reader->file->features[FEATURE_TRACING_DATA].remaining;
        if (is_fed) {
            g_autofree char *name = tracepoints_name(reader->samples->tracepoints, event->attr.config);
            enum sched_kind kind = name ? sched_kind_named(span_of(name)) : SCHED_EVENT_OTHER;
            size_t count = seen.count; /* one that was given twice must count once */
            is_fed = (kind != SCHED_EVENT_OTHER || (name && g_str_has_prefix(name, "sched:"))) &&
                     id_map_intern(&seen, event->attr.config, 0, count) == count;
            has_any |= is_fed && kind != SCHED_EVENT_OTHER;
            *has_switches |= is_fed && kind == SCHED_EVENT_SWITCH;
        }
        vec_push(&reader->is_fed, is_fed);
    }
    id_map_clear(&seen);
    return has_any;
}

static void read_formats(struct sched_reader *reader)
{
    struct cursor data = reader->file->features[FEATURE_TRACING_DATA];
    reader->formats = ftrace_formats_new(reader->schedule);
    if (data.remaining) {
        struct tracing_header header = tracing_header_read(&data);
        ftrace_formats_add_tracing_data(reader->formats, &data, &header);
    }
}

static void free_reader(struct sched_reader *reader)
{
    ftrace_formats_free(reader->formats);
    vec_clear(&reader->is_fed);
    vec_clear(&reader->listed);
    vec_clear(&reader->running);
    g_free(reader);
}

static inline bool is_fed(const struct sched_reader *reader, const struct perf_event *event)
{
    uint32_t index = perf_event_index(&reader->file->events, event);
    return index < reader->is_fed.count && reader->is_fed.items[index];
}

static bool is_bare_tracepoint(const struct sched_reader *reader, const struct perf_event *event)
{
    return is_fed(reader, event) && !(event->attr.sample_type & STACK_SAMPLE_TYPES);
}

/* The addresses of the scheduler's tracepoints alone make a dull profile, so there is none unless -e asks for it. */
static void set_scheduling_events_apart(struct sched_reader *reader, bool has_switches)
{
    VEC_EACH(event, &reader->file->events.list)
        reader->has_profile |= !attr_is_dummy(&event->attr) && (!has_switches || !is_bare_tracepoint(reader, event));
    VEC_EACH(event, &reader->file->events.list)
        event->is_scheduling =
            !reader->has_profile && !reader->samples->options->filter.events && is_bare_tracepoint(reader, event);
}

static bool has_only_own_events(const struct sched_reader *reader)
{
    VEC_EACH(event, &reader->file->events.list)
        if (!attr_is_dummy(&event->attr) && !is_fed(reader, event))
            return false;
    return true;
}

struct sched_reader *sched_reader_open(struct perf_file *file, struct sample_reader *samples,
                                       const struct recording_facts *facts, bool takes_whole_cpus, GError **error)
{
    const struct read_options *options = samples->options;
    if (options->take_samples || options->drops_callers)
        return NULL;
    struct sched_reader *reader = g_new(struct sched_reader, 1);
    *reader = (struct sched_reader){file, samples, facts, .switch_type = NO_ID};
    bool has_switches = false;
    bool has_tracepoints = choose_tracepoints(reader, takes_whole_cpus, &has_switches);
    VEC_EACH(event, &file->events.list)
        reader->uses_switch_records |= !has_switches && event->attr.context_switch && event->attr.sample_id_all &&
                                       (event->attr.sample_type & TIMED_SAMPLE_TYPE) == TIMED_SAMPLE_TYPE;
    set_scheduling_events_apart(reader, has_switches);
    /* Several profiles make one report, which then has the first one's schedule. */
    if (has_tracepoints || reader->uses_switch_records)
        reader->schedule = schedule_begin(samples->run, &options->filter, reader->has_profile ? NULL : error);
    if (!reader->schedule) {
        free_reader(reader);
        return NULL;
    }
    read_formats(reader);
    reader->has_every_switch = has_switches && facts->cpus.count;
    reader->is_partial = !takes_whole_cpus;
    if (reader->is_partial)
        schedule_set_partial(reader->schedule);
    if (reader->uses_switch_records)
        schedule_set_blind_to_blocking(reader->schedule);
    if (has_switches && has_only_own_events(reader))
        schedule_set_main_subject(reader->schedule);
    if (!has_tracepoints)
        reader->numbering = NUMBERING_SAME;
    return reader;
}

/* The profile and the schedule count their times from the same moment. */
static void start(struct sched_reader *reader, uint64_t time_ns)
{
    uint64_t *start_ns = &reader->samples->pipe.filling->start_ns;
    reader->has_started = true;
    if (!*start_ns)
        *start_ns = time_ns;
    if (*start_ns)
        schedule_set_start(reader->schedule, *start_ns);
    VEC_EACH(cpu, &reader->facts->cpus) {
        schedule_describe_cpu(reader->schedule, cpu->cpu, cpu->capacity, cpu->top_khz);
        schedule_set_first_khz(reader->schedule, cpu->cpu, cpu->first_khz);
        if (cpu->first_khz && cpu->cap_khz && cpu->cap_khz < cpu->top_khz)
            schedule_add(reader->schedule,
                         &(struct sched_event){*start_ns, type_named(reader, "cpu_frequency_limits"), cpu->cpu, NO_TASK,
                                               NO_TASK, .target_cpu = cpu->cpu, .value = cpu->cap_khz});
    }
}

static inline void add(struct sched_reader *reader, const struct sched_event *event)
{
    if (G_UNLIKELY(!reader->has_started))
        start(reader, event->time_ns);
    if (G_UNLIKELY(event->cpu >= reader->cpu_count) && event->cpu < MOST_CPUS)
        reader->cpu_count = event->cpu + 1;
    schedule_add(reader->schedule, event);
}

static void settle_numbering(struct sched_reader *reader, enum numbering numbering)
{
    reader->numbering = numbering;
    if (numbering == NUMBERING_SAME)
        VEC_EACH(thread, &reader->listed)
            schedule_name_thread(reader->schedule, thread->tid, thread->pid, span_of(thread->name));
    vec_clear(&reader->listed);
}

static bool take_sample(struct sched_reader *reader, const struct perf_event *source, const uint8_t *record)
{
    struct perf_sample sample;
    struct sched_event event;
    if (!is_fed(reader, source) || !perf_sample_parse(&source->attr, record, &sample))
        return false;
    if (G_UNLIKELY(!ftrace_record_decode(reader->formats, sample.raw, sample.raw_size, &event))) {
        perf_file_note_damage(reader->file, perf_file_offset_of(reader->file, record),
                              "a scheduler event does not fit its format");
        return false;
    }
    if (G_UNLIKELY(!reader->numbering) && event.current_tid > 0 && sample.tid != -1)
        settle_numbering(reader, sample.tid == event.current_tid ? NUMBERING_SAME : NUMBERING_OTHER);
    if (reader->numbering == NUMBERING_SAME && sample.tid == event.current_tid)
        event.current_pid = sample.pid;
    event.time_ns = sample.time_ns;
    event.cpu = sample.cpu;
    add(reader, &event);
    if (reader->has_every_switch)
        schedule_see_running(reader->schedule, event.cpu, event.current_tid);
    reader->samples->run->sample_records += source->is_scheduling;
    return source->is_scheduling;
}

static struct text_span name_of(const struct sched_reader *reader, pid_t tid)
{
    const struct task *task = tid > 0 ? machine_known_task(reader->samples->machine, tid) : NULL;
    return task ? span_of(task->name) : (struct text_span){0};
}

/* Tid 0 stands for every thread that was not recorded. */
static void add_switch(struct sched_reader *reader, uint64_t time_ns, struct record_sender sender, pid_t prev_tid,
                       enum thread_state prev_state, pid_t tid)
{
    if (sender.cpu >= MOST_CPUS)
        return;
    if (reader->switch_type == NO_ID)
        reader->switch_type = type_named(reader, "sched_switch");
    vec_extend_to(&reader->running, (size_t)sender.cpu + 1);
    reader->running.items[sender.cpu] = tid;
    add(reader, &(struct sched_event){time_ns, reader->switch_type, sender.cpu, sender.tid, sender.pid, .tid = tid,
                                      .name = name_of(reader, tid), .prev_tid = prev_tid,
                                      .prev_name = name_of(reader, prev_tid), .prev_state = prev_state});
}

static void take_switch(struct sched_reader *reader, const struct perf_event *source, const uint8_t *record)
{
    struct record_sender sender = record_sender(source, record);
    uint64_t time_ns = record_time(source, record);
    bool is_leaving = record_misc(record) & PERF_RECORD_MISC_SWITCH_OUT;
    enum thread_state state = sender.tid < 0                                              ? THREAD_DEAD
                              : record_misc(record) & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? THREAD_RUNNABLE
                                                                                          : THREAD_SLEEPING;
    if (record_type(record) == PERF_RECORD_SWITCH) {
        add_switch(reader, time_ns, sender, is_leaving ? sender.tid : 0, state, is_leaving ? 0 : sender.tid);
    } else if (is_leaving) { /* which names both threads */
        struct cursor body = record_body(record);
        pid_t next_pid = (pid_t)cursor_u32(&body);
        pid_t next_tid = (pid_t)cursor_u32(&body);
        add_switch(reader, time_ns, sender, sender.tid, state, next_tid);
        schedule_name_thread(reader->schedule, next_tid, next_pid, (struct text_span){0});
    }
}

static void take_loss(struct sched_reader *reader, const struct perf_event *source, const uint8_t *record)
{
    struct cursor body = record_body(record);
    cursor_u64(&body);
    uint64_t count = cursor_u64(&body);
    uint32_t cpu = record_sender(source, record).cpu;
    if (!reader->has_started)
        start(reader, record_time(source, record));
    reader->lost_told += count;
    if (cpu < MOST_CPUS) {
        schedule_lose(reader->schedule, cpu, count);
        return;
    }
    schedule_count_lost(reader->schedule, count);
    for (cpu = 0; cpu < reader->cpu_count; cpu++)
        schedule_lose(reader->schedule, cpu, 0);
}

bool sched_reader_take(struct sched_reader *reader, const uint8_t *record)
{
    const struct perf_event *source = perf_event_of(&reader->file->events, record);
    uint32_t type = record_type(record);
    if (G_LIKELY(type == PERF_RECORD_SAMPLE))
        return source && take_sample(reader, source, record);
    if (type == PERF_RECORD_LOST)
        take_loss(reader, source, record);
    else if (reader->uses_switch_records && (type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE))
        take_switch(reader, source, record);
    return false;
}

static void add_task_event(struct sched_reader *reader, const struct task_record *task, struct record_sender sender,
                           const char *name)
{
    add(reader, &(struct sched_event){task->time_ns, type_named(reader, name), sender.cpu, sender.tid, sender.pid,
                                      .tid = task->tid, .name = name_of(reader, task->tid)});
    schedule_name_thread(reader->schedule, task->tid, task->pid, (struct text_span){0});
}

/* A task's own events begin at its exec and end at its exit, and the kernel tells of no switch at either. */
static void follow_task(struct sched_reader *reader, const struct task_record *task)
{
    struct record_sender sender = task->change == TASK_FORK
                                      ? (struct record_sender){task->parent_pid, task->parent_tid, task->cpu}
                                      : (struct record_sender){task->pid, task->tid, task->cpu};
    if (sender.cpu >= MOST_CPUS)
        return;
    bool is_running = sender.cpu < reader->running.count && reader->running.items[sender.cpu] == sender.tid;
    if (task->change == TASK_EXEC && reader->is_partial && !is_running)
        add_switch(reader, task->time_ns, sender, NO_TASK, THREAD_DEAD, task->tid);
    add_task_event(reader, task, sender,
                   task->change == TASK_FORK   ? "sched_process_fork"
                   : task->change == TASK_EXIT ? "sched_process_exit"
                                               : "task_rename");
    if (task->change == TASK_EXIT && reader->is_partial && is_running)
        add_switch(reader, task->time_ns, sender, task->tid, THREAD_DEAD, 0);
}

void sched_reader_take_task(struct sched_reader *reader, const struct task_record *task)
{
    if (task->change == TASK_MAP || task->change == TASK_MAP_KERNEL)
        return;
    if (task->time_ns && reader->uses_switch_records && task->time_ns >= reader->facts->start_ns) {
        follow_task(reader, task);
    } else if (task->change == TASK_RENAME && !reader->has_started) {
        struct listed_thread thread = {task->pid, task->tid, ""};
        g_strlcpy(thread.name, task->name, sizeof thread.name);
        vec_push(&reader->listed, thread);
        if (reader->numbering)
            settle_numbering(reader, reader->numbering);
    }
}

/* Events are spelt as perf spells them. Beside a profile's, those that were made from records are not the file's. */
static void spell_events(struct sched_reader *reader)
{
    static const char *const made[] = {"sched_switch", "sched_process_fork", "sched_process_exit", "task_rename"};
    for (size_t i = 0; reader->has_profile && i < G_N_ELEMENTS(made); i++)
        schedule_list_type_as(reader->schedule, type_named(reader, made[i]), (struct text_span){0});
    for (size_t i = 0; i < reader->is_fed.count; i++) {
        const struct perf_event *event = &reader->file->events.list.items[i];
        struct tracepoints *tracepoints = reader->samples->tracepoints;
        g_autofree char *own = reader->is_fed.items[i] ? tracepoints_name(tracepoints, event->attr.config) : NULL;
        g_autofree char *name = own ? perf_event_name(reader->file, tracepoints, event) : NULL;
        if (own)
            schedule_list_type_as(reader->schedule, type_named(reader, strchr(own, ':') + 1),
                                  span_of(reader->has_profile ? "" : name));
    }
}

void sched_reader_finish(struct sched_reader *reader, uint64_t lost)
{
    if (!reader)
        return;
    if (!reader->has_started)
        start(reader, 0);
    if (!reader->numbering)
        settle_numbering(reader, NUMBERING_SAME);
    spell_events(reader);
    schedule_count_lost(reader->schedule, lost - MIN(lost, reader->lost_told));
    schedule_finish(reader->schedule, reader->facts->end_ns);
    free_reader(reader);
}

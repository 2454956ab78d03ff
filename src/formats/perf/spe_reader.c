#include "formats/perf/spe_reader.h"

#include "base/text.h"
#include "formats/perf/stream.h"
#include "formats/spe/rings.h"

enum {
    PROGRESS_SAMPLES = 1 << 18,
    AUXTRACE_RECORD_SIZE = 48,
};

/* Where the driver has always had these terms. */
#define TYPE_FILTERS (UINT64_C(7) << 32)
#define LOAD_FILTER (UINT64_C(1) << 33)
#define RETIRED_FILTER UINT64_C(2)
#define LATENCY_FILTER UINT64_C(0xffff)

struct running_task {
    pid_t pid, tid;
    bool is_known;
};

struct spe_reader {
    struct perf_file *file;
    struct sample_reader *samples;
    struct trace_health health;
    struct spe_metadata metadata;
    struct spe_clock clock;
    struct spe_rings *rings;
    uint32_t first_event;
    VEC(struct running_task) running; /* by CPU */
    struct perf_sample sample;
    uint64_t sample_count, untimed_count;
    bool is_raw;
};

/* In a container, the id in a record is the host's, which the file does not know. */
static void find_task(struct spe_reader *reader, const struct spe_sample *spe, const struct spe_ring_owner *owner)
{
    struct running_task found = {0};
    if (spe->time_ns && owner->cpu < reader->running.count)
        found = reader->running.items[owner->cpu];
    pid_t tid = spe->context >= 0 ? spe->context : found.is_known ? found.tid : owner->tid;
    const struct task *task = machine_known_task(reader->samples->machine, tid);
    if (task)
        found = (struct running_task){task->process->pid, tid, true};
    else if (!found.is_known || !tid)
        found = (struct running_task){tid, tid, true};
    reader->sample.pid = found.pid;
    reader->sample.tid = found.tid;
}

static void take_sample(struct spe_sample *spe, const struct spe_ring_owner *owner, void *context)
{
    struct spe_reader *reader = context;
    struct perf_sample *sample = &reader->sample;
    find_task(reader, spe, owner);
    sample->cpu_mode = spe->in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    sample->cpu = owner->cpu;
    sample->ip = spe->pc;
    sample->time_ns = spe->time_ns;
    sample->period = owner->period;
    reader->untimed_count += !spe->time_ns;
    sample_reader_add_access(reader->samples, &reader->file->events.list.items[owner->event], sample, &spe->access);

    const struct read_options *options = reader->samples->options;
    if (++reader->sample_count % PROGRESS_SAMPLES == 0 && options->progress)
        options->progress(spe_rings_progress(reader->rings), options->context);
}

static struct spe_reader *new_reader(struct perf_file *file, struct sample_reader *samples)
{
    struct spe_reader *reader = g_new(struct spe_reader, 1);
    *reader = (struct spe_reader){file, samples, .rings = spe_rings_new(file->is_mapped, take_sample, reader)};
    return reader;
}

void spe_reader_free(struct spe_reader *reader)
{
    if (!reader)
        return;
    spe_rings_free(reader->rings);
    vec_clear(&reader->metadata.cpus);
    vec_clear(&reader->running);
    g_free(reader);
}

/* From here on the event counts as one whose samples have an access and no stack. NO_ID if the file has none. */
static uint32_t adopt_event(struct spe_reader *reader, int64_t pmu_type)
{
    struct perf_events *events = &reader->file->events;
    VEC_EACH(event, &events->list) {
        struct perf_event_attr *attr = &event->attr;
        if (attr->type != pmu_type)
            continue;
        attr->sample_type &= ~(uint64_t)(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_BRANCH_STACK);
        event->is_spe = true;
        event->name = event->name ? event->name : g_strdup("arm_spe");
        if (!reader->is_raw)
            sample_reader_note_scope(
                reader->samples,
                &(struct access_scope){.takes_loads = !(attr->config & TYPE_FILTERS) || attr->config & LOAD_FILTER,
                                       .least_latency = attr->config2 & LATENCY_FILTER,
                                       .has_event_filter = attr->config1 & ~RETIRED_FILTER});
        return perf_event_index(events, event);
    }
    return NO_ID;
}

static uint64_t period_of(const struct spe_reader *reader, uint32_t event, const struct spe_cpu *cpu)
{
    return spe_effective_period(reader->file->events.list.items[event].attr.sample_period,
                                cpu ? cpu->least_interval : 0);
}

static void describe_ring(struct spe_reader *reader, struct spe_ring_owner *owner)
{
    const struct spe_cpu *cpu = spe_metadata_cpu(&reader->metadata, owner->cpu);
    struct cursor cpuid = reader->file->features[FEATURE_CPUID];
    owner->sources = spe_sources_of(cpu ? cpu->midr : g_ascii_strtoull(feature_string(&cpuid), NULL, 16));
    /* A thread's own ring moves among the CPUs, which need not number their sources alike. */
    if (owner->cpu == UINT32_MAX)
        VEC_EACH(other, &reader->metadata.cpus)
            if (other->pmu_type != SPE_NO_PMU && spe_sources_of(other->midr) != owner->sources)
                owner->sources = NULL;
    owner->event = cpu ? adopt_event(reader, cpu->pmu_type) : NO_ID;
    if (owner->event == NO_ID)
        owner->event = reader->first_event;
    owner->period = period_of(reader, owner->event, cpu);
    if (owner->period != reader->health.period)
        reader->health.period = 0;
}

static void survey_record(const uint8_t *record, size_t size, void *context)
{
    struct spe_reader *reader = context;
    struct cursor body = record_body(record);
    if (record_type(record) == RECORD_TIME_CONV)
        reader->clock = spe_clock_read(body);
    if (record_type(record) != RECORD_AUXTRACE || record_size(record) < AUXTRACE_RECORD_SIZE)
        return;
    cursor_u64(&body);
    uint64_t offset = cursor_u64(&body);
    cursor_u64(&body);
    bool is_new;
    struct spe_ring_owner *owner = spe_rings_add(reader->rings, cursor_u32(&body), record + record_size(record),
                                                 size - record_size(record), offset, &is_new);
    if (is_new) {
        owner->tid = (int32_t)cursor_u32(&body);
        owner->cpu = cursor_u32(&body);
        describe_ring(reader, owner);
    }
}

struct spe_reader *spe_reader_open(struct perf_file *file, struct sample_reader *samples, const uint8_t *record)
{
    if (!spe_metadata_is(record_body(record)))
        return NULL;
    struct spe_reader *reader = new_reader(file, samples);
    bool is_read = spe_metadata_read(record_body(record), &reader->metadata);
    if (!is_read || (reader->first_event = adopt_event(reader, reader->metadata.pmu_type)) == NO_ID) {
        perf_file_note_damage(file, perf_file_offset_of(file, record), "the description of the SPE trace %s",
                              is_read ? "fits no event" : "is damaged, or of an unknown version");
        spe_reader_free(reader);
        return NULL;
    }
    const struct spe_cpu *cpu = spe_metadata_cpu(&reader->metadata, UINT32_MAX);
    reader->health.period = period_of(reader, reader->first_event, cpu);
    perf_stream_survey(file, survey_record, reader);
    spe_rings_start(reader->rings, &reader->clock);
    return reader;
}

struct spe_reader *spe_reader_open_raw(struct perf_file *file, struct sample_reader *samples)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_MAX, .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME};
    perf_events_add(&file->events, &attr, sizeof attr);
    struct spe_reader *reader = new_reader(file, samples);
    reader->is_raw = true;
    bool is_new;
    *spe_rings_add(reader->rings, 0, file->base, file->size, 0, &is_new) =
        (struct spe_ring_owner){.cpu = UINT32_MAX, .tid = -1, .period = 1, .event = adopt_event(reader, attr.type)};
    spe_rings_start(reader->rings, &(struct spe_clock){.multiplier = 1});
    run_add_caveat(samples->run,
                   (struct caveat){"raw_trace", "A raw SPE buffer tells neither its program, its core nor its clock",
                                   "so addresses have no names, levels come from event bits, and a tick counts as 1 ns",
                                   "record with hotlens mem, or with perf record"});
    return reader;
}

static void note_running(struct spe_reader *reader, const struct perf_event *event, const uint8_t *record)
{
    struct record_sender sender = record_sender(event, record);
    struct running_task task = {sender.pid, sender.tid, true};
    bool is_leaving = record_misc(record) & PERF_RECORD_MISC_SWITCH_OUT;
    if (record_type(record) == PERF_RECORD_ITRACE_START ||
        (record_type(record) == PERF_RECORD_SWITCH_CPU_WIDE && is_leaving)) {
        struct cursor body = record_body(record);
        task.pid = (pid_t)cursor_u32(&body);
        task.tid = (pid_t)cursor_u32(&body);
    }
    if (sender.cpu < NO_CPU && task.tid != -1) {
        vec_extend_to(&reader->running, (size_t)sender.cpu + 1);
        reader->running.items[sender.cpu] = task;
    }
}

static void note_buffer(struct trace_health *health, uint64_t flags)
{
    health->buffers++;
    health->truncations += (flags & PERF_AUX_FLAG_TRUNCATED) != 0;
    health->collisions += (flags & PERF_AUX_FLAG_COLLISION) != 0;
}

bool spe_reader_take(struct spe_reader *reader, const uint8_t *record)
{
    const struct perf_event *event = perf_event_of(&reader->file->events, record);
    if (!event || record_type(record) >= RECORD_FIRST_USER_TYPE)
        return false;
    spe_rings_deliver(reader->rings, record_time(event, record));
    switch (record_type(record)) {
    case PERF_RECORD_AUX:
        note_buffer(&reader->health, aux_record_flags(record));
        return true;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
    case PERF_RECORD_ITRACE_START:
        note_running(reader, event, record);
        return true;
    case PERF_RECORD_COMM:
        if (record_misc(record) & PERF_RECORD_MISC_COMM_EXEC)
            spe_rings_deliver_untimed(reader->rings, reader->file->base + perf_file_offset_of(reader->file, record));
        return false;
    default:
        return false;
    }
}

static void add_loss(const struct spe_reader *reader, uint64_t buffers, struct caveat caveat)
{
    g_autofree char *cause = g_strdup_printf("%s of %s buffers %s", text_with_commas(buffers).text,
                                             text_with_commas(reader->health.buffers).text, caveat.cause);
    caveat.cause = cause;
    if (buffers)
        run_add_caveat(reader->samples->run, caveat);
}

void spe_reader_finish(struct spe_reader *reader, const char *file_name)
{
    struct run *run = reader->samples->run;
    spe_rings_deliver(reader->rings, UINT64_MAX);
    batch_pipe_wait(&reader->samples->pipe);
    struct spe_damage damage = spe_rings_damage(reader->rings);
    const struct trace_health *own = &reader->health;
    struct trace_health *all = &run->memory.trace;
    *all = (struct trace_health){true,
                                 !all->has_trace || all->period == own->period ? own->period : 0,
                                 all->buffers + own->buffers,
                                 all->truncations + own->truncations,
                                 all->collisions + own->collisions,
                                 all->invalid_packets + damage.invalid_packets,
                                 all->dropped_records + damage.dropped_records};
    add_loss(reader, own->truncations,
             (struct caveat){CAVEAT_TRUNCATED_TRACE, "The SPE trace has gaps",
                             "were truncated, so busy moments count too little",
                             "raise the period with -c, or the ring's size with -m ,16M"});
    add_loss(reader, own->collisions,
             (struct caveat){CAVEAT_COLLISIONS, "SPE samples collided and were lost",
                             "had collisions, so what follows a slow operation counts too little",
                             "raise the period with -c"});
    if (damage.invalid_packets) {
        g_autofree char *message =
            g_strdup_printf("%s: the SPE trace has %s invalid packet%s", file_name,
                            text_with_commas(damage.invalid_packets).text, damage.invalid_packets == 1 ? "" : "s");
        g_autofree char *cause =
            g_strdup_printf("decoding went on from the next end of a record; at least %s of %s records were dropped",
                            text_with_commas(damage.dropped_records).text,
                            text_with_commas(damage.dropped_records + reader->sample_count).text);
        run_add_caveat(run, (struct caveat){CAVEAT_DAMAGED_FILE, message, cause,
                                            "a ring that overflows can cut a record; else copy the file again"});
    }
    if (reader->untimed_count && !reader->is_raw)
        run_add_caveat(run, (struct caveat){"untimed_trace", "The SPE records have no times",
                                            "so they are matched with the threads and mappings that came last",
                                            "record with ts_enable=1"});
}

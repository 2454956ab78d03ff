#include "formats/perf/reader.h"

#include "base/clock.h"
#include "base/error.h"
#include "formats/perf/names.h"
#include "formats/perf/origin.h"
#include "formats/perf/stacks.h"
#include "formats/perf/stream.h"
#include "formats/perf/task_record.h"
#include "pmu/event.h"

#include <inttypes.h>

enum {
    MISC_LOST_BY_FILTER = 1 << 15, /* dropped on purpose, by a BPF filter */
    MAX_WAITING_SAMPLES = 65536,
};

#define FILTERED_OUT (NO_ID - 1)

struct reader {
    struct run *run;
    const struct input *input;
    const struct read_options *options;
    struct perf_file file;
    GError *error;

    bool has_begun;
    bool is_ours;
    struct recording_facts facts;
    struct module_set *modules;
    struct names_section *names;
    unsigned modules_with_names;
    struct machine *machine;
    struct stack_builder stacks;
    struct sample_batch *batch;

    VEC(uint32_t) event_ids; /* the profile's, or FILTERED_OUT, for each event of the file */
    struct id_map count_ids; /* into `last_counts`, by event id and thread */
    VEC(uint64_t) last_counts;
    GHashTable *waiting; /* by cookie, a queue of samples whose user stack comes in a later record */
    size_t waiting_count;

    uint64_t last_ns;
    uint64_t lost_records, lost_samples;
};

static uint64_t elapsed_ns(const struct reader *reader, uint64_t time_ns)
{
    return time_ns > reader->batch->start_ns ? time_ns - reader->batch->start_ns : 0;
}

static void add_process_life(const struct machine_process *process, void *context)
{
    struct reader *reader = context;
    if (process->profile_id != NO_ID && process->started_ns && process->ended_ns)
        vec_push(&reader->run->timeline.intervals,
                 (struct interval){TRACK_PROCESS, process->profile_id, elapsed_ns(reader, process->started_ns),
                                   elapsed_ns(reader, process->ended_ns)});
}

static void give_carried_names(struct reader *reader)
{
    GPtrArray *modules = reader->modules->modules;
    for (; reader->names && reader->modules_with_names < modules->len; reader->modules_with_names++)
        names_section_give(reader->names, modules->pdata[reader->modules_with_names]);
}

/* The pipe form describes itself in its first records, so this waits for the first one of substance. */
static void begin(struct reader *reader)
{
    struct perf_file *file = &reader->file;
    reader->has_begun = true;
    if (!recording_facts_read(file, &reader->facts, reader->modules->strings, &reader->is_ours, &reader->error))
        return;
    origin_describe(reader->modules, file, &reader->facts, reader->input);
    reader->stacks.arch = origin_arch(file, &reader->facts);
    reader->stacks.chains_are_checked = reader->is_ours;
    reader->batch->start_ns = reader->facts.start_ns;

    const struct perf_event_attr *attr = &file->events.list.items[0].attr;
    reader->facts.run.frequency = attr->freq ? attr->sample_freq : 0;
    reader->facts.run.file = reader->input->name;
    if (!reader->run->facts.file)
        run_set_facts(reader->run, &reader->facts.run);

    struct cursor section = file->features[FEATURE_HOTLENS_NAMES];
    g_autoptr(GError) problem = NULL;
    if (section.remaining && !(reader->names = names_section_open(section, &problem)))
        perf_file_note_damage(file, perf_file_offset_of(file, section.next), "%s", problem->message);
    give_carried_names(reader);
}

static uint32_t add_event(struct reader *reader, const struct perf_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    g_autofree char *name = event->name ? g_strdup(event->name) : event_name(attr);
    bool is_dummy = attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;
    if (is_dummy || !filter_takes_event(&reader->options->filter, name))
        return FILTERED_OUT;
    bool is_timed = attr->freq && attr->sample_freq && event_counts_cycles(attr);
    /* A clock event that is sampled by frequency, without periods, counts only samples. */
    bool has_period = attr->sample_type & (PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ);
    return profile_event_id(
        &reader->run->profile,
        &(struct profile_event){.name = name,
                                .counts_time = event_counts_time(attr) && (has_period || !attr->freq),
                                .interval_ns = is_timed ? NS_PER_SECOND / attr->sample_freq : 0,
                                .has_stacks = attr_has_stacks(attr),
                                .has_cpu = attr->sample_type & PERF_SAMPLE_CPU,
                                .has_time = attr->sample_type & PERF_SAMPLE_TIME,
                                .is_tracepoint = attr->type == PERF_TYPE_TRACEPOINT,
                                .excludes_kernel = attr->exclude_kernel});
}

static void add_new_events(struct reader *reader)
{
    const struct perf_events *events = &reader->file.events;
    while (reader->event_ids.count < events->list.count) {
        uint32_t id = add_event(reader, &events->list.items[reader->event_ids.count]);
        vec_push(&reader->event_ids, id);
    }
}

static uint32_t event_id(struct reader *reader, const struct perf_event *event)
{
    uint32_t index = perf_event_index(&reader->file.events, event);
    if (G_UNLIKELY(index >= reader->event_ids.count))
        add_new_events(reader);
    return reader->event_ids.items[index];
}

static uint32_t add_thread(struct reader *reader, struct task *task)
{
    struct profile *profile = &reader->run->profile;
    struct machine_process *process = task->process;
    if (!filter_takes_thread(&reader->options->filter, process->pid, process->name, task->tid, task->name))
        return FILTERED_OUT;
    if (process->profile_id == NO_ID) {
        process->profile_id = (uint32_t)profile->processes.count;
        vec_push(&profile->processes, (struct profile_process){.pid = process->pid});
    }
    profile->processes.items[process->profile_id].name = string_pool_intern(&profile->strings, process->name);
    return profile_thread_id(profile, process->profile_id, task->tid, task->name);
}

static void flush_batch(struct reader *reader)
{
    struct run *run = reader->run;
    struct sample_batch *batch = reader->batch;
    profile_finish_batch(&run->profile, batch);
    if (reader->options->take_samples) {
        reader->options->take_samples(run, batch, reader->options->context);
    } else if (!reader->options->drops_callers) {
        profile_add_samples(&run->profile, batch);
        activity_add_samples(&run->activity, &run->profile, batch);
    }
    batch->count = 0;
    batch->frame_addresses.count = 0;
}

static void add_to_batch(struct reader *reader, const struct perf_sample *sample, uint32_t event, uint32_t thread,
                         uint32_t stack, uint64_t period)
{
    struct sample_batch *batch = reader->batch;
    size_t i = batch->count++;
    batch->event[i] = event;
    batch->thread[i] = thread;
    batch->stack[i] = stack;
    batch->module[i] = reader->stacks.bare_module;
    batch->address[i] = reader->stacks.bare_address;
    batch->cpu[i] = (uint16_t)MIN(sample->cpu, NO_CPU);
    batch->time_ns[i] = sample->time_ns;
    batch->period[i] = period;
    batch->first_address[i] = (uint32_t)batch->frame_addresses.count;
    if (reader->options->take_samples)
        VEC_EACH(frame, &reader->stacks.frames)
            vec_push(&batch->frame_addresses, frame->address);
    if (batch->count == SAMPLE_BATCH_SIZE)
        flush_batch(reader);
}

/* A sampling leader brings its whole group's running counts. Each member gets a sample for what it has gained. */
static void add_group(struct reader *reader, const struct perf_event *leader, const struct perf_sample *sample,
                      uint32_t thread, uint32_t stack)
{
    for (uint32_t i = 0; i < sample->count_length; i++) {
        const uint8_t *entry = sample->counts + (size_t)i * sample->count_stride;
        uint64_t id = load_u64(entry + sample->count_id_at);
        const struct perf_event *member = perf_events_with_id(&reader->file.events, id);
        uint32_t slot = id_map_intern(&reader->count_ids, id, leader->attr.inherit ? (uint32_t)sample->tid : 0,
                                      reader->last_counts.count);
        vec_extend_to(&reader->last_counts, (size_t)slot + 1);
        uint64_t *last = &reader->last_counts.items[slot];
        uint64_t count = load_u64(entry);
        uint64_t gain = count >= *last ? count - *last : count;
        *last = count;
        if (member && gain && stack != FILTERED_OUT && event_id(reader, member) != FILTERED_OUT)
            add_to_batch(reader, sample, event_id(reader, member), thread, stack, gain);
    }
}

/* FILTERED_OUT if the filter leaves the sample out. */
static inline uint32_t stack_of(struct reader *reader, const struct perf_event *event, const struct perf_sample *sample,
                                struct task *task)
{
    const struct sample_filter *filter = &reader->options->filter;
    if (task->profile_id == NO_ID)
        task->profile_id = add_thread(reader, task);
    if (task->profile_id == FILTERED_OUT ||
        !filter_takes_moment(filter, elapsed_ns(reader, sample->time_ns), sample->cpu))
        return FILTERED_OUT;
    uint32_t root = stack_builder_gather(&reader->stacks, &event->attr, sample, task);
    if (filter->modules) {
        const struct module *module = stack_builder_leaf_module(&reader->stacks, task);
        if (!filter_takes_module(filter, module->name, module->identity.path))
            return FILTERED_OUT;
    }
    return stack_builder_intern(&reader->stacks, root, task, sample->time_ns, !reader->options->drops_callers);
}

static void add_sample(struct reader *reader, const struct perf_event *event, const struct perf_sample *sample)
{
    if (!reader->batch->start_ns)
        reader->batch->start_ns = sample->time_ns;
    reader->last_ns = MAX(reader->last_ns, sample->time_ns);
    uint32_t id = event_id(reader, event);
    if (id == FILTERED_OUT && !sample->count_length)
        return;
    struct task *task = machine_task(reader->machine, sample->pid, sample->tid);
    uint32_t stack = stack_of(reader, event, sample, task);
    if (sample->count_length)
        add_group(reader, event, sample, task->profile_id, stack);
    else if (stack != FILTERED_OUT)
        add_to_batch(reader, sample, id, task->profile_id, stack, sample->period);
}

/* Adds the samples that waited for `user_chain`, which may be empty. */
static void add_waiting_samples(struct reader *reader, GPtrArray *records, struct cursor user_chain)
{
    byte_buffer chain = {0};
    for (unsigned i = 0; i < records->len; i++) {
        const struct perf_event *event = perf_event_of(&reader->file.events, records->pdata[i]);
        struct perf_sample sample;
        if (!event || !perf_sample_parse(&event->attr, records->pdata[i], &sample))
            continue;
        chain.count = 0;
        buffer_put(&chain, sample.chain, 8 * ((size_t)sample.chain_length - 2));
        buffer_put_u64(&chain, PERF_CONTEXT_USER);
        buffer_put(&chain, user_chain.next, user_chain.remaining);
        sample.chain = chain.items;
        sample.chain_length = (uint32_t)(chain.count / 8);
        add_sample(reader, event, &sample);
    }
    reader->waiting_count -= records->len;
    vec_clear(&chain);
}

static gboolean give_up_waiting(G_GNUC_UNUSED void *cookie, void *records, void *reader)
{
    add_waiting_samples(reader, records, (struct cursor){0});
    return TRUE;
}

static void wait_for_user_chain(struct reader *reader, const uint8_t *record, uint64_t cookie)
{
    GPtrArray *records = g_hash_table_lookup(reader->waiting, GSIZE_TO_POINTER(cookie));
    if (!records)
        g_hash_table_insert(reader->waiting, GSIZE_TO_POINTER(cookie),
                            records = g_ptr_array_new_with_free_func(g_free));
    g_ptr_array_add(records, g_memdup2(record, record_size(record)));
    if (++reader->waiting_count > MAX_WAITING_SAMPLES)
        g_hash_table_foreach_remove(reader->waiting, give_up_waiting, reader);
}

static void take_user_chain(struct reader *reader, struct cursor body)
{
    void *cookie = GSIZE_TO_POINTER(cursor_u64(&body));
    uint64_t length = cursor_u64(&body);
    GPtrArray *records = g_hash_table_lookup(reader->waiting, cookie);
    if (records) {
        add_waiting_samples(reader, records, cursor_split(&body, 8 * MIN(length, UINT16_MAX)));
        g_hash_table_remove(reader->waiting, cookie);
    }
}

static void note_bad_record(struct reader *reader, const uint8_t *record, const char *fault)
{
    perf_file_note_damage(&reader->file, perf_file_offset_of(&reader->file, record), "a record of type %u %s",
                          record_type(record), fault);
}

static void take_sample(struct reader *reader, const uint8_t *record)
{
    const struct perf_event *event = perf_event_of(&reader->file.events, record);
    struct perf_sample sample;
    if (!event || !perf_sample_parse(&event->attr, record, &sample)) {
        note_bad_record(reader, record, event ? "is too short for its fields" : "belongs to no event");
        return;
    }
    reader->run->sample_records++;
    if (sample.chain_length >= 2 && perf_sample_chain_entry(&sample, sample.chain_length - 2) == CONTEXT_USER_DEFERRED)
        wait_for_user_chain(reader, record, perf_sample_chain_entry(&sample, sample.chain_length - 1));
    else
        add_sample(reader, event, &sample);
}

static void take_task_record(struct reader *reader, const uint8_t *record)
{
    struct task_record task;
    enum task_record_status status = task_record_decode(perf_event_of(&reader->file.events, record), record, &task);
    if (status == TASK_RECORD_DAMAGED)
        note_bad_record(reader, record, "is too short for its fields");
    if (status != TASK_RECORD_READ)
        return;
    task_record_apply(&task, reader->machine);
    give_carried_names(reader);
}

static void take_other_record(struct reader *reader, const uint8_t *record)
{
    struct cursor body = record_body(record);
    switch (record_type(record)) {
    case PERF_RECORD_LOST:
        cursor_u64(&body);
        reader->lost_records += cursor_u64(&body);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        if (!(record_misc(record) & MISC_LOST_BY_FILTER))
            reader->lost_samples += cursor_u64(&body);
        break;
    case PERF_RECORD_THROTTLE:
        reader->run->throttles++;
        break;
    case PERF_RECORD_KSYMBOL:
        origin_take_kernel_program(reader->modules, body);
        break;
    case RECORD_CALLCHAIN_DEFERRED:
        take_user_chain(reader, body);
        break;
    case RECORD_BUILD_ID:
        origin_take_build_id(reader->modules, record_misc(record), body);
        break;
    default:
        take_task_record(reader, record);
    }
}

static void take_record(const uint8_t *record, void *context)
{
    struct reader *reader = context;
    if (G_UNLIKELY(!reader->has_begun))
        begin(reader);
    if (G_UNLIKELY(reader->error))
        return;
    if (G_LIKELY(record_type(record) == PERF_RECORD_SAMPLE))
        take_sample(reader, record);
    else
        take_other_record(reader, record);
}

static void show_progress(double fraction, void *context)
{
    const struct read_options *options = ((struct reader *)context)->options;
    if (options->progress)
        options->progress(fraction, options->context);
}

static void add_caveats(struct reader *reader)
{
    struct run *run = reader->run;
    const struct perf_file *file = &reader->file;
    const char *name = reader->input->name;
    VEC_EACH(caveat, &reader->facts.caveats)
        run_add_caveat(run, *caveat);
    for (unsigned i = 0; i < file->damage->len; i++) {
        g_autofree char *more = i + 1 == file->damage->len && file->untold_damage
                                    ? g_strdup_printf(" (and %zu more faults)", file->untold_damage)
                                    : g_strdup("");
        g_autofree char *message = g_strdup_printf("%s: %s%s", name, (char *)file->damage->pdata[i], more);
        run_add_caveat(run, (struct caveat){CAVEAT_DAMAGED_FILE, message, "only what could be read is reported",
                                            "copy the file again, or record again"});
    }
    if (reader->is_ours && !reader->facts.end_ns) {
        g_autofree char *message =
            g_strdup_printf("%s: offset %" PRIu64 ": the recording was not finished", name, file->data_end);
        run_add_caveat(run, (struct caveat){CAVEAT_UNFINISHED_FILE, message,
                                            "hotlens was killed, ran out of disk space or is still recording",
                                            "all that was written is reported"});
    }
    if (file->has_hardware_trace)
        run_add_caveat(run, (struct caveat){"hardware_trace", "The file's hardware trace was not decoded",
                                            "only ordinary samples are reported",
                                            "perf inject --itrace turns a trace into samples"});
}

static void add_totals(struct reader *reader)
{
    struct run *run = reader->run;
    const struct recording_facts *facts = &reader->facts;
    VEC_EACH(counter, &facts->counters.totals)
        counters_add(&run->counters, counter->scope, counter->event, counter->value);
    run->duration_ns += elapsed_ns(reader, MAX(facts->end_ns, reader->last_ns));
    /* Newer perf repeats, per event, what the ring's own records have counted. */
    bool is_repeated = reader->file.events.list.items[0].attr.read_format & PERF_FORMAT_LOST;
    run->lost_records +=
        is_repeated ? MAX(reader->lost_records, reader->lost_samples) : reader->lost_records + reader->lost_samples;
}

static bool check_filter(const struct reader *reader, GError **error)
{
    const struct sample_filter *filter = &reader->options->filter;
    uint64_t recorded = 0;
    g_autoptr(GString) names = g_string_new(NULL);
    bool has_wanted_event = !filter->events;
    for (size_t i = 0; i < reader->event_ids.count; i++) {
        const struct perf_event *event = &reader->file.events.list.items[i];
        g_autofree char *name = event->name ? g_strdup(event->name) : event_name(&event->attr);
        g_string_append_printf(names, "%s%s", i ? ", " : "", name);
        has_wanted_event |= reader->event_ids.items[i] != FILTERED_OUT;
        recorded |= reader->event_ids.items[i] != FILTERED_OUT ? event->attr.sample_type : 0;
    }
    if (!has_wanted_event)
        return fail(error, "it has no event '%s'; it has %s", filter->events[0], names->str);
    if (filter->cpus.count && !(recorded & PERF_SAMPLE_CPU))
        return fail(error, "its samples do not say which CPU they are from; perf needs --sample-cpu for that");
    if ((filter->from_ns || filter->until_ns) && !(recorded & PERF_SAMPLE_TIME))
        return fail(error, "its samples have no times");
    return true;
}

static bool read_records(struct reader *reader, GError **error)
{
    struct perf_file *file = &reader->file;
    perf_stream_read(file, &(struct record_consumer){take_record, show_progress, reader});
    if (!file->events.list.count)
        return fail(error, "offset %zu: the file ends before it describes any event", file->size);
    if (!reader->has_begun)
        begin(reader);
    if (reader->error) {
        g_propagate_error(error, g_steal_pointer(&reader->error));
        return false;
    }
    g_hash_table_foreach_remove(reader->waiting, give_up_waiting, reader);
    add_new_events(reader);
    flush_batch(reader);
    activity_finish(&reader->run->activity, &reader->run->timeline);
    add_totals(reader);
    add_caveats(reader);
    return check_filter(reader, error);
}

bool perf_read(struct run *run, const struct input *input, const struct read_options *options, GError **error)
{
    struct reader reader = {.run = run, .input = input, .options = options};
    reader.modules = module_set_new(&options->search);
    reader.modules->known_images = options->known_images;
    g_ptr_array_add(run->module_sets, reader.modules);
    reader.machine = machine_new(reader.modules);
    reader.machine->process_ended = add_process_life;
    reader.machine->context = &reader;
    reader.stacks = (struct stack_builder){.profile = &run->profile, .machine = reader.machine};
    reader.batch = g_new0(struct sample_batch, 1);
    reader.waiting = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);

    bool is_read = perf_file_open(&reader.file, input->bytes, input->is_mapped, error) && read_records(&reader, error);

    machine_free(reader.machine);
    stack_builder_clear(&reader.stacks);
    names_section_free(reader.names);
    recording_facts_clear(&reader.facts);
    perf_file_clear(&reader.file);
    g_hash_table_unref(reader.waiting);
    id_map_clear(&reader.count_ids);
    vec_clear(&reader.last_counts);
    vec_clear(&reader.event_ids);
    vec_clear(&reader.batch->frame_addresses);
    g_free(reader.batch);
    return is_read;
}

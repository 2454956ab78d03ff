#include "formats/perf/sample_reader.h"

#include "base/clock.h"
#include "base/error.h"
#include "pmu/event.h"

#include <inttypes.h>

#define FILTERED_OUT (NO_ID - 1)

void sample_reader_note_scope(struct sample_reader *reader, const struct access_scope *scope)
{
    struct run *run = reader->run;
    batch_pipe_wait(&reader->pipe);
    run->memory.watches_loads |= scope->takes_loads && !scope->least_latency && !scope->has_event_filter;
    g_autofree char *message =
        scope->least_latency
            ? g_strdup_printf("Only operations that took %" PRIu64 " cycles or more were sampled", scope->least_latency)
            : g_strdup("Only operations with chosen events were sampled");
    if (scope->least_latency || scope->has_event_filter)
        run_add_caveat(run, (struct caveat){"selective_sampling", message, "hit rates and latencies are of those alone",
                                            "hotlens mem without a filter samples them all"});
}

static uint32_t add_event(struct sample_reader *reader, const struct perf_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    g_autofree char *name = perf_event_name(reader->file, reader->tracepoints, event);
    struct access_scope scope = perf_access_scope(attr, name);
    vec_push(&reader->scopes, scope);
    if (attr_is_dummy(attr) || event->is_scheduling || !filter_takes_event(&reader->options->filter, name))
        return FILTERED_OUT;
    sample_reader_note_scope(reader, &scope);
    bool is_timed = attr->freq && attr->sample_freq && event_counts_cycles(attr);
    /* A clock event that is sampled by frequency, without periods, counts only samples. */
    bool has_period = attr->sample_type & (PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ);
    bool counts_waiting = g_str_has_prefix(name, OFF_CPU_EVENT_NAME) || g_str_equal(name, PREEMPTED_EVENT_NAME);
    return profile_event_id(
        &reader->run->profile,
        &(struct profile_event){
            .name = name,
            .counts_time = (event_counts_time(attr) || counts_waiting) && (has_period || !attr->freq),
            .counts_waiting = counts_waiting,
            .interval_ns = is_timed ? NS_PER_SECOND / attr->sample_freq : 0,
            .has_stacks = attr_has_stacks(attr),
            .has_cpu = attr->sample_type & PERF_SAMPLE_CPU,
            .has_time = attr->sample_type & PERF_SAMPLE_TIME,
            .has_stack_copies = attr_copies_stack(attr),
            .perf_type = attr->type,
            .has_accesses = event->is_spe || attr->sample_type & ACCESS_SAMPLE_TYPE,
            .tells_operation = event->is_spe || scope.tells_operation,
            .has_skid = !event->is_spe && !scope.tells_operation && attr_has_skid(attr, reader->stacks.arch),
            .excludes_kernel = attr->exclude_kernel});
}

static void add_new_events(struct sample_reader *reader)
{
    const struct perf_events *events = reader->events;
    batch_pipe_wait(&reader->pipe);
    while (reader->event_ids.count < events->list.count) {
        uint32_t id = add_event(reader, &events->list.items[reader->event_ids.count]);
        vec_push(&reader->event_ids, id);
    }
}

static uint32_t event_id(struct sample_reader *reader, const struct perf_event *event)
{
    uint32_t index = perf_event_index(reader->events, event);
    if (G_UNLIKELY(index >= reader->event_ids.count))
        add_new_events(reader);
    return reader->event_ids.items[index];
}

static uint32_t add_thread(struct sample_reader *reader, struct task *task)
{
    struct profile *profile = &reader->run->profile;
    struct machine_process *process = task->process;
    uint32_t rank = id_map_get(&reader->ranks, (uint32_t)process->pid, 0);
    if (!filter_takes_thread(&reader->options->filter, process->pid, process->name, task->tid, task->name) ||
        (reader->ranks.count && !filter_takes_rank(&reader->options->filter, rank)))
        return FILTERED_OUT;
    batch_pipe_wait(&reader->pipe);
    if (process->profile_id == NO_ID) {
        process->profile_id = (uint32_t)profile->processes.count;
        vec_push(&profile->processes, (struct profile_process){.pid = process->pid,
                                                               .host = rank != NO_ID ? reader->host : NULL,
                                                               .has_rank = rank != NO_ID,
                                                               .rank = rank});
    }
    profile->processes.items[process->profile_id].name = string_pool_intern(&profile->strings, process->name);
    return profile_thread_id(profile, process->profile_id, task->tid, task->name);
}

static void digest_batch(struct sample_batch *batch, void *context)
{
    const struct sample_reader *reader = context;
    struct run *run = reader->run;
    profile_finish_batch(&run->profile, batch);
    if (reader->options->take_samples) {
        reader->options->take_samples(run, batch, reader->options->context);
    } else if (!reader->options->drops_callers) {
        profile_add_samples(&run->profile, batch);
        memory_profile_add_samples(&run->memory, &run->profile, batch);
        activity_add_samples(&run->activity, &run->profile, batch);
        zones_add_samples(&run->timeline.zones, &run->profile, batch);
    }
}

static void add_details(struct sample_reader *reader, const struct perf_sample *sample, size_t i)
{
    struct sample_batch *batch = reader->pipe.filling;
    VEC_EACH(frame, &reader->stacks.frames)
        vec_push(&batch->frame_addresses, frame->address);
    batch->fields[i] = NULL;
    if (!sample->raw_size || reader->run->profile.events.items[batch->event[i]].perf_type != PERF_TYPE_TRACEPOINT)
        return;
    if (reader->machine->modules->kernel->carried_names.ranges.count) /* a look-up may sort them */
        batch_pipe_wait(&reader->pipe);
    batch->fields[i] = tracepoints_text(reader->tracepoints, sample->raw, sample->raw_size);
}

static void add_to_batch(struct sample_reader *reader, const struct perf_sample *sample, uint32_t event,
                         uint32_t thread, uint32_t stack, uint64_t period)
{
    struct sample_batch *batch = reader->pipe.filling;
    size_t i = batch->count++;
    batch->event[i] = event;
    batch->thread[i] = thread;
    batch->stack[i] = stack;
    batch->module[i] = reader->leaf_module;
    batch->address[i] = reader->leaf_address;
    batch->cpu[i] = (uint16_t)MIN(sample->cpu, NO_CPU);
    batch->time_ns[i] = sample->time_ns;
    batch->period[i] = period;
    batch->first_address[i] = (uint32_t)batch->frame_addresses.count;
    if (reader->options->take_samples)
        add_details(reader, sample, i);
    reader->batch_has_stacks |= stack != NO_ID;
    if (batch->count == SAMPLE_BATCH_SIZE) {
        batch_pipe_send(&reader->pipe, !reader->batch_has_stacks);
        reader->batch_has_stacks = false;
    }
}

/* For the sample that is added next. */
static inline void add_access(struct sample_reader *reader, const struct access *access, struct task *task, uint64_t ip)
{
    struct sample_batch *batch = reader->pipe.filling;
    vec_push(&batch->accesses, *access);
    struct access *added = &batch->accesses.items[batch->accesses.count - 1];
    added->sample = (uint16_t)batch->count;
    if (!access_has_data_address(access))
        return;
    if (!reader->data_finder)
        reader->data_finder = data_finder_new(&reader->run->memory, reader->machine);
    struct data_range *range = data_finder_recent(reader->data_finder, ip);
    if (!data_range_holds(range, reader->data_finder, task->process, access->address)) {
        if (reader->options->take_samples) /* which reads the binaries and the objects */
            batch_pipe_wait(&reader->pipe);
        *range = data_finder_search(reader->data_finder, task->process, access->address);
    }
    added->object = range->object;
}

static __attribute__((noinline)) void add_access_of(struct sample_reader *reader, const struct perf_event *event,
                                                    const struct perf_sample *sample)
{
    struct access access =
        perf_sample_access(&event->attr, sample, &reader->scopes.items[perf_event_index(reader->events, event)]);
    add_access(reader, &access, machine_task(reader->machine, sample->pid, sample->tid), sample->ip);
}

/* A sampling leader brings its whole group's running counts. Each member gets a sample for what it has gained. */
static void add_group(struct sample_reader *reader, const struct perf_event *leader, const struct perf_sample *sample,
                      uint32_t thread, uint32_t stack)
{
    for (uint32_t i = 0; i < sample->count_length; i++) {
        const uint8_t *entry = sample->counts + (size_t)i * sample->count_stride;
        uint64_t id = load_u64(entry + sample->count_id_at);
        const struct perf_event *member = perf_events_with_id(reader->events, id);
        uint32_t slot = id_map_intern(&reader->count_ids, id, leader->attr.inherit ? (uint32_t)sample->tid : 0,
                                      reader->last_counts.count);
        vec_extend_to(&reader->last_counts, (size_t)slot + 1);
        uint64_t *last = &reader->last_counts.items[slot];
        uint64_t count = load_u64(entry);
        uint64_t gain = count >= *last ? count - *last : count;
        *last = count;
        if (!member || !gain || stack == FILTERED_OUT || event_id(reader, member) == FILTERED_OUT)
            continue;
        if (member == leader && sample->has_access)
            add_access_of(reader, leader, sample);
        add_to_batch(reader, sample, event_id(reader, member), thread, stack, gain);
    }
}

/* FILTERED_OUT if the filter leaves the sample out. */
static inline __attribute__((always_inline)) uint32_t stack_of(struct sample_reader *reader,
                                                               const struct perf_event *event,
                                                               const struct perf_sample *sample, struct task *task)
{
    const struct sample_filter *filter = &reader->options->filter;
    if (task->profile_id == NO_ID)
        task->profile_id = add_thread(reader, task);
    if (task->profile_id == FILTERED_OUT ||
        !filter_takes_moment(filter, sample_reader_elapsed_ns(reader, sample->time_ns), sample->cpu))
        return FILTERED_OUT;
    bool is_bare = sample->ip && !reader->options->take_samples &&
                   (reader->stacks.skips_stacks || !(event->attr.sample_type & STACK_SAMPLE_TYPES));
    uint32_t root = is_bare ? ROOT_NO_STACK : stack_builder_gather(&reader->stacks, &event->attr, sample, task);
    struct module *module = stack_builder_find_leaf(&reader->stacks, sample, task, &reader->leaf_address);
    if (is_bare && module->kind == MODULE_GENERATED)
        stack_builder_gather(&reader->stacks, &event->attr, sample, task);
    if (filter->modules && !filter_takes_module(filter, module->name, module->identity.path))
        return FILTERED_OUT;

    /* A sample without a stack is cheaper to look up with the rest of its batch. */
    bool can_wait = root == ROOT_NO_STACK && module->kind != MODULE_GENERATED;
    if (!can_wait || module->profile_id == NO_ID)
        batch_pipe_wait(&reader->pipe);
    reader->leaf_module = profile_module_id(&reader->run->profile, module);
    return can_wait
               ? NO_ID
               : stack_builder_intern(&reader->stacks, root, task, sample->time_ns, !reader->options->drops_callers);
}

/* `access` is NULL unless the sample is from a trace. */
static inline __attribute__((always_inline)) void add_sample_with(struct sample_reader *reader,
                                                                  const struct perf_event *event,
                                                                  const struct perf_sample *sample,
                                                                  const struct access *access)
{
    if (!reader->pipe.filling->start_ns)
        reader->pipe.filling->start_ns = sample->time_ns;
    reader->last_ns = MAX(reader->last_ns, sample->time_ns);
    uint32_t id = event_id(reader, event);
    if (id == FILTERED_OUT && !sample->count_length)
        return;
    struct task *task = machine_task(reader->machine, sample->pid, sample->tid);
    uint32_t stack = stack_of(reader, event, sample, task);
    if (G_UNLIKELY(sample->branch_count) && stack != FILTERED_OUT) {
        batch_pipe_wait(&reader->pipe);
        stack_builder_add_branches(&reader->stacks, &event->attr, sample, task, &reader->run->branches);
    }
    if (sample->count_length) {
        add_group(reader, event, sample, task->profile_id, stack);
    } else if (stack != FILTERED_OUT) {
        if (access)
            add_access(reader, access, task, sample->ip);
        else if (G_UNLIKELY(sample->has_access))
            add_access_of(reader, event, sample);
        add_to_batch(reader, sample, id, task->profile_id, stack, sample->period);
    }
}

static inline __attribute__((always_inline)) void add_sample(const struct perf_event *event,
                                                             const struct perf_sample *sample, void *context)
{
    add_sample_with(context, event, sample, NULL);
}

void sample_reader_add_access(struct sample_reader *reader, const struct perf_event *event,
                              const struct perf_sample *sample, const struct access *access)
{
    reader->run->sample_records++;
    add_sample_with(reader, event, sample, access);
}

const char *sample_reader_take(struct sample_reader *reader, const uint8_t *record)
{
    const struct perf_event *event = perf_event_of(reader->events, record);
    struct perf_sample sample;
    if (!event || !perf_sample_parse(&event->attr, record, &sample))
        return event ? "is too short for its fields" : "belongs to no event";
    reader->run->sample_records++;
    if (sample_is_deferred(&sample))
        deferred_add(&reader->deferred, record, &sample);
    else
        add_sample(event, &sample, reader);
    return NULL;
}

static bool check_filter(const struct sample_reader *reader, GError **error)
{
    const struct sample_filter *filter = &reader->options->filter;
    uint64_t recorded = 0;
    g_autoptr(GString) names = g_string_new(NULL);
    bool has_wanted_event = !filter->events;
    for (size_t i = 0; i < reader->event_ids.count; i++) {
        const struct perf_event *event = &reader->events->list.items[i];
        g_autofree char *name = perf_event_name(reader->file, reader->tracepoints, event);
        g_string_append_printf(names, "%s%s", i ? ", " : "", name);
        has_wanted_event |= reader->event_ids.items[i] != FILTERED_OUT;
        if (reader->event_ids.items[i] != FILTERED_OUT || event->is_scheduling || event->attr.context_switch)
            recorded |= event->attr.sample_type;
    }
    /* Those of a trace are in the zone file that follows. */
    has_wanted_event |= reader->run->timeline.zones.join && (filter_takes_event(filter, CALLS_EVENT_NAME) ||
                                                             filter_takes_event(filter, CALL_TIME_EVENT_NAME));
    if (!has_wanted_event)
        return fail(error, "it has no event '%s'; it has %s", filter->events[0], names->str);
    if (filter->cpus.count && !(recorded & PERF_SAMPLE_CPU))
        return fail(error, "its samples do not say which CPU they are from; perf needs --sample-cpu for that");
    if ((filter->from_ns || filter->until_ns) && !(recorded & PERF_SAMPLE_TIME))
        return fail(error, "its samples have no times");
    return true;
}

bool sample_reader_finish(struct sample_reader *reader, GError **error)
{
    deferred_finish(&reader->deferred);
    add_new_events(reader);
    batch_pipe_send(&reader->pipe, false);
    activity_finish(&reader->run->activity, &reader->run->timeline);
    return check_filter(reader, error);
}

void sample_reader_init(struct sample_reader *reader, struct run *run, const struct read_options *options,
                        struct perf_file *file, struct machine *machine)
{
    *reader = (struct sample_reader){
        .run = run,
        .options = options,
        .file = file,
        .events = &file->events,
        .tracepoints = tracepoints_new(file, machine->modules),
        .machine = machine,
        .stacks = {.profile = &run->profile, .machine = machine, .skips_stacks = options->skips_stacks},
        .deferred = {&file->events, add_sample, .context = reader}};
    batch_pipe_init(&reader->pipe, digest_batch, reader);
}

void sample_reader_clear(struct sample_reader *reader)
{
    id_map_clear(&reader->ranks);
    batch_pipe_clear(&reader->pipe);
    tracepoints_free(reader->tracepoints);
    stack_builder_clear(&reader->stacks);
    id_map_clear(&reader->count_ids);
    vec_clear(&reader->last_counts);
    vec_clear(&reader->event_ids);
    vec_clear(&reader->scopes);
    data_finder_free(reader->data_finder);
}

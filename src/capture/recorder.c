#include "capture/recorder.h"

#include "base/clock.h"
#include "base/file.h"
#include "capture/stack_holes.h"
#include "capture/waits.h"
#include "formats/perf/encode.h"
#include "formats/perf/order.h"
#include "pmu/event.h"

/* As much as `kill -9` can lose. */
static const uint64_t FLUSH_INTERVAL_NS = 200 * NS_PER_MS;

/* Of a process's generated code. */
enum framing {
    FRAMING_NOT_ASKED,
    FRAMING_UNKNOWN,
    FRAMING_KEPT,
};

struct recorder {
    const struct perf_events *fed_events;
    struct perf_events stored_events;
    struct feed *feed;
    struct perf_writer *writer;
    GThread *thread;
    GError *error;

    struct order order;
    struct module_set *modules;
    struct machine *machine;
    struct live_binaries *binaries;
    struct detours detours;
    struct id_map framings; /* an enum framing for each pid */
    struct unwound_stack stack;
    VEC(uint64_t) chain;
    uint64_t flushed_ns;
    bool has_lost;
    struct id_map caught_up; /* the pids that have been looked at since the latest loss */
    bool has_trace;
    bool has_launcher;
    struct id_map early_pids; /* 1 for a process whose environment is still to be read */
    launched_ranks ranks;
    const struct recording_facts *facts;
    struct waits waits; /* without `events` unless they are recorded */
};

static void flush(struct recorder *recorder)
{
    recorder->flushed_ns = clock_now_ns();
    if (!recorder->error && !perf_writer_flush(recorder->writer, &recorder->error))
        feed_refuse_more(recorder->feed);
}

static void note_sampled(struct recorder *recorder, struct address_space *space, uint64_t address)
{
    const struct mapping *mapping = address_space_find(space, address);
    if (mapping && !mapping->module->was_sampled)
        live_binaries_keep(recorder->binaries, mapping->module);
}

static void replace_copy_by_chain(struct recorder *recorder, const struct perf_event_attr *attr,
                                  struct address_space *space, struct perf_sample *sample)
{
    struct unwound_stack *stack = &recorder->stack;
    struct code_finder finder = address_space_code_finder(space);
    finder.detours = recorder->detours;
    finder.generated_code_is_framed = id_map_get(&recorder->framings, (uint32_t)sample->pid, 0) == FRAMING_KEPT;
    perf_sample_unwind(attr, sample, HOST_ARCH, &finder, stack);
    stack_holes_fill(sample, stack);

    recorder->chain.count = 0;
    for (size_t i = 0, length = perf_sample_kernel_chain_length(sample); i < length; i++)
        vec_push(&recorder->chain, perf_sample_chain_entry(sample, i));
    for (size_t i = 0; i < stack->depth; i++) {
        if (recorder->chain.count >= UNWIND_MAX_FRAMES + 2048) {
            stack->end = STACK_CUT_TOO_DEEP;
            break;
        }
        /* A marker tells readers that the next address does not follow a call: it is where a signal came in. */
        if (i == 0 || stack->is_exact[i])
            vec_push(&recorder->chain, PERF_CONTEXT_USER);
        vec_push(&recorder->chain, stack->addresses[i]);
    }
    if (stack->end != STACK_COMPLETE)
        vec_push(&recorder->chain, CUT_MARKER + stack->end);
    sample->chain = (const uint8_t *)recorder->chain.items;
    sample->chain_length = (uint32_t)recorder->chain.count;
}

static bool is_launcher(const char *name)
{
    return g_str_has_prefix(name, "mpirun") || g_str_has_prefix(name, "mpiexec") || strcmp(name, "orterun") == 0 ||
           strcmp(name, "prterun") == 0;
}

/* Environments are read only once a launcher of MPI has been seen. The kernel tells of an exec before it has set the
 * environment up, so an empty one is read again at the process's next record. */
static void note_rank(struct recorder *recorder, const struct task_record *task)
{
    uint32_t pid = (uint32_t)task->pid;
    bool is_exec = task->change == TASK_EXEC;
    if (recorder->has_launcher && !rank_of_self() && (is_exec || id_map_get(&recorder->early_pids, pid, 0) == 1)) {
        struct rank_tag tag;
        bool is_early;
        if (rank_of_descendant(task->pid, &tag, &is_early))
            vec_push(&recorder->ranks, (struct launched_rank){pid, tag.rank, tag.size});
        if (is_early || !is_exec)
            id_map_set(&recorder->early_pids, pid, 0, is_early && task->change != TASK_EXIT);
    }
    recorder->has_launcher |= is_exec && is_launcher(task->name);
}

static void note_framing(struct recorder *recorder, const struct task_record *task, const struct module *mapped)
{
    struct id_map *framings = &recorder->framings;
    uint32_t pid = (uint32_t)task->pid;
    if (mapped && mapped->kind == MODULE_GENERATED) {
        if (id_map_intern(framings, pid, 0, FRAMING_NOT_ASKED) == FRAMING_NOT_ASKED)
            id_map_set(framings, pid, 0, jit_keeps_frame_pointers(task->pid) ? FRAMING_KEPT : FRAMING_UNKNOWN);
    } else if ((task->change == TASK_EXEC || (task->change == TASK_FORK && task->tid == task->pid)) &&
               id_map_get(framings, pid, 0) != NO_ID) {
        id_map_set(framings, pid, 0, FRAMING_NOT_ASKED);
    }
}

static void store_task(struct recorder *recorder, struct task_record *task)
{
    if (task->change == TASK_MAP)
        live_binaries_identify(recorder->binaries, task);
    if (task->change == TASK_EXIT || task->change == TASK_EXEC)
        waits_end_thread(&recorder->waits, task->tid, task->time_ns);
    note_rank(recorder, task);
    struct module *mapped = task_record_apply(task, recorder->machine);
    note_framing(recorder, task, mapped);
    if (mapped && recorder->has_trace)
        live_binaries_hold(mapped);
    /* A scheduler capture has a tracepoint for exits, and perf 7's sched timehist forgets a thread at this record. */
    const struct perf_event_attr *attr = &recorder->fed_events->list.items[0].attr;
    if (task->change != TASK_EXIT || attr->sample_type & PERF_SAMPLE_IP || attr->context_switch)
        task_record_encode(task, attr->sample_type, perf_writer_records(recorder->writer));
}

struct catching_up {
    struct recorder *recorder;
    const struct perf_sample *sample;
};

static void store_if_missed(const struct code_mapping *mapping, void *context)
{
    const struct catching_up *state = context;
    const struct perf_sample *sample = state->sample;
    struct address_space *space = &machine_task(state->recorder->machine, sample->pid, sample->tid)->process->space;
    const struct mapping *known = address_space_find(space, mapping->start);
    if (known && (known->module->kind == MODULE_GENERATED ||
                  (known->module_address + (mapping->start - known->start) == mapping->file_offset &&
                   g_str_has_prefix(mapping->path, known->module->identity.path))))
        return;
    struct task_record task = mapping_record(sample->time_ns - 1, sample->pid, mapping);
    store_task(state->recorder, &task);
}

/* A full ring loses execs and mappings too, which would leave a process misnamed for the rest of its life. */
static void catch_up_with_process(struct recorder *recorder, const struct perf_sample *sample)
{
    size_t known_count = recorder->caught_up.count;
    if (sample->pid <= 0 || id_map_intern(&recorder->caught_up, (uint64_t)sample->pid, 0, known_count) != known_count)
        return;
    proc_maps_each_code(sample->tid, store_if_missed, &(struct catching_up){recorder, sample});

    g_autofree char *name = file_read_text("/proc/%d/task/%d/comm", sample->pid, sample->tid);
    if (name && !g_str_equal(g_strchomp(name), machine_task(recorder->machine, sample->pid, sample->tid)->name))
        store_task(recorder,
                   &(struct task_record){TASK_RENAME, sample->time_ns - 1, sample->pid, sample->tid, .name = name});
}

/* The kernel's part of the stack would make its scheduler the place of every wait. */
static void begin_wait(struct recorder *recorder, struct perf_sample *sample)
{
    bool is_from_kernel = sample->cpu_mode != PERF_RECORD_MISC_USER;
    if (!recorder->stack.depth || sample->tid <= 0 ||
        machine_task(recorder->machine, sample->pid, sample->tid)->has_exited)
        return;
    sample->ip = recorder->stack.addresses[0];
    size_t kernel_length = perf_sample_kernel_chain_length(sample);
    sample->chain += 8 * kernel_length;
    sample->chain_length -= (uint32_t)kernel_length;
    waits_begin(&recorder->waits, sample, is_from_kernel);
}

static void store_sample(struct recorder *recorder, const struct perf_event *event, const uint8_t *record)
{
    struct perf_sample sample;
    if (!event || !perf_sample_parse(&event->attr, record, &sample))
        return;
    if (recorder->has_lost)
        catch_up_with_process(recorder, &sample);
    struct address_space *space = &machine_task(recorder->machine, sample.pid, sample.tid)->process->space;
    if (attr_copies_stack(&event->attr))
        replace_copy_by_chain(recorder, &event->attr, space, &sample);
    note_sampled(recorder, space, sample.ip);
    for (size_t i = 0; i < sample.chain_length; i++)
        note_sampled(recorder, space, perf_sample_chain_entry(&sample, i));
    for (size_t i = 0; i < sample.branch_count; i++)
        note_sampled(recorder, space, load_u64(sample.branches + i * sizeof(struct perf_branch_entry)));

    uint32_t index = perf_event_index(recorder->fed_events, event);
    if (event->starts_waits)
        begin_wait(recorder, &sample);
    else
        perf_sample_encode(&recorder->stored_events.list.items[index].attr, index + 1, &sample,
                           perf_writer_records(recorder->writer));
}

/* It comes in its final form, but for its process. */
static void store_raw_sample(struct recorder *recorder, const uint8_t *record)
{
    pid_t tid = (pid_t)load_u32(record + offsetof(struct raw_sample_start, tid));
    const struct task *task = tid ? machine_known_task(recorder->machine, tid) : NULL;
    int32_t pid = task ? task->process->pid : tid ? -1 : 0;
    uint8_t *copy = buffer_extend(perf_writer_records(recorder->writer), record_size(record));
    memcpy(copy, record, record_size(record));
    memcpy(copy + offsetof(struct raw_sample_start, pid), &pid, sizeof pid);
}

static void store_other(struct recorder *recorder, const struct perf_event *event, const uint8_t *record)
{
    byte_buffer *out = perf_writer_records(recorder->writer);
    uint64_t sample_type = event->attr.sample_type;
    struct cursor body = record_body(record);
    struct record_sender sender = record_sender(event, record);
    bool is_switch = record_type(record) == PERF_RECORD_SWITCH || record_type(record) == PERF_RECORD_SWITCH_CPU_WIDE;
    if (is_switch && recorder->waits.events) {
        waits_switch(&recorder->waits, event, record);
    } else if (record_type(record) == PERF_RECORD_LOST) {
        waits_note_loss(&recorder->waits, record_time(event, record));
        recorder->has_lost = true;
        id_map_clear(&recorder->caught_up);
        cursor_u64(&body);
        lost_record_encode(sample_type, record_time(event, record), sender.cpu, cursor_u64(&body), out);
    } else if (record_type(record) == PERF_RECORD_LOST_SAMPLES) {
        lost_record_encode(sample_type, record_time(event, record), sender.cpu, cursor_u64(&body), out);
    } else if (record_type(record) == PERF_RECORD_THROTTLE) {
        throttle_record_encode(sample_type, record_time(event, record), out);
    } else if (record_type(record) == PERF_RECORD_AUX || record_type(record) == PERF_RECORD_ITRACE_START || is_switch) {
        size_t id_size = sample_type & PERF_SAMPLE_IDENTIFIER ? 8 : 0;
        buffer_put(out, record, record_size(record) - id_size);
        if (id_size)
            buffer_put_u64(out, perf_event_index(recorder->fed_events, event) + 1);
    } else {
        struct task_record task;
        enum task_record_status status = task_record_decode(event, record, &task);
        if (status == TASK_RECORD_READ)
            store_task(recorder, &task);
        else if (status == TASK_RECORD_MAPS_DATA)
            task_record_encode(&task, sample_type, out);
    }
}

static void store_record(const uint8_t *record, void *context)
{
    struct recorder *recorder = context;
    if (recorder->error)
        return;
    const struct perf_event *event = perf_event_of(recorder->fed_events, record);
    if (record_type(record) != PERF_RECORD_SAMPLE)
        store_other(recorder, event, record);
    else if (event && !(event->attr.sample_type & PERF_SAMPLE_IP))
        store_raw_sample(recorder, record);
    else
        store_sample(recorder, event, record);
    if (perf_writer_is_full(recorder->writer))
        flush(recorder);
}

static void store_tool_records(struct recorder *recorder, byte_buffer *records)
{
    recorder->has_trace |= records->count > 0;
    if (records->count && !recorder->error &&
        !perf_writer_add_tool_records(recorder->writer, records, &recorder->error))
        feed_refuse_more(recorder->feed);
    vec_clear(records);
}

static void *run(void *context)
{
    struct recorder *recorder = context;
    for (struct feed_round taken; feed_take_round(recorder->feed, &taken);) {
        store_tool_records(recorder, &taken.tool_records);
        byte_buffer round = taken.records;
        for (size_t at = 0; at < round.count; at += record_size(round.items + at)) {
            const uint8_t *record = round.items + at;
            order_push(&recorder->order, record_time(recorder->fed_events->list.items, record), record);
        }
        order_hold(&recorder->order, round.items, round.capacity);
        order_end_round(&recorder->order);
        if (clock_now_ns() - recorder->flushed_ns >= FLUSH_INTERVAL_NS)
            flush(recorder);
    }
    order_finish(&recorder->order);
    waits_finish(&recorder->waits, recorder->facts->end_ns);
    return NULL;
}

static void add_stored_event(struct perf_events *stored, const struct perf_event *fed)
{
    struct perf_event_attr attr = fed->attr;
    if (attr_copies_stack(&attr)) {
        attr.sample_type =
            (attr.sample_type & ~(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)) | PERF_SAMPLE_CALLCHAIN;
        attr.sample_regs_user = attr.sample_stack_user = attr.exclude_callchain_user = 0;
    }
    attr.read_format = 0;
    if (fed->starts_waits) { /* as perf describes its own */
        attr.config = PERF_COUNT_SW_BPF_OUTPUT;
        attr.exclude_kernel = 0;
    }
    bool tells_preemption = fed->starts_waits && attr.context_switch;
    attr.context_switch &= !fed->starts_waits;
    perf_events_add(stored, &attr, sizeof attr)->name = g_strdup(fed->name);
    if (tells_preemption)
        perf_events_add(stored, &attr, sizeof attr)->name = g_strdup(PREEMPTED_EVENT_NAME);
}

struct recorder *recorder_start(const char *path, const struct perf_events *events, const struct recording_facts *facts,
                                GError **error)
{
    struct recorder *recorder = g_new0(struct recorder, 1);
    recorder->fed_events = events;
    recorder->facts = facts;
    VEC_EACH(event, &events->list)
        add_stored_event(&recorder->stored_events, event);
    recorder->feed = feed_new(events);
    recorder->order = (struct order){.deliver = store_record, .context = recorder};
    recorder->modules = module_set_new(&(struct symbol_search){.same_machine = true});
    recorder->machine = machine_new(recorder->modules);
    recorder->binaries = live_binaries_new(recorder->machine);
    recorder->flushed_ns = clock_now_ns();
    recorder->writer = perf_writer_new(path, &recorder->stored_events, facts, error);
    const struct perf_event *last = &events->list.items[events->list.count - 1];
    if (recorder->writer && last->starts_waits)
        recorder->waits = (struct waits){&recorder->stored_events, perf_event_index(events, last),
                                         .out = perf_writer_records(recorder->writer)};
    if (recorder->writer && (recorder->thread = g_thread_try_new("recorder", run, recorder, error)))
        return recorder;
    if (recorder->writer)
        perf_writer_withdraw(recorder->writer);
    recorder_free(recorder);
    return NULL;
}

bool recorder_stop(struct recorder *recorder, GError **error)
{
    feed_close(recorder->feed);
    g_thread_join(recorder->thread);
    if (!recorder->error)
        return true;
    g_propagate_error(error, g_steal_pointer(&recorder->error));
    return false;
}

void recorder_leave_out_before(struct recorder *recorder, uint64_t time_ns)
{
    feed_skip_samples_before(recorder->feed, time_ns);
    recorder->waits.from_ns = time_ns;
}

void recorder_follow_detours(struct recorder *recorder, struct detours detours)
{
    recorder->detours = detours;
}

struct feed *recorder_feed(const struct recorder *recorder)
{
    return recorder->feed;
}

struct perf_writer *recorder_writer(const struct recorder *recorder)
{
    return recorder->writer;
}

const launched_ranks *recorder_ranks(const struct recorder *recorder)
{
    return &recorder->ranks;
}

struct live_binaries *recorder_binaries(const struct recorder *recorder)
{
    return recorder->binaries;
}

void recorder_free(struct recorder *recorder)
{
    if (!recorder)
        return;
    live_binaries_free(recorder->binaries);
    machine_free(recorder->machine);
    module_set_free(recorder->modules);
    perf_writer_free(recorder->writer);
    feed_free(recorder->feed);
    perf_events_clear(&recorder->stored_events);
    vec_clear(&recorder->chain);
    vec_clear(&recorder->ranks);
    id_map_clear(&recorder->early_pids);
    id_map_clear(&recorder->framings);
    id_map_clear(&recorder->caught_up);
    g_free(recorder);
}

#include "formats/perf/dialect.h"

#include "formats/perf/hiperf.h"
#include "formats/perf/off_cpu.h"
#include "formats/perf/simpleperf.h"
#include "formats/perf/task_record.h"

struct dialect {
    struct perf_file *file;
    struct sample_reader *samples;
    struct record_consumer reader;
    bool is_simpleperf;
    struct symbol_files symbols;
    struct simpleperf_records records;
    struct cursor first_records;
    struct hiperf_stacks stacks;
    struct off_cpu off_cpu;
    byte_buffer rewritten;
};

static void pass_on(struct dialect *dialect, const uint8_t *record)
{
    dialect->reader.take(record, dialect->reader.context);
}

static void take_sample(struct dialect *dialect, const uint8_t *record)
{
    const struct perf_event *event = perf_event_of(&dialect->file->events, record);
    byte_buffer *copy = &dialect->rewritten;
    struct perf_sample sample;
    bool may_change = event && (event == dialect->off_cpu.event || dialect->stacks.nodes.count);
    if (!may_change || !perf_sample_parse(&event->attr, record, &sample)) {
        pass_on(dialect, record);
        return;
    }
    if (!hiperf_expand_sample(&dialect->stacks, record, &sample, copy)) {
        copy->count = 0;
        buffer_put(copy, record, record_size(record));
    }
    if (event == dialect->off_cpu.event)
        off_cpu_set_period(&dialect->off_cpu, copy->items);
    pass_on(dialect, copy->items);
}

/* Interpreted frames point into bytecode, so a file with names counts as code even if it is mapped as data. */
static void take_mapping(struct dialect *dialect, const uint8_t *record)
{
    struct task_record task;
    enum task_record_status status = task_record_decode(perf_event_of(&dialect->file->events, record), record, &task);
    if (status == TASK_RECORD_DAMAGED) {
        pass_on(dialect, record);
        return;
    }
    struct file_mapping *mapping = &task.mapping;
    mapping->identity.path = simpleperf_merge_jit_path(mapping->identity.path, &mapping->file_offset);
    const struct symbol_file *listed = symbol_files_find(&dialect->symbols, mapping->identity.path);
    if (status == TASK_RECORD_READ || (listed && listed->has_code_offset)) {
        batch_pipe_wait(&dialect->samples->pipe);
        task_record_apply(&task, dialect->samples->machine);
        symbol_files_give(&dialect->symbols, mapping);
    }
}

static void translate(struct dialect *dialect, const uint8_t *record)
{
    uint32_t type = record_type(record);
    if (type == PERF_RECORD_SAMPLE)
        take_sample(dialect, record);
    else if (type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2)
        take_mapping(dialect, record);
    else
        pass_on(dialect, record);
}

static void take_record(const uint8_t *record, void *context)
{
    struct dialect *dialect = context;
    for (struct cursor *first = &dialect->first_records; first->remaining >= RECORD_HEADER_SIZE;) {
        const uint8_t *earlier = first->next;
        if (record_size(earlier) < RECORD_HEADER_SIZE || !cursor_take(first, record_size(earlier)))
            *first = (struct cursor){0};
        else if (record_type(earlier) != PERF_RECORD_SAMPLE)
            translate(dialect, earlier);
    }
    translate(dialect, record);
}

static void show_progress(double fraction, void *context)
{
    const struct record_consumer *reader = &((struct dialect *)context)->reader;
    reader->progress(fraction, reader->context);
}

static void survey_record(const uint8_t *record, void *context)
{
    struct dialect *dialect = context;
    if (dialect->off_cpu.event)
        off_cpu_survey(&dialect->off_cpu, record);
}

static void survey_tool_record(const uint8_t *record, size_t size, void *context)
{
    simpleperf_take_record(&((struct dialect *)context)->records, record, size);
}

/* A first pass, for what must be known before the records that tell it. The second pass reports any damage. */
static void survey(struct dialect *dialect)
{
    struct perf_file *file = dialect->file;
    unsigned told = file->damage->len;
    size_t untold = file->untold_damage;
    perf_stream_read(file, &(struct record_consumer){
                               .take = survey_record, .take_tool_record = survey_tool_record, .context = dialect});
    g_ptr_array_set_size(file->damage, (int)told);
    file->untold_damage = untold;
    off_cpu_end_survey(&dialect->off_cpu);
    const byte_buffer *formats = &dialect->records.tracing_data;
    if (formats->count)
        file->features[FEATURE_TRACING_DATA] = cursor_over(formats->items, formats->count);
}

struct dialect *dialect_open(struct perf_file *file, struct sample_reader *samples, struct record_consumer *consumer)
{
    bool is_simpleperf = simpleperf_wrote(file);
    if (!is_simpleperf && !hiperf_wrote(file))
        return NULL;
    struct dialect *dialect = g_new(struct dialect, 1);
    *dialect = (struct dialect){.file = file,
                                .samples = samples,
                                .reader = *consumer,
                                .is_simpleperf = is_simpleperf,
                                .records.files = &dialect->symbols,
                                .first_records = simpleperf_first_records(file)};
    *consumer = (struct record_consumer){.take = take_record, .progress = show_progress, .context = dialect};
    symbol_files_init(&dialect->symbols, samples->machine->modules);
    /* The tables hold only the functions at the very addresses in the chains. */
    samples->stacks.callers_are_exact = true;

    bool needs_survey = false;
    if (is_simpleperf)
        needs_survey = !simpleperf_read_features(file, &dialect->symbols);
    else
        hiperf_read_features(file, &dialect->symbols, &dialect->stacks);
    VEC_EACH(event, &file->events.list) {
        uint32_t type = event->attr.type;
        needs_survey |= type == PERF_TYPE_TRACEPOINT;
        /* Without the tool's name for it, an event that all tools know gets perf's. */
        if (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_SOFTWARE || type == PERF_TYPE_HW_CACHE)
            g_clear_pointer(&event->name, g_free);
    }
    if (simpleperf_traces_off_cpu(file) || hiperf_traces_off_cpu(file))
        off_cpu_init(&dialect->off_cpu, &file->events);
    if (needs_survey || dialect->off_cpu.event)
        survey(dialect);
    symbol_files_give_kernel(&dialect->symbols);
    return dialect;
}

void dialect_describe(const struct dialect *dialect, struct run_facts *facts)
{
    if (dialect && dialect->is_simpleperf)
        simpleperf_describe(dialect->file, facts, dialect->symbols.modules->strings);
    else if (dialect)
        hiperf_describe(dialect->file, facts);
}

void dialect_free(struct dialect *dialect)
{
    if (!dialect)
        return;
    symbol_files_clear(&dialect->symbols);
    simpleperf_records_clear(&dialect->records);
    hiperf_stacks_clear(&dialect->stacks);
    off_cpu_clear(&dialect->off_cpu);
    vec_clear(&dialect->rewritten);
    g_free(dialect);
}

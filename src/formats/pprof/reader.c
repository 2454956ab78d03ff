#include "formats/pprof/reader.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "formats/pprof/format.h"
#include "formats/pprof/job_notes.h"
#include "formats/pprof/tables.h"

enum {
    RECOGNISED_FIELDS = 64,
    MOST_TYPES = 1024,
    FREE_FRAMES = 1 << 20, /* of the distinct stacks, with inlined functions spelt out */
    MOST_FRAMES_A_BYTE = 32,
};

struct column {
    const char *name, *unit, *event_name;
    unsigned flags;
    uint32_t event;  /* NO_ID if it is filtered out, or holds the samples of the next one */
    uint64_t factor; /* to the event's unit */
    bool has_samples_before;
    bool counts_samples; /* its values are themselves numbers of samples */
};

struct reader {
    struct pprof_tables tables;
    VEC(struct column) columns;
    VEC(uint64_t) values;
    VEC(struct pprof_location *) path;
    struct cursor last_labels;
    uint32_t last_thread;
    GString *other_labels;
    const char *program;
    uint64_t negative_values;
    int64_t frames_left;
    const struct read_options *options;
    bool has_ranks;
};

/* Two small numbers and perhaps our own fields. A Perfetto packet, in the field of the same number, is never that. */
static bool is_value_type(struct cursor message)
{
    for (struct proto_field field; proto_next(&message, &field);)
        if (field.wire != PROTO_VARINT || (field.number > PPROF_TYPE_UNIT + 1 && field.number < PPROF_TYPE_EVENT))
            return false;
    return !message.overrun;
}

bool pprof_file_is(GBytes *bytes)
{
    enum {
        MESSAGES = 1 << PPROF_SAMPLE_TYPE | 1 << PPROF_SAMPLE | 1 << PPROF_MAPPING | 1 << PPROF_LOCATION |
                   1 << PPROF_FUNCTION | 1 << PPROF_STRING | 1 << PPROF_PERIOD_TYPE
    };
    struct cursor file = cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    unsigned seen = 0;
    struct proto_field field;
    /* The types are first in most files, but not in Go's. */
    for (unsigned count = 0;
         (count < RECOGNISED_FIELDS || !(seen & 1 << PPROF_SAMPLE_TYPE)) && proto_next(&file, &field); count++) {
        if (field.number > PPROF_DEFAULT_TYPE + 2 ||
            (field.number != PPROF_COMMENT &&
             field.wire != (MESSAGES >> field.number & 1 ? PROTO_BYTES : PROTO_VARINT)) ||
            (field.number == PPROF_SAMPLE_TYPE && !(field.bytes.remaining && is_value_type(field.bytes))))
            return false;
        seen |= 1U << field.number;
    }
    return seen & 1 << PPROF_SAMPLE_TYPE && seen != 1 << PPROF_SAMPLE_TYPE;
}

static uint64_t nanoseconds_in(const char *unit)
{
    static const struct {
        const char *name;
        uint64_t factor;
    } units[] = {{"nanosecond", 1}, {"microsecond", 1000}, {"millisecond", NS_PER_MS}, {"second", NS_PER_SECOND}};
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (g_str_has_prefix(unit, units[i].name))
            return units[i].factor;
    return strcmp(unit, "ns") == 0 ? 1 : strcmp(unit, "us") == 0 ? 1000 : strcmp(unit, "ms") == 0 ? NS_PER_MS : 0;
}

static bool is_sample_count(const struct column *column)
{
    return column->flags & PPROF_IS_SAMPLES || (!*column->event_name && (g_str_has_suffix(column->name, "samples") ||
                                                                         g_str_has_suffix(column->name, "sample")));
}

static void add_event(struct reader *reader, struct column *column)
{
    uint64_t factor = nanoseconds_in(column->unit);
    column->factor = MAX(factor, 1);
    /* perf_data_converter writes "cycles_sample" and "cycles_event". */
    g_autofree char *name = g_strdup(*column->event_name ? column->event_name : *column->name ? column->name : "cost");
    if (column->has_samples_before && !*column->event_name && g_str_has_suffix(name, "_event"))
        name[strlen(name) - strlen("_event")] = '\0';
    bool is_plain = factor || !*column->unit || strcmp(column->unit, "count") == 0 || column->counts_samples;
    struct profile_event event = {.name = name,
                                  .counts_time = factor,
                                  .counts_waiting = column->flags & PPROF_IS_WAITING,
                                  .has_stacks = !(column->flags & PPROF_LACKS_STACKS),
                                  .excludes_kernel = column->flags & PPROF_EXCLUDES_KERNEL,
                                  .has_skid = column->flags & PPROF_HAS_SKID,
                                  .is_summed = !column->has_samples_before && !column->counts_samples,
                                  .unit = is_plain ? NULL : column->unit};
    column->event = given_event_id(&reader->tables.given, &event);
}

static bool read_types(struct reader *reader, GError **error)
{
    struct pprof_tables *tables = &reader->tables;
    if (!tables->types.count || tables->types.count > MOST_TYPES)
        return fail(error, "it has %zu sample types; 1 to %d are read", tables->types.count, MOST_TYPES);
    VEC_EACH(type, &tables->types)
        vec_push(&reader->columns,
                 (struct column){pprof_string(tables, proto_find(*type, PPROF_TYPE_NAME).value),
                                 pprof_string(tables, proto_find(*type, PPROF_TYPE_UNIT).value),
                                 pprof_string(tables, proto_find(*type, PPROF_TYPE_EVENT).value),
                                 (unsigned)proto_find(*type, PPROF_TYPE_FLAGS).value, .event = NO_ID});
    struct column *last = &reader->columns.items[reader->columns.count - 1];
    struct column *shown = last; /* as in pprof */
    g_autoptr(GString) names = g_string_new(NULL);
    VEC_EACH(column, &reader->columns) {
        column->counts_samples = is_sample_count(column);
        if (column < last && column->counts_samples && !is_sample_count(column + 1))
            column[1].has_samples_before = true;
        else
            g_string_append_printf(names, ", %s", *column->event_name ? column->event_name : column->name);
        if (tables->default_type && strcmp(column->name, pprof_string(tables, tables->default_type)) == 0)
            shown = column < last && column[1].has_samples_before ? column + 1 : column;
    }
    if (!*shown->event_name) /* our own are in order */
        add_event(reader, shown);
    bool has_event = false;
    VEC_EACH(column, &reader->columns) {
        if (column == last || !column[1].has_samples_before)
            add_event(reader, column);
        has_event |= column->event != NO_ID;
    }
    return has_event || fail(error, "it has no such event, only %s", names->str + 2);
}

struct task_labels {
    struct profile_process process;
    pid_t tid;
    const char *thread;
};

static void take_label(struct reader *reader, struct cursor label, struct task_labels *task)
{
    static const char *const thread_keys[] = {"thread",      "thread_name", "thread name",
                                              "thread.name", "thread_comm", NULL};
    static const char *const tid_keys[] = {"tid", "thread_id", "thread id", "thread.id", NULL};
    static const char *const process_keys[] = {"process", "comm", "process.executable.name", NULL};
    static const char *const pid_keys[] = {"pid", "process_id", "process.pid", NULL};
    const char *key = pprof_string(&reader->tables, proto_find(label, PPROF_LABEL_KEY).value);
    const char *text = pprof_string(&reader->tables, proto_find(label, PPROF_LABEL_TEXT).value);
    gint64 number = (gint64)proto_find(label, PPROF_LABEL_NUMBER).value;
    bool is_number = !*text || g_ascii_string_to_signed(text, 10, INT32_MIN, INT32_MAX, &number, NULL);
    if (*text && g_strv_contains(thread_keys, key)) {
        task->thread = text;
    } else if (*text && g_strv_contains(process_keys, key)) {
        task->process.name = text;
    } else if (*text && strcmp(key, "host") == 0) {
        task->process.host = text;
    } else if (is_number && g_strv_contains(tid_keys, key)) {
        task->tid = (pid_t)number;
    } else if (is_number && g_strv_contains(pid_keys, key)) {
        task->process.pid = (pid_t)number;
    } else if (is_number && number >= 0 && number <= INT32_MAX && strcmp(key, "rank") == 0) {
        reader->has_ranks = task->process.has_rank = true;
        task->process.rank = (uint32_t)number;
    } else if (*text) {
        g_string_append_printf(reader->other_labels, "%s%s=%s", reader->other_labels->len ? " " : "", key, text);
    }
}

/* Without a thread's name, a program's own labels stand in for it, so that they can be listed and filtered by. */
static uint32_t thread_of(struct reader *reader, struct cursor labels)
{
    if (reader->last_labels.next && labels.remaining == reader->last_labels.remaining &&
        (!labels.next || memcmp(labels.next, reader->last_labels.next, labels.remaining) == 0))
        return reader->last_thread;
    reader->last_labels = labels;
    struct task_labels task = {0};
    g_string_truncate(reader->other_labels, 0);
    for (struct proto_field field; proto_next(&labels, &field);)
        if (field.number == PPROF_SAMPLE_LABEL)
            take_label(reader, field.bytes, &task);
    task.process.name = task.process.name ? task.process.name : reader->program;
    const char *name = task.thread                 ? task.thread
                       : reader->other_labels->len ? reader->other_labels->str
                                                   : task.process.name;
    return reader->last_thread = given_thread_id(&reader->tables.given, task.process, task.tid, name);
}

static uint32_t stack_of(struct reader *reader, uint64_t stored_root)
{
    struct pprof_tables *tables = &reader->tables;
    struct profile *profile = tables->given.profile;
    size_t depth = reader->path.count;
    uint32_t stack = ROOT_AS_RECORDED;
    if (depth > 1 && reader->path.items[depth - 1]->root)
        stack = reader->path.items[--depth]->root - 1;
    if (stored_root - 1 < STACK_END_COUNT)
        stack = (uint32_t)stored_root - 1;
    else if (stored_root - 1 == PPROF_ROOT_NO_STACK && depth == 1)
        stack = ROOT_NO_STACK;
    if (!depth) {
        uint32_t module = given_module_id(&tables->given, NULL, (struct build_id){0});
        return path_tree_child(&profile->stacks, stack,
                               profile_location_id(profile, profile_module(profile, module), 0, false));
    }
    for (; depth; depth--) {
        uint32_t location = pprof_place_location(tables, reader->path.items[depth - 1], depth > 1);
        size_t known_stacks = profile->stacks.nodes.count;
        stack = path_tree_child(&profile->stacks, stack, location);
        if (stack == known_stacks)
            reader->frames_left -= profile->locations.items[location].frame_count;
    }
    return stack;
}

static void add_values(struct reader *reader, uint32_t thread, uint32_t stack)
{
    struct given_stacks *given = &reader->tables.given;
    for (size_t i = 0; i < reader->columns.count; i++) {
        const struct column *column = &reader->columns.items[i];
        uint64_t value = reader->values.items[i];
        uint64_t samples = column->has_samples_before ? reader->values.items[i - 1]
                           : column->counts_samples   ? value
                                                      : 0;
        struct cost cost = {MAX(samples, value > 0), value * column->factor};
        if (column->event == NO_ID || !cost.samples)
            continue;
        given->run->sample_records += cost.samples;
        if (thread != NO_ID && given_takes_leaf(given, stack_leaf(given->profile, stack)->module, cost.samples))
            profile_add_cost(given->profile, (struct stack_cost){column->event, thread, stack, cost});
    }
}

static bool read_sample(struct reader *reader, struct cursor sample, GError **error)
{
    reader->path.count = reader->values.count = 0;
    struct cursor labels = cursor_over(sample.next, 0);
    uint64_t root = 0;
    uint64_t number;
    const uint8_t *start = sample.next;
    for (struct proto_field field; proto_next(&sample, &field); start = sample.next) {
        if (field.number == PPROF_SAMPLE_LOCATIONS) {
            while (reader->path.count <= DEEPEST_GIVEN_STACK && proto_take_number(&field, &number))
                vec_push(&reader->path, pprof_location(&reader->tables, number));
        } else if (field.number == PPROF_SAMPLE_VALUES) {
            while (proto_take_number(&field, &number)) {
                reader->negative_values += number > INT64_MAX;
                vec_push(&reader->values, number > INT64_MAX ? 0 : number);
            }
        } else if (field.number == PPROF_SAMPLE_LABEL) {
            const uint8_t *first = labels.remaining ? labels.next : start;
            labels = cursor_over(first, (size_t)(sample.next - first));
        } else if (field.number == PPROF_SAMPLE_ROOT) {
            root = field.value;
        }
    }
    if (sample.overrun || reader->values.count != reader->columns.count)
        return fail(error, "a sample has %zu values for %zu types", reader->values.count, reader->columns.count);
    if (reader->path.count > DEEPEST_GIVEN_STACK)
        return fail(error, "a stack has over %d frames", DEEPEST_GIVEN_STACK);
    if (!reader->tables.fault)
        add_values(reader, thread_of(reader, labels), stack_of(reader, root));
    if (reader->frames_left < 0)
        return fail(error, "its inlined functions make over %d frames for each of its bytes", MOST_FRAMES_A_BYTE);
    return !reader->tables.fault || fail(error, "a sample refers to %s that the file lacks", reader->tables.fault);
}

static void add_facts(struct reader *reader, const struct input *input)
{
    struct run *run = reader->tables.given.run;
    struct run_facts facts = {.file = input->name};
    VEC_EACH(index, &reader->tables.comments) {
        const char *comment = pprof_string(&reader->tables, *index);
        if (g_str_has_prefix(comment, PPROF_COMMAND_COMMENT))
            facts.command = comment + strlen(PPROF_COMMAND_COMMENT);
        else if (g_str_has_prefix(comment, PPROF_LOST_COMMENT))
            run->lost_records += g_ascii_strtoull(comment + strlen(PPROF_LOST_COMMENT), NULL, 10);
        else if (strcmp(comment, PPROF_ESTIMATE_COMMENT) == 0)
            run_add_caveat(run, (struct caveat){"estimated_stacks", "The stacks are an estimate from call arcs",
                                                "each function's own cost is exact", NULL});
    }
    if (!run->facts.file)
        run_set_facts(run, &facts);
    if (!reader->has_ranks)
        run->duration_ns += reader->tables.duration_ns;
    else if (!run->job.ranks.count || !run->job.ranks.items[0].duration_ns)
        run->duration_ns = MAX(run->duration_ns, reader->tables.duration_ns);
    if (reader->negative_values) {
        g_autofree char *message = g_strdup_printf("%s: negative values were taken as 0", input->name);
        g_autofree char *cause = g_strdup_printf("it has %s", text_with_commas(reader->negative_values).text);
        run_add_caveat(run, (struct caveat){CAVEAT_DAMAGED_FILE, message, cause,
                                            "if it is a difference, give diff the two files that it came from"});
    }
}

static bool take_job_notes(struct reader *reader, GError **error)
{
    VEC_EACH(index, &reader->tables.comments) {
        const char *comment = pprof_string(&reader->tables, *index);
        reader->has_ranks |= job_note_is_rank(comment);
        if (!job_note_take(reader->tables.given.run, comment, &reader->options->filter, error))
            return false;
    }
    return true;
}

static bool read_file(struct reader *reader, const struct input *input, GError **error)
{
    struct cursor file = cursor_over(g_bytes_get_data(input->bytes, NULL), g_bytes_get_size(input->bytes));
    size_t size = file.remaining;
    if (!pprof_tables_read(&reader->tables, file, error) || !read_types(reader, error) ||
        !take_job_notes(reader, error))
        return false;
    g_autofree char *file_name = g_path_get_basename(input->name);
    reader->program = pprof_program_name(&reader->tables);
    reader->program = reader->program ? reader->program : file_name;
    size_t offset = 0;
    for (struct proto_field field; proto_next(&file, &field); offset = size - file.remaining) {
        if (field.number == PPROF_SAMPLE && !read_sample(reader, field.bytes, error)) {
            g_prefix_error(error, "offset %zu: ", offset);
            return false;
        }
        const struct read_options *options = reader->options;
        if (options->drain && !options->drain(reader->tables.given.run, false, options->context, error))
            return false;
    }
    add_facts(reader, input);
    return true;
}

bool pprof_read(struct run *run, const struct input *input, const struct read_options *options, GError **error)
{
    if (!given_totals_suit(&options->filter, options->take_samples, "pprof files", error))
        return false;
    g_autoptr(GString) other_labels = g_string_new(NULL);
    struct reader reader = {.other_labels = other_labels, .options = options};
    reader.frames_left = FREE_FRAMES + MOST_FRAMES_A_BYTE * (int64_t)g_bytes_get_size(input->bytes);
    struct symbol_search search = options->search;
    search.recorded_real_ns = input->modified_real_ns;
    search.may_be_other_kernel = true;
    given_stacks_open(&reader.tables.given, run, &options->filter, &search);
    bool is_read = read_file(&reader, input, error);
    pprof_tables_clear(&reader.tables);
    vec_clear(&reader.columns);
    vec_clear(&reader.values);
    vec_clear(&reader.path);
    return is_read;
}

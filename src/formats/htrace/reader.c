#include "formats/htrace/reader.h"

#include "base/error.h"
#include "formats/ftrace/bundles.h"
#include "formats/perf/reader.h"

#define MAGIC "OHOSPROF"

enum {
    HEADER_SIZE = 1024,
    LENGTH_OFFSET = 8,
    KIND_OFFSET = 56,
    PLUGIN_NAME_OFFSET = 108,
    PLUGIN_NAME_SIZE = 128,
    KIND_RECORDS = 0,
    KIND_PERF_DATA = 1,
};

/* Field numbers, from the profiler's protos. */
enum {
    PLUGIN_NAME = 1,
    PLUGIN_DATA = 3,
    RESULT_STATISTICS = 1,
    RESULT_BUNDLE = 2,
    RESULT_THREAD = 8,
    STATISTICS_PHASE = 1,
    PHASE_START = 0,
    THREAD_TID = 1,
    THREAD_NAME = 2,
};

struct section {
    const uint8_t *start;
    uint32_t kind;
    struct cursor body;
    bool is_cut;
};

struct htrace_reader {
    struct trace_reading reading;
    struct bundles *bundles;
    uint64_t first_lost;
    char *other_plugin; /* the first */
};

bool htrace_file_is(GBytes *bytes)
{
    return span_starts_with(span_of(cursor_over_bytes(bytes)), MAGIC);
}

static bool take_section(struct cursor *file, struct section *section)
{
    if (file->remaining < HEADER_SIZE || !span_starts_with(span_of(*file), MAGIC))
        return false;
    const uint8_t *header = cursor_take(file, HEADER_SIZE);
    uint64_t length = load_u64(header + LENGTH_OFFSET);
    *section = (struct section){header, .kind = load_u32(header + KIND_OFFSET)};
    section->is_cut = length < HEADER_SIZE || length - HEADER_SIZE > file->remaining;
    /* The length is written last, so that of a recorder which was killed is the header's alone. */
    section->is_cut |= length == HEADER_SIZE && file->remaining && !span_starts_with(span_of(*file), MAGIC);
    section->body = cursor_split(file, section->is_cut ? file->remaining : length - HEADER_SIZE);
    return true;
}

static bool is_ftrace_plugin(struct cursor name)
{
    return span_is(span_of(name), "ftrace-plugin") || span_is(span_of(name), "/data/local/tmp/libftrace_plugin.z.so");
}

/* Each plugin's settings come as a plugin of their own. */
static void note_other_plugin(struct htrace_reader *reader, struct cursor name)
{
    if (reader->other_plugin || !name.remaining)
        return;
    g_autofree char *text = g_strndup((const char *)name.next, MIN(name.remaining, PLUGIN_NAME_SIZE));
    if (*text && !g_str_has_suffix(text, "_config"))
        reader->other_plugin = g_steal_pointer(&text);
}

static void read_result(struct htrace_reader *reader, struct cursor result)
{
    struct schedule *schedule = reader->reading.schedule;
    for (struct proto_field field; proto_next(&result, &field);) {
        if (field.number == RESULT_BUNDLE) {
            bundles_add(reader->bundles, field.bytes);
        } else if (field.number == RESULT_THREAD) {
            struct text_span name = span_of(proto_find(field.bytes, THREAD_NAME).bytes);
            trace_name_thread(&reader->reading, (int32_t)proto_find(field.bytes, THREAD_TID).value, name);
        } else if (field.number == RESULT_STATISTICS) {
            uint64_t lost = message_lost_events(field.bytes);
            if (proto_find(field.bytes, STATISTICS_PHASE).value != PHASE_START && lost > reader->first_lost)
                schedule_count_lost(schedule, lost - reader->first_lost);
            reader->first_lost = lost;
        }
    }
    if (result.overrun) {
        trace_note_damage(&reader->reading, result.next, "the ftrace plugin's data are damaged");
        bundles_note_gap(reader->bundles);
    }
}

static void read_records(struct htrace_reader *reader, struct cursor records)
{
    while (records.remaining && !records.overrun) {
        const uint8_t *start = records.next;
        struct cursor record = cursor_split(&records, cursor_u32(&records)), name = {0}, data = {0};
        trace_pass(&reader->reading, record.remaining);
        for (struct proto_field field; proto_next(&record, &field);) {
            if (field.number == PLUGIN_NAME)
                name = field.bytes;
            else if (field.number == PLUGIN_DATA)
                data = field.bytes;
        }
        if (record.overrun) {
            trace_note_damage(&reader->reading, start, "a record is cut short or damaged");
            bundles_note_gap(reader->bundles);
        } else if (is_ftrace_plugin(name)) {
            read_result(reader, data);
        } else {
            note_other_plugin(reader, name);
        }
    }
}

static bool read_schedule(struct run *run, const struct input *input, const struct read_options *options,
                          GError **error)
{
    struct htrace_reader reader = {0};
    if (!trace_begin(&reader.reading, run, input, options, error))
        return false;
    reader.bundles = bundles_new(&reader.reading, DIALECT_HTRACE);
    struct cursor file = reader.reading.bytes;
    for (struct section section; take_section(&file, &section);) {
        if (section.kind > KIND_PERF_DATA)
            note_other_plugin(&reader, cursor_over(section.start + PLUGIN_NAME_OFFSET, PLUGIN_NAME_SIZE));
        if (section.kind != KIND_RECORDS)
            continue;
        read_records(&reader, section.body);
        if (section.is_cut && !reader.reading.fault_count)
            trace_note_damage(&reader.reading, file.next, "the file is cut short, or its recording was not finished");
        if (section.is_cut)
            bundles_note_gap(reader.bundles);
    }
    if (file.remaining)
        trace_note_damage(&reader.reading, file.next, "a section's header is cut short or damaged");
    bundles_feed(reader.bundles);
    g_autofree char *other = reader.other_plugin;
    g_autofree char *message = other ? g_strdup_printf("Plugins such as %s were not read", other) : NULL;
    if (message)
        run_add_caveat(run, (struct caveat){"other_plugins", message, "only ftrace's and hiperf's data are", NULL});
    return trace_end(&reader.reading, error);
}

static bool has_ftrace_plugin(struct cursor records)
{
    while (records.remaining && !records.overrun)
        if (is_ftrace_plugin(proto_find(cursor_split(&records, cursor_u32(&records)), PLUGIN_NAME).bytes))
            return true;
    return false;
}

static bool read_perf_data(struct run *run, const struct input *input, const struct read_options *options,
                           const struct section *section, GError **error)
{
    size_t offset = (size_t)(section->body.next - cursor_over_bytes(input->bytes).next);
    g_autoptr(GBytes) bytes = g_bytes_new_from_bytes(input->bytes, offset, section->body.remaining);
    if (perf_read(run, &(struct input){input->name, bytes, input->is_mapped, input->modified_real_ns}, options, error))
        return true;
    g_prefix_error(error, "the perf.data at offset %zu: ", offset);
    return false;
}

bool htrace_read(struct run *run, const struct input *input, const struct read_options *options, GError **error)
{
    bool has_events = false, has_samples = false;
    struct cursor file = cursor_over_bytes(input->bytes);
    for (struct section section; take_section(&file, &section);) {
        has_events |= section.kind == KIND_RECORDS && has_ftrace_plugin(section.body);
        has_samples |= section.kind == KIND_PERF_DATA;
    }
    if ((has_events || !has_samples) && !read_schedule(run, input, options, error))
        return false;
    file = cursor_over_bytes(input->bytes);
    for (struct section section; take_section(&file, &section);) {
        g_autoptr(GError) problem = NULL;
        if (section.kind != KIND_PERF_DATA || read_perf_data(run, input, options, &section, &problem))
            continue;
        if (!has_events)
            return fail(error, "%s", problem->message);
        g_autofree char *message = g_strdup_printf("%s: %s", input->name, problem->message);
        run_add_caveat(run,
                       (struct caveat){CAVEAT_DAMAGED_FILE, message, "only the scheduler's events are reported", NULL});
    }
    return true;
}

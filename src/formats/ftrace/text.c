#include "formats/ftrace/text.h"

#include "base/string_pool.h"
#include "formats/ftrace/line.h"
#include "formats/ftrace/merge.h"

enum {
    RECOGNISED_BYTES = 256 << 10,
    TYPE_CACHE_BITS = 8,
    LONGEST_CACHED_NAME = 48,
    MOST_TYPES = 1 << 16, /* as many as the kernel can number */
};

struct cached_type {
    uint32_t type, length;
    enum sched_kind kind;
    bool has_symbol;
    char name[LONGEST_CACHED_NAME];
};

/* Lines whose times never fall. Most files are one such run. */
struct sorted_run {
    uint64_t start_ns;
    struct scan text;
};

struct text_reader {
    struct trace_reading *reading;
    struct text_form form;
    VEC(struct sorted_run) runs;
    bool is_open[MOST_CPUS]; /* it has had an event since the last loss of all */
    uint32_t cpu_count;
    bool has_all_types, is_in_ticks, is_trace_cmds;
    struct string_pool instances;
    struct cached_type types[1 << TYPE_CACHE_BITS];
};

struct run_stream {
    struct event_stream stream;
    struct text_reader *reader;
    struct scan text;
    struct trace_line line;
    bool has_begun;
};

char ftrace_text_line_end(struct scan text)
{
    size_t size = MIN((size_t)(text.end - text.next), RECOGNISED_BYTES);
    return size && !memchr(text.next, '\n', size) && memchr(text.next, '\r', size) ? '\r' : '\n';
}

static inline bool next_line(struct scan *text, struct text_form form, struct scan *line)
{
    if (!scan_line(text, form.line_end, line))
        return false;
    while (line->end > line->next && (line->end[-1] == '\r' || is_blank(line->end[-1])))
        line->end--;
    if (form.is_javascript && line->end - line->next >= 3 && memcmp(line->end - 3, "\\n\\", 3) == 0)
        line->end -= 3;
    return true;
}

/* A thread's name may start with #, but then it is indented. systrace ends with a line of its own, at time 0. */
static inline bool split_event(struct scan text, struct trace_line *line)
{
    return !scan_text(&(struct scan){text.next, text.end}, "# ") && trace_line_split(text, line) &&
           (line->time_ns || !scan_past(&text, "trace_event_clock_sync"));
}

bool ftrace_text_is(GBytes *bytes)
{
    g_auto(text_lines) lines;
    text_lines_open(&lines, bytes, RECOGNISED_BYTES);
    struct scan text = {lines.next, lines.end};
    struct text_form form = {.line_end = ftrace_text_line_end(text)};
    for (struct scan line; next_line(&text, form, &line);) {
        struct trace_line event;
        if (memchr(line.next, '\0', (size_t)(line.end - line.next)))
            return false;
        bool is_event = split_event(line, &event);
        scan_blanks(&line);
        if (scan_char(&line, '{') || scan_text(&line, "[{") || scan_char(&line, '"'))
            continue; /* JSON may hold a trace in a string */
        if (is_event
                ? !trace_line_is_perfs(&event) || sched_kind_named(trace_line_take_name(&event)) != SCHED_EVENT_OTHER
                : scan_text(&line, "# tracer: "))
            return true;
    }
    return false;
}

static void find_runs(struct text_reader *reader, struct scan text)
{
    vec_push(&reader->runs, (struct sorted_run){0, text});
    uint64_t latest_ns = 0;
    const char *after_latest = NULL;
    for (struct scan line; next_line(&text, reader->form, &line);) {
        struct trace_line event;
        trace_pass(reader->reading, (size_t)(text.next - line.next));
        if (!split_event(line, &event))
            continue;
        struct sorted_run *run = &reader->runs.items[reader->runs.count - 1];
        if (!after_latest) {
            run->start_ns = event.time_ns;
            reader->is_in_ticks |= event.is_in_ticks;
        } else if (event.time_ns < latest_ns) {
            run->text.end = after_latest;
            vec_push(&reader->runs, (struct sorted_run){event.time_ns, {after_latest, text.end}});
        }
        latest_ns = event.time_ns;
        after_latest = text.next;
    }
}

static void note_bad_line(struct text_reader *reader, const char *place, const char *what)
{
    size_t number = reader->form.lines_above;
    if (!reader->reading->fault_count) {
        struct scan before = {(const char *)reader->reading->bytes.next, place + 1};
        for (struct scan line; scan_line(&before, reader->form.line_end, &line); number++)
            trace_pass(reader->reading, (size_t)(before.next - line.next));
    }
    trace_note_fault(reader->reading, "line %zu: %s", number, what);
}

static void lose_all_cpus(struct text_reader *reader)
{
    for (uint32_t cpu = 0; cpu < reader->cpu_count; cpu++)
        if (reader->is_open[cpu])
            schedule_lose(reader->reading->schedule, cpu, 0);
    memset(reader->is_open, 0, reader->cpu_count * sizeof reader->is_open[0]);
}

static void read_comment(struct run_stream *run, struct scan line)
{
    struct trace_reading *reading = run->reader->reading;
    uint64_t first, second;
    if (scan_text(&line, "#### CPU ") && scan_number(&line, &first) && first < MOST_CPUS)
        schedule_lose(reading->schedule, (uint32_t)first, 0); /* "buffer started": the others' go further back */
    if (scan_text(&line, " tracer: ") && run->has_begun)
        lose_all_cpus(run->reader); /* another dump follows */
    if ((scan_past(&line, "entries-written: ") || scan_past(&line, " us, #")) && scan_number(&line, &first) &&
        scan_char(&line, '/') && scan_number(&line, &second) && first < second)
        schedule_count_lost(reading->schedule, second - first);
    if (scan_past(&line, "#P:") && scan_number(&line, &first))
        trace_list_cpus(reading, first);
}

/* The kernel's "CPU:2 [LOST 123 EVENTS]" or trace-cmd's "CPU:2 [123 EVENTS DROPPED]"; either may lack the count. */
static bool read_loss(struct trace_reading *reading, struct scan line)
{
    uint64_t cpu, count = 0;
    if (!scan_past(&line, "CPU:") || !scan_number(&line, &cpu) || cpu >= MOST_CPUS || !scan_text(&line, " ["))
        return false;
    scan_text(&line, "LOST ");
    scan_number(&line, &count);
    scan_blanks(&line);
    if (!scan_text(&line, "EVENTS"))
        return false;
    schedule_lose(reading->schedule, (uint32_t)cpu, count);
    return true;
}

/* Prompts, stacks and the further lines of a marker are passed over, but not what is left of an event. */
static void read_other_line(struct run_stream *run, struct scan line)
{
    static const char *const signs[] = {
        "sched_switch:", "sched_wak", " prev_pid=", " next_pid=", " target_cpu=", " cpu_id="};
    struct text_reader *reader = run->reader;
    const char *start = line.next;
    uint64_t count;
    scan_blanks(&line);
    if (scan_char(&line, '#')) {
        read_comment(run, line);
    } else if (scan_text(&line, "cpus=") && scan_number(&line, &count)) {
        trace_list_cpus(reader->reading, count);
        reader->is_trace_cmds = true;
    } else if (!read_loss(reader->reading, line) && run->has_begun) {
        bool is_damaged = memchr(line.next, '\0', (size_t)(line.end - line.next));
        bool has_fields = memchr(line.next, '=', (size_t)(line.end - line.next)) && !scan_text(&line, "=>");
        for (size_t i = 0; has_fields && i < G_N_ELEMENTS(signs); i++)
            is_damaged |= scan_past(&(struct scan){line.next, line.end}, signs[i]);
        if (is_damaged) {
            note_bad_line(reader, start, "an event cannot be read");
            lose_all_cpus(reader);
        }
    }
}

static const struct cached_type *find_type(struct text_reader *reader, struct text_span name)
{
    uint64_t hash = name.length;
    if (name.length >= 8)
        hash += load_u64(name.text) + 31 * load_u64(name.text + name.length - 8);
    struct cached_type *cached = &reader->types[hash * 0x9e3779b97f4a7c15U >> (64 - TYPE_CACHE_BITS)];
    if (cached->length == name.length && memcmp(cached->name, name.text, name.length) == 0)
        return cached;
    struct schedule *schedule = reader->reading->schedule;
    cached->length = name.length <= LONGEST_CACHED_NAME ? name.length : 0;
    memcpy(cached->name, name.text, cached->length);
    cached->has_symbol = span_is(name, "print");
    /* A kernel that cannot name the writer of a marker gives its address. */
    if (span_is(name, "0") || span_starts_with(name, "0x"))
        name = (struct text_span){"tracing_mark_write", strlen("tracing_mark_write")};
    if (reader->has_all_types && sched_kind_named(name) == SCHED_EVENT_OTHER)
        name = (struct text_span){"other", strlen("other")};
    cached->type = schedule_event_type(schedule, name);
    cached->kind = schedule_type_kind(schedule, cached->type);
    reader->has_all_types |= cached->type >= MOST_TYPES;
    return cached;
}

static uint32_t take_instance(struct text_reader *reader, struct trace_line *line)
{
    struct text_span name = trace_line_take_instance(line);
    g_autofree char *copy = name.length ? g_strndup(name.text, name.length) : NULL;
    return copy ? string_pool_id(&reader->instances, copy) + 1 : 0;
}

static void deliver(struct text_reader *reader, struct trace_line *line)
{
    struct text_span name = trace_line_take_name(line);
    if (G_UNLIKELY(!name.length)) {
        uint64_t count;
        if (scan_past(&line->rest, "PERF_RECORD_LOST lost ") && scan_number(&line->rest, &count)) {
            schedule_lose(reader->reading->schedule, line->cpu, count);
            return;
        }
        name = (struct text_span){"other", strlen("other")};
    }
    const struct cached_type *type = find_type(reader, name);
    if (type->has_symbol)
        trace_line_drop_symbol(line);
    struct sched_event event = {.type = type->type};
    if (line->cpu < MOST_CPUS) {
        reader->is_open[line->cpu] = true;
        reader->cpu_count = MAX(reader->cpu_count, line->cpu + 1);
    }
    uint32_t instance = reader->is_trace_cmds ? take_instance(reader, line) : 0;
    if (trace_line_decode(line, type->kind, &event)) {
        if (!reader->is_trace_cmds || trace_claim_event(reader->reading, &event, instance) != OWNED_BY_ANOTHER)
            trace_add(reader->reading, &event);
        return;
    }
    note_bad_line(reader, line->task.next, "an event's fields cannot be read");
    if (type->kind == SCHED_EVENT_SWITCH || type->kind == SCHED_EVENT_IDLE || type->kind == SCHED_EVENT_FREQUENCY)
        schedule_lose(reader->reading->schedule, line->cpu, 1);
}

static bool find_event(struct run_stream *run)
{
    for (struct scan line; next_line(&run->text, run->reader->form, &line);) {
        trace_pass(run->reader->reading, (size_t)(run->text.next - line.next));
        if (G_LIKELY(split_event(line, &run->line))) {
            run->stream.time_ns = run->line.time_ns;
            run->has_begun = true;
            return true;
        }
        read_other_line(run, line);
    }
    g_free(run);
    return false;
}

static bool advance(struct event_stream *stream)
{
    struct run_stream *run = (struct run_stream *)stream;
    deliver(run->reader, &run->line);
    return find_event(run);
}

static int compare_runs(const void *left_run, const void *right_run)
{
    const struct sorted_run *left = left_run, *right = right_run;
    return COMPARE(left->start_ns, right->start_ns) ?: COMPARE(left->text.next, right->text.next);
}

void ftrace_text_feed(struct trace_reading *reading, const struct scan *blocks, size_t count, struct text_form form)
{
    g_autofree struct text_reader *reader = g_new0(struct text_reader, 1);
    reader->reading = reading;
    reader->form = form;
    for (size_t i = 0; i < count; i++)
        find_runs(reader, blocks[i]);
    if (reader->is_in_ticks)
        trace_note_ticks(reading);
    vec_sort(&reader->runs, compare_runs);
    struct merge merge = {0};
    VEC_EACH(sorted, &reader->runs) {
        merge_deliver_before(&merge, sorted->start_ns);
        struct run_stream *run = g_new(struct run_stream, 1);
        *run = (struct run_stream){{.rank = (uintptr_t)sorted->text.next, advance}, reader, .text = sorted->text};
        if (find_event(run))
            merge_add(&merge, &run->stream);
    }
    merge_finish(&merge);
    vec_clear(&reader->runs);
    string_pool_clear(&reader->instances);
}

struct text_form ftrace_text_open(struct trace_reading *reading, struct text_lines *lines)
{
    text_lines_open(lines, reading->input->bytes, SIZE_MAX);
    reading->bytes = cursor_over(lines->next, (size_t)(lines->end - lines->next));
    reading->is_mapped &= !lines->converted;
    return (struct text_form){.line_end = ftrace_text_line_end((struct scan){lines->next, lines->end}),
                              .lines_above = lines->number};
}

bool ftrace_text_read(struct run *run, const struct input *input, const struct read_options *options, GError **error)
{
    struct trace_reading reading;
    if (!trace_begin(&reading, run, input, options, error))
        return false;
    g_auto(text_lines) lines;
    struct text_form form = ftrace_text_open(&reading, &lines);
    ftrace_text_feed(&reading, &(struct scan){lines.next, lines.end}, 1, form);
    return trace_end(&reading, error);
}

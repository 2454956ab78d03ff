#include "formats/ftrace/systrace.h"

#include "formats/ftrace/text.h"

enum {
    LONGEST_VIEWER = 64 << 20, /* it takes about 4 MB, before the trace */
    PAGE_START_BYTES = 4096,
    PROCESS_NAME_COLUMN = 8,
};

enum opening {
    OPENS_NOTHING,
    OPENS_BLOCK,
    OPENS_STRING,
};

/* The viewer's code mentions these too, but not at the start of a line. */
static enum opening take_opening(struct scan *line)
{
    scan_blanks(line);
    if (scan_text(line, "var linuxPerfData = \"\\"))
        return OPENS_STRING;
    return scan_text(line, "<script class=\"trace-data\"") && scan_past(line, ">") ? OPENS_BLOCK : OPENS_NOTHING;
}

bool systrace_page_is(GBytes *bytes)
{
    g_auto(text_lines) start;
    text_lines_open(&start, bytes, PAGE_START_BYTES);
    struct scan text = {start.next, start.end};
    if (!scan_past(&text, "<html") && !scan_past(&text, "<!DOCTYPE "))
        return false;
    g_auto(text_lines) lines;
    text_lines_open(&lines, bytes, LONGEST_VIEWER);
    text = (struct scan){lines.next, lines.end};
    char line_end = ftrace_text_line_end(text);
    for (struct scan line; scan_line(&text, line_end, &line);)
        if (take_opening(&line) != OPENS_NOTHING)
            return true;
    return false;
}

/* "USER PID PPID VSZ RSS WCHAN PC S NAME COMM" for each process, then "USER PID TID CMD" for each thread. */
static void read_process_dump(struct schedule *schedule, struct scan text, char line_end)
{
    bool lists_threads = false;
    for (struct scan line; scan_line(&text, line_end, &line);) {
        while (line.end > line.next && g_ascii_isspace(line.end[-1]))
            line.end--;
        int32_t pid, other;
        scan_blanks(&line);
        if (span_is(scan_word(&line), "USER"))
            lists_threads = scan_past(&line, " TID ");
        if (!scan_blanks(&line) || !scan_tid(&line, &pid) || !scan_blanks(&line) || !scan_tid(&line, &other))
            continue;
        scan_blanks(&line);
        if (lists_threads) {
            schedule_name_thread(schedule, other, pid, scan_rest(line));
            continue;
        }
        for (int column = 3; column < PROCESS_NAME_COLUMN; column++) {
            scan_word(&line);
            scan_blanks(&line);
        }
        struct text_span name = scan_word(&line);
        if (name.length > 2 && name.text[0] == '[' && name.text[name.length - 1] == ']') /* of a kernel thread */
            name = (struct text_span){name.text + 1, name.length - 2};
        schedule_name_process(schedule, pid, name);
    }
}

/* The closing tag may follow the last line of data without a break, and a marker's text may mention it. */
static struct scan take_block(struct trace_reading *reading, struct scan *text, char line_end)
{
    static const char closing[] = "</script>";
    struct scan block = *text;
    for (struct scan line; scan_line(text, line_end, &line);) {
        trace_pass(reading, (size_t)(text->next - line.next));
        while (line.end > line.next && g_ascii_isspace(line.end[-1]))
            line.end--;
        struct scan last = {line.end - MIN((size_t)(line.end - line.next), strlen(closing)), line.end};
        const char *end = last.next;
        scan_blanks(&line);
        if (span_starts_with(scan_rest(line), closing))
            return (struct scan){block.next, line.next};
        if (scan_text(&last, closing) && !scan_past(&line, "tracing_mark_write: "))
            return (struct scan){block.next, end};
    }
    trace_note_fault(reading, "offset %zu: the page is cut short", g_bytes_get_size(reading->input->bytes));
    return block;
}

bool systrace_read(struct run *run, const struct input *input, const struct read_options *options, GError **error)
{
    struct trace_reading reading;
    if (!trace_begin(&reading, run, input, options, error))
        return false;
    reading.passes++;
    g_auto(text_lines) lines;
    struct text_form form = ftrace_text_open(&reading, &lines);
    struct scan text = {lines.next, lines.end};
    VEC(struct scan) traces = {0}, dumps = {0};
    for (struct scan line; scan_line(&text, form.line_end, &line);) {
        enum opening opening = take_opening(&line);
        if (opening == OPENS_NOTHING)
            continue;
        form.is_javascript |= opening == OPENS_STRING;
        text.next = line.next;
        struct scan block = take_block(&reading, &text, form.line_end), start = block;
        while (start.next < start.end && g_ascii_isspace(*start.next))
            start.next++;
        if (scan_text(&start, "PROCESS DUMP"))
            vec_push(&dumps, start);
        else if (!scan_char(&start, '{') && !scan_char(&start, '[')) /* JSON is the recorder's own log */
            vec_push(&traces, block);
    }
    ftrace_text_feed(&reading, traces.items, traces.count, form);
    VEC_EACH(dump, &dumps)
        read_process_dump(reading.schedule, *dump, form.line_end);
    vec_clear(&traces);
    vec_clear(&dumps);
    return trace_end(&reading, error);
}

#include "formats/ftrace/line.h"

#include "base/clock.h"
#include "formats/ftrace/reading.h"

#include <sched.h>

enum {
    LONGEST_TASK = 256, /* systrace fills in package names */
    LONGEST_FLAGS = 10,
    COMM_WIDTH = 16,
    LONGEST_MODIFIERS = 4, /* as in perf's cycles:pppH */
    THREAD_FLAGS = CLONE_THREAD | CLONE_SIGHAND | CLONE_VM,
};

/* "12.345678:", the latency format's "123us+:", or a counter's "123:". */
static inline bool take_time(struct scan *scan, struct trace_line *line)
{
    static const uint32_t scales[] = {0, 100000000, 10000000, 1000000, 100000, 10000, 1000, 100, 10, 1};
    uint64_t whole, fraction;
    if (!scan_number(scan, &whole))
        return false;
    line->time_ns = whole;
    line->is_in_ticks = false;
    if (scan_char(scan, '.') || scan_char(scan, ',')) {
        const char *start = scan->next;
        if (!scan_number(scan, &fraction) || scan->next - start > 9 || whole >= INT64_MAX / NS_PER_SECOND)
            return false;
        line->time_ns = whole * NS_PER_SECOND + fraction * scales[scan->next - start];
    } else if (scan_text(scan, "us")) {
        line->time_ns = whole * 1000;
        scan->next += scan->next < scan->end && *scan->next != ':'; /* a mark for a long delay */
    } else {
        line->is_in_ticks = true;
    }
    return scan_char(scan, ':');
}

static inline bool take_flags_and_time(struct scan scan, uint64_t cpu, struct trace_line *line)
{
    line->flags = scan.next < scan.end && !is_digit(*scan.next) ? scan_word(&scan) : (struct text_span){0};
    scan_blanks(&scan);
    if (cpu > UINT32_MAX || line->flags.length > LONGEST_FLAGS || !take_time(&scan, line))
        return false;
    line->cpu = (uint32_t)cpu;
    line->rest = scan;
    return true;
}

/* "  <idle>-0       2d..3  123us+: ", with no brackets around the CPU. */
static bool split_latency_format(struct scan text, const char *limit, struct trace_line *line)
{
    for (const char *dash = text.next; (dash = memchr(dash, '-', (size_t)(limit - dash))); dash++) {
        struct scan scan = {dash + 1, text.end};
        uint64_t tid, cpu;
        if (!scan_number(&scan, &tid))
            continue;
        line->task = (struct scan){text.next, scan.next};
        if (scan_blanks(&scan) && scan_number(&scan, &cpu) && take_flags_and_time(scan, cpu, line) &&
            line->flags.length >= 4)
            return true;
    }
    return false;
}

bool trace_line_split(struct scan text, struct trace_line *line)
{
    const char *limit = text.next + MIN(text.end - text.next, LONGEST_TASK);
    for (const char *open = text.next; (open = memchr(open, '[', (size_t)(limit - open))); open++) {
        struct scan scan = {open + 1, text.end};
        uint64_t cpu;
        if (scan_number(&scan, &cpu) && scan_char(&scan, ']') && scan_blanks(&scan) &&
            take_flags_and_time(scan, cpu, line)) {
            line->task = (struct scan){text.next, open};
            return true;
        }
    }
    return split_latency_format(text, limit, line);
}

static inline bool drop_last(struct scan *scan, char letter)
{
    bool is_there = scan->end > scan->next && scan->end[-1] == letter;
    scan->end -= is_there;
    return is_there;
}

static inline int32_t take_last_id(struct scan *scan)
{
    struct scan digits = {scan->end, scan->end};
    while (digits.next > scan->next && is_digit(digits.next[-1]))
        digits.next--;
    scan->end = digits.next;
    int32_t id;
    return scan_tid(&digits, &id) ? id : NO_TASK;
}

/* "NAME-TID (TGID)", or perf's "NAME PID/TID", read from the right since a name may hold anything.
 * Returns whether it has the first form. */
static inline bool decode_task(struct scan task, struct sched_event *event)
{
    event->current_pid = NO_TASK;
    scan_last_blanks(&task);
    if (drop_last(&task, ')')) {
        event->current_pid = take_last_id(&task);
        while (task.end > task.next && !drop_last(&task, '('))
            task.end--;
        scan_last_blanks(&task);
    }
    event->current_tid = take_last_id(&task);
    bool is_ftraces = drop_last(&task, '-');
    if (!is_ftraces && drop_last(&task, '/'))
        event->current_pid = take_last_id(&task);
    if (!is_ftraces)
        scan_last_blanks(&task);
    scan_blanks(&task);
    if (scan_text(&task, ":-1 ")) { /* perf's word for a thread that has exited */
        event->current_tid = event->current_pid = NO_TASK;
        return false;
    }
    if (is_ftraces || !scan_char(&task, ':'))
        event_name_current(event, scan_rest(task));
    return is_ftraces;
}

bool trace_line_is_perfs(const struct trace_line *line)
{
    return !decode_task(line->task, &(struct sched_event){0});
}

struct text_span trace_line_take_instance(struct trace_line *line)
{
    struct scan task = line->task;
    scan_blanks(&task);
    struct text_span word = scan_word(&task);
    if (!word.length || word.text[word.length - 1] != ':')
        return (struct text_span){0};
    /* A thread's name may have such a word too, but what follows an instance's is padded to full width. */
    const char *dash = memrchr(task.next, '-', (size_t)(task.end - task.next));
    if (!dash || dash - task.next <= COMM_WIDTH)
        return (struct text_span){0};
    line->task = task;
    return word;
}

struct text_span trace_line_take_name(struct trace_line *line)
{
    struct scan scan = line->rest;
    scan_blanks(&scan);
    struct text_span word = scan_word(&scan);
    /* trace-cmd's --ts-diff, or perf's period */
    if (word.length && word.text[word.length - 1] != ':' && (word.text[0] == '(' || is_digit(word.text[0]))) {
        scan_blanks(&scan);
        word = scan_word(&scan);
    }
    if (word.length < 2 || word.text[--word.length] != ':')
        return (struct text_span){0};
    scan_blanks(&scan);
    line->rest = scan;
    const char *colon = memchr(word.text, ':', word.length), *end = word.text + word.length;
    return colon && end - colon > LONGEST_MODIFIERS + 1 ? span_between(colon + 1, end) : word;
}

void trace_line_drop_symbol(struct trace_line *line)
{
    struct scan scan = line->rest;
    struct text_span word = scan_word(&scan);
    if (span_starts_with(word, "ip=") && scan_text(&scan, " buf="))
        line->rest = scan;
    else if (word.length && word.text[word.length - 1] == ':' && !memchr(word.text, '|', word.length))
        line->rest.next = scan.next + (scan.next < scan.end);
}

/* Decimal, or as `trace-cmd report -R` prints a long; old kernels print an idle exit as -1. */
static inline bool take_value(struct scan *scan, uint64_t *value)
{
    if (scan_text(scan, "0x")) {
        for (*value = 0; scan->next < scan->end && g_ascii_isxdigit(*scan->next); scan->next++)
            *value = *value << 4 | (unsigned)g_ascii_xdigit_value(*scan->next);
        return true;
    }
    bool is_negative = scan_char(scan, '-');
    if (!scan_number(scan, value))
        return false;
    *value = is_negative ? (uint32_t)(0 - *value) : *value;
    return true;
}

static inline __attribute__((always_inline)) bool take_keyed(struct scan *scan, const char *key, uint64_t *value)
{
    return scan_to_key(scan, key, &(struct text_span){0}) && take_value(scan, value);
}

static inline __attribute__((always_inline)) bool take_cpu(struct scan scan, const char *key, struct sched_event *event)
{
    uint64_t cpu = 0;
    bool is_there = take_keyed(&scan, key, &cpu);
    event->target_cpu = (uint32_t)MIN(cpu, UINT32_MAX);
    return is_there;
}

/* "NAME KEY=TID" */
static inline __attribute__((always_inline)) bool take_task(struct scan *scan, const char *key, struct text_span *name,
                                                            int32_t *tid)
{
    return scan_to_key(scan, key, name) && scan_tid(scan, tid);
}

/* The short form of trace-cmd and perf: "NAME:TID [PRIORITY]". */
static bool take_short_task(struct scan *scan, struct text_span *name, int32_t *tid)
{
    for (const char *colon = scan->next; (colon = memchr(colon, ':', (size_t)(scan->end - colon))); colon++) {
        struct scan rest = {colon + 1, scan->end};
        uint64_t priority;
        if (scan_tid(&rest, tid) && scan_text(&rest, " [") && take_value(&rest, &priority) && scan_char(&rest, ']')) {
            *name = span_between(scan->next, colon);
            *scan = rest;
            return true;
        }
    }
    return false;
}

static inline void take_state(struct scan *scan, struct sched_event *event)
{
    uint64_t bits;
    event->prev_state = take_value(scan, &bits) ? thread_state_of_bits(bits) : thread_state_of_letters(scan_word(scan));
}

static bool decode_switch(struct scan scan, struct sched_event *event)
{
    struct text_span skipped;
    if (scan_text(&scan, "prev_comm=")) {
        if (!take_task(&scan, " prev_pid=", &event->prev_name, &event->prev_tid) || !scan_text(&scan, " prev_prio=") ||
            !scan_to_key(&scan, " prev_state=", &skipped))
            return false;
        take_state(&scan, event);
        /* The blank shows that the line was not cut inside the number. */
        return (scan_text(&scan, " ==> next_comm=") || scan_text(&scan, " next_comm=")) &&
               take_task(&scan, " next_pid=", &event->name, &event->tid) && scan_char(&scan, ' ');
    }
    if (!take_short_task(&scan, &event->prev_name, &event->prev_tid) || !scan_blanks(&scan))
        return false;
    take_state(&scan, event);
    return scan_text(&scan, " ==> ") && take_short_task(&scan, &event->name, &event->tid);
}

static bool decode_wakeup(struct scan scan, struct sched_event *event)
{
    if (scan_text(&scan, "comm="))
        return take_task(&scan, " pid=", &event->name, &event->tid) && take_cpu(scan, " target_cpu=", event);
    uint64_t cpu = 0;
    bool is_whole =
        take_short_task(&scan, &event->name, &event->tid) && scan_past(&scan, "CPU:") && scan_number(&scan, &cpu);
    event->target_cpu = (uint32_t)MIN(cpu, UINT32_MAX);
    return is_whole;
}

/* The kernel prints the flags in hexadecimal, and some converters in decimal. A thread needs three of them. */
static bool decode_new_task(struct scan scan, struct sched_event *event)
{
    if (!scan_text(&scan, "pid=") || !scan_tid(&scan, &event->tid) || !scan_text(&scan, " comm=") ||
        !scan_to_key(&scan, " clone_flags=", &event->name))
        return false;
    struct text_span word = scan_word(&scan);
    g_autofree char *flags = g_strndup(word.text, word.length);
    char *decimal_end;
    uint64_t hexadecimal = g_ascii_strtoull(flags, NULL, 16), decimal = g_ascii_strtoull(flags, &decimal_end, 10);
    bool is_thread =
        (hexadecimal & THREAD_FLAGS) == THREAD_FLAGS || (!*decimal_end && (decimal & THREAD_FLAGS) == THREAD_FLAGS);
    event->value = is_thread ? THREAD_FLAGS : 0;
    return true;
}

static bool decode_fork(struct scan scan, struct sched_event *event)
{
    bool is_raw = scan_text(&scan, "parent_");
    return scan_text(&scan, "comm=") &&
           (is_raw ? take_task(&scan, " parent_pid=", &event->prev_name, &event->prev_tid)
                   : take_task(&scan, " pid=", &event->prev_name, &event->prev_tid)) &&
           scan_text(&scan, " child_comm=") && take_task(&scan, " child_pid=", &event->name, &event->tid);
}

static bool decode_rename(struct scan scan, struct sched_event *event)
{
    event->tid = event->current_tid; /* Linux 6.14 has no pid */
    return (!scan_text(&scan, "pid=") || scan_tid(&scan, &event->tid)) &&
           scan_to_key(&scan, " newcomm=", &event->name) && scan_to_key(&scan, " oom_score_adj=", &event->name);
}

static bool decode_fields(struct scan scan, enum sched_kind kind, struct sched_event *event)
{
    switch (kind) {
    case SCHED_EVENT_SWITCH:
        return decode_switch(scan, event);
    case SCHED_EVENT_WAKING:
    case SCHED_EVENT_WAKEUP:
        return decode_wakeup(scan, event);
    case SCHED_EVENT_NEW_TASK:
        return decode_new_task(scan, event);
    case SCHED_EVENT_FORK:
        return decode_fork(scan, event);
    case SCHED_EVENT_RENAME:
        return decode_rename(scan, event);
    case SCHED_EVENT_EXIT:
        return scan_text(&scan, "comm=") && take_task(&scan, " pid=", &event->name, &event->tid);
    case SCHED_EVENT_FREQUENCY:
    case SCHED_EVENT_IDLE:
        return take_cpu(scan, "cpu_id=", event) && take_keyed(&scan, "state=", &event->value);
    case SCHED_EVENT_FREQUENCY_CAP:
        return take_cpu(scan, "cpu_id=", event) &&
               (take_keyed(&scan, "max=", &event->value) || take_keyed(&scan, "max_freq=", &event->value));
    case SCHED_EVENT_IRQ_ENTRY:
        if (!take_keyed(&scan, "irq=", &event->value))
            return false;
        if (scan_text(&scan, " name="))
            event->name = scan_rest(scan);
        return true;
    case SCHED_EVENT_IRQ_EXIT:
        return take_keyed(&scan, "irq=", &event->value);
    case SCHED_EVENT_SOFTIRQ_ENTRY:
    case SCHED_EVENT_SOFTIRQ_EXIT:
        return take_keyed(&scan, "vec=", &event->value);
    case SCHED_EVENT_IPI_ENTRY:
        if (!scan_text(&scan, "reason=") && scan_char(&scan, '('))
            drop_last(&scan, ')');
        event->name = scan_rest(scan);
        return true;
    case SCHED_EVENT_MARKER:
        event->name = scan_rest(scan);
        return true;
    default:
        return true;
    }
}

/* After the letters for disabled interrupts and for a wanted switch: hard, soft, both, or an NMI. */
static inline bool flags_show_interrupt(struct text_span flags)
{
    bool is_shown = false;
    for (size_t i = 2; i < flags.length; i++) {
        char letter = (char)(flags.text[i] | ('a' - 'A'));
        is_shown |= letter == 'h' || letter == 's' || letter == 'z';
    }
    return is_shown;
}

bool trace_line_decode(const struct trace_line *line, enum sched_kind kind, struct sched_event *event)
{
    event->time_ns = line->time_ns;
    event->cpu = line->cpu;
    event->in_interrupt = flags_show_interrupt(line->flags);
    decode_task(line->task, event);
    return decode_fields(line->rest, kind, event);
}

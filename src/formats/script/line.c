#include "formats/script/line.h"

#include "base/clock.h"

enum {
    PERIOD_WIDTH = 11, /* with the blank before it; a thread's number takes fewer columns */
};

/* "12.345678" at the end, after a blank or nothing. */
static bool take_time(struct scan *before, uint64_t *time_ns)
{
    static const uint32_t scales[] = {0, 100000000, 10000000, 1000000, 100000, 10000, 1000, 100, 10, 1};
    struct scan rest = *before;
    uint64_t seconds;
    uint64_t fraction;
    if (!scan_last_number(&rest, &fraction))
        return false;
    size_t digits = (size_t)(before->end - rest.end);
    if (digits >= G_N_ELEMENTS(scales) || !(scan_suffix(&rest, ".") || scan_suffix(&rest, ",")) ||
        !scan_last_number(&rest, &seconds) || seconds > UINT64_MAX / NS_PER_SECOND - 1 ||
        (!scan_last_blanks(&rest) && rest.end > rest.next))
        return false;
    *time_ns = seconds * NS_PER_SECOND + fraction * scales[digits];
    *before = rest;
    return true;
}

static const char *next_closing_colon(struct scan line)
{
    for (const char *colon = line.next; (colon = memchr(colon, ':', (size_t)(line.end - colon))); colon++)
        if (colon + 1 == line.end || is_blank(colon[1]))
            return colon;
    return NULL;
}

static void take_task(struct scan before, struct script_heading *heading)
{
    uint64_t number;
    struct scan rest = before;
    /* -F +misc has letters such as "K" or "U" after the CPU. */
    while (rest.end > rest.next && rest.end[-1] >= 'A' && rest.end[-1] <= 'Z')
        rest.end--;
    if (rest.end < before.end && scan_last_blanks(&rest) && rest.end > rest.next &&
        (is_digit(rest.end[-1]) || rest.end[-1] == ']'))
        before = rest;
    rest = before;
    if (scan_suffix(&rest, "]") && scan_last_number(&rest, &number)) {
        bool is_unknown = scan_suffix(&rest, "-");
        if (scan_suffix(&rest, "[")) {
            heading->cpu = is_unknown ? NO_CPU : (uint16_t)MIN(number, NO_CPU);
            before = rest;
        }
    }
    scan_last_blanks(&before);
    heading->task = before;
}

static void take_period_and_task(struct scan before, const char *line_start, struct script_heading *heading)
{
    struct scan rest = before;
    uint64_t number;
    if (scan_last_number(&rest, &number) && (scan_last_blanks(&rest) || rest.end == rest.next)) {
        bool is_first = rest.end == rest.next;
        if (before.end - (is_first ? line_start - 1 : rest.end) >= PERIOD_WIDTH || (!is_first && rest.end[-1] == ']')) {
            heading->period = number;
            heading->has_period = true;
            before = rest;
        }
    }
    take_task(before, heading);
}

static void take_after_time(struct scan rest, struct script_heading *heading)
{
    heading->rest = rest;
    struct scan number = rest;
    scan_blanks(&number);
    /* Without an event, a number that fills the columns of an address is one. */
    if (scan_number(&number, &heading->period) && (number.next == number.end || is_blank(*number.next))) {
        struct scan word = number;
        scan_blanks(&word);
        struct scan event = scan_of(scan_word(&word));
        heading->has_period = scan_suffix(&event, ":") || number.next - rest.next < ADDRESS_WIDTH;
        heading->rest = heading->has_period ? number : rest;
    }
    rest = heading->rest;
    scan_blanks(&rest);
    struct scan event = scan_of(scan_word(&rest));
    if (scan_suffix(&event, ":")) {
        heading->event = event;
        heading->rest = rest;
    }
}

bool script_split_heading(struct scan line, struct script_heading *heading)
{
    const char *start = line.next;
    scan_blanks(&line);
    *heading = (struct script_heading){.event = {line.end, line.end}, .rest = {line.end, line.end}, .cpu = NO_CPU};
    struct scan event = {0};
    /* A thread's name may end with a colon too, so a time counts for more than what looks like an event. */
    for (const char *colon = line.next; (colon = next_closing_colon((struct scan){colon, line.end})); colon++) {
        struct scan before = {line.next, colon};
        if (take_time(&before, &heading->time_ns)) {
            heading->has_time = true;
            take_task(before, heading);
            take_after_time((struct scan){colon + 1, line.end}, heading);
            return true;
        }
        while (before.end > before.next && !is_blank(before.end[-1]))
            before.end--;
        if (before.end < colon && (!event.next || event.next == line.next))
            event = (struct scan){before.end, colon};
    }
    struct scan before = {line.next, event.next ? event.next : line.end};
    scan_last_blanks(&before);
    take_period_and_task(before, start, heading);
    if (event.next) {
        heading->event = event;
        heading->rest = (struct scan){event.end + 1, line.end};
    }
    return event.next;
}

static bool take_id(struct scan *scan, pid_t *id)
{
    uint64_t number;
    if (!scan_last_number(scan, &number) || number > INT32_MAX)
        return false;
    *id = number == 1 && scan_suffix(scan, "-") ? -1 : (pid_t)number;
    return true;
}

struct script_task script_split_task(struct scan task)
{
    struct script_task found = {.name = task};
    bool has_ids =
        take_id(&found.name, &found.tid) && (!scan_suffix(&found.name, "/") || take_id(&found.name, &found.pid));
    if (has_ids && (scan_last_blanks(&found.name) || found.name.next == found.name.end))
        return found;
    return (struct script_task){.name = task};
}

static bool take_address(struct scan *line, uint64_t *address)
{
    scan_blanks(line);
    const char *start = line->next;
    for (*address = 0; line->next < line->end && g_ascii_isxdigit(*line->next); line->next++)
        *address = *address << 4 | (uint64_t)((*line->next & 15) + 9 * (*line->next >> 6));
    return line->next > start && line->next - start <= ADDRESS_WIDTH &&
           (line->next == line->end || is_blank(*line->next));
}

/* A symbol may end with its parameters, but no blank is before those; a path may hold parentheses of its own. */
static struct scan take_module(struct scan *line)
{
    unsigned depth = 0;
    for (const char *next = line->end; next > line->next && line->end[-1] == ')';) {
        depth += *--next == ')';
        if (*next != '(' || --depth)
            continue;
        if (next > line->next && !is_blank(next[-1]))
            break;
        struct scan module = {next + 1, line->end - 1};
        line->end = next;
        scan_last_blanks(line);
        return module;
    }
    return (struct scan){line->end, line->end};
}

bool script_split_frame(struct scan line, struct script_frame *frame)
{
    *frame = (struct script_frame){0};
    bool is_tabbed = line.next < line.end && *line.next == '\t';
    struct scan rest = line;
    if (take_address(&rest, &frame->address))
        line = rest;
    else if (is_tabbed)
        frame->address = 0;
    else
        return false;
    scan_blanks(&line);
    frame->module = take_module(&line);
    scan_last_offset(&frame->module);
    frame->is_inlined = scan_length(frame->module) == strlen("inlined") && scan_suffix(&frame->module, "inlined");
    scan_last_offset(&line);
    frame->symbol = line;
    return true;
}

/* Only blanks before an address, or its full length, can set it apart from what follows. */
static bool may_hold_address(struct scan rest)
{
    while ((rest.next = memchr(rest.next, ' ', scan_length(rest)))) {
        rest.next++;
        if (scan_char(&rest, ' ') || scan_text(&rest, "ffff"))
            return true;
    }
    return false;
}

struct scan script_find_frame(struct scan rest)
{
    struct scan found = {rest.end, rest.end};
    for (bool is_first = true; rest.next < rest.end; is_first = false) {
        const char *start = rest.next;
        uint64_t address;
        bool is_address = take_address(&rest, &address);
        if (is_address && (is_first || rest.next - start >= ADDRESS_WIDTH))
            found.next = start;
        if (is_first && !(is_address && may_hold_address(rest)))
            break;
        scan_word(&rest);
    }
    return found;
}

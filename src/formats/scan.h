/* Reading text in place. Each function that takes something leaves the scan as it was if that is not there. */
#pragma once

#include "model/sched_event.h"

#include <glib.h>

struct scan {
    const char *next, *end;
};

static inline struct scan scan_of(struct text_span span)
{
    return (struct scan){span.text, span.length ? span.text + span.length : span.text};
}

static inline struct text_span span_between(const char *start, const char *end)
{
    return (struct text_span){start, (size_t)(end - start)};
}

static inline struct text_span scan_rest(struct scan scan)
{
    return span_between(scan.next, scan.end);
}

static inline bool is_digit(char letter)
{
    return (unsigned char)(letter - '0') < 10;
}

static inline bool is_blank(char letter)
{
    return letter == ' ' || letter == '\t';
}

static inline bool scan_line(struct scan *text, char line_end, struct scan *line)
{
    if (text->next == text->end)
        return false;
    const char *end = memchr(text->next, line_end, (size_t)(text->end - text->next));
    *line = (struct scan){text->next, end ? end : text->end};
    text->next = end ? end + 1 : text->end;
    return true;
}

static inline bool scan_char(struct scan *scan, char letter)
{
    if (scan->next == scan->end || *scan->next != letter)
        return false;
    scan->next++;
    return true;
}

static inline __attribute__((always_inline)) bool scan_text(struct scan *scan, const char *text)
{
    size_t length = strlen(text);
    if ((size_t)(scan->end - scan->next) < length || memcmp(scan->next, text, length) != 0)
        return false;
    scan->next += length;
    return true;
}

static inline bool scan_blanks(struct scan *scan)
{
    const char *start = scan->next, *next = start;
    while (next < scan->end && is_blank(*next))
        next++;
    scan->next = next;
    return next != start;
}

/* Up to the next blank. */
static inline struct text_span scan_word(struct scan *scan)
{
    const char *start = scan->next, *next = start;
    while (next < scan->end && !is_blank(*next))
        next++;
    scan->next = next;
    return span_between(start, next);
}

/* Of 19 digits at most, so that it fits. */
static inline bool scan_number(struct scan *scan, uint64_t *number)
{
    const char *next = scan->next;
    uint64_t value = 0;
    for (; next < scan->end && is_digit(*next); next++)
        value = value * 10 + (uint64_t)(*next - '0');
    if (next == scan->next || next - scan->next > 19)
        return false;
    scan->next = next;
    *number = value;
    return true;
}

static inline bool scan_tid(struct scan *scan, int32_t *tid)
{
    uint64_t number = 0;
    bool is_there = scan_number(scan, &number) && number <= INT32_MAX;
    *tid = (int32_t)number;
    return is_there;
}

/* Moves past `key`, which ends with its only "=", and gives what came before it. */
static inline __attribute__((always_inline)) bool scan_to_key(struct scan *scan, const char *key,
                                                              struct text_span *before)
{
    size_t length = strlen(key);
    for (const char *next = scan->next; (next = memchr(next, '=', (size_t)(scan->end - next)));) {
        next++;
        if ((size_t)(next - scan->next) >= length && memcmp(next - length, key, length) == 0) {
            *before = span_between(scan->next, next - length);
            scan->next = next;
            return true;
        }
    }
    return false;
}

/* Moves past the first `text`. */
static inline bool scan_past(struct scan *scan, const char *text)
{
    const char *found =
        scan->next < scan->end ? memmem(scan->next, (size_t)(scan->end - scan->next), text, strlen(text)) : NULL;
    if (found)
        scan->next = found + strlen(text);
    return found;
}

static inline size_t scan_length(struct scan scan)
{
    return (size_t)(scan.end - scan.next);
}

/* Takes `text` off the end. */
static inline bool scan_suffix(struct scan *scan, const char *text)
{
    size_t length = strlen(text);
    if (scan_length(*scan) < length || memcmp(scan->end - length, text, length) != 0)
        return false;
    scan->end -= length;
    return true;
}

/* Takes a decimal number off the end. */
static inline bool scan_last_number(struct scan *scan, uint64_t *number)
{
    const char *start = scan->end;
    while (start > scan->next && is_digit(start[-1]))
        start--;
    if (!scan_number(&(struct scan){start, scan->end}, number))
        return false;
    scan->end = start;
    return true;
}

/* Takes the blanks off the end, and says how many there were. */
static inline size_t scan_last_blanks(struct scan *scan)
{
    const char *end = scan->end;
    while (scan->end > scan->next && is_blank(scan->end[-1]))
        scan->end--;
    return (size_t)(end - scan->end);
}

/* Takes "+0x1f" off the end. */
static inline void scan_last_offset(struct scan *scan)
{
    struct scan rest = *scan;
    while (rest.end > rest.next && g_ascii_isxdigit(rest.end[-1]))
        rest.end--;
    if (rest.end < scan->end && scan_suffix(&rest, "+0x"))
        *scan = rest;
}

/* A copy that ends with a NUL, and lasts until `scratch` is next used. */
static inline const char *scan_copy(struct scan scan, GString *scratch)
{
    return g_string_append_len(g_string_truncate(scratch, 0), scan.next, (gssize)scan_length(scan))->str;
}

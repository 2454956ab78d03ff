#include "base/text_lines.h"

#include <string.h>

size_t byte_order_mark_length(const char *text, size_t size)
{
    return size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

char *text_with_plain_spaces(char *text)
{
    char *out = strchr(text, '\xc2');
    for (const char *next = out; next && (*out = *next); out++, next++) {
        if (next[0] == '\xc2' && next[1] == '\xa0') {
            *out = ' ';
            next++;
        }
    }
    return text;
}

static void *compile_prompt(G_GNUC_UNUSED void *unused)
{
    return g_regex_new("(\\(\\S+\\) )?(\\$|(\\[[\\w.-]+@[\\w.-]+ [^]]*]|([\\w.-]+@)?[\\w.-]+:[~/][^;]*?)[$#])( |$)",
                       G_REGEX_RAW | G_REGEX_ANCHORED, 0, NULL);
}

/* "$ ", "me@host:~/work$ ", "[root@host work]# " or "phone:/ # ", with or without a command. */
static bool is_shell_prompt(const char *start, const char *end)
{
    static GOnce prompt = G_ONCE_INIT;
    size_t length = (size_t)(end - start);
    return (memchr(start, '$', length) || memchr(start, '#', length)) && *start != '#' &&
           g_regex_match_full(g_once(&prompt, compile_prompt, NULL), start, (gssize)length, 0, 0, NULL, NULL);
}

/* A copy from a terminal takes them along, and "sleep 10" at the end of one would pass for data. */
static void leave_out_prompts(struct text_lines *lines, bool is_whole)
{
    for (const char *line = lines->next, *feed; line < lines->end; line = lines->next = feed + 1, lines->number++) {
        feed = memchr(line, '\n', MIN((size_t)(lines->end - line), LONGEST_LINE));
        if (!feed || !is_shell_prompt(line, feed))
            break;
    }
    size_t length = MIN((size_t)(lines->end - lines->next), LONGEST_LINE);
    const char *feed = is_whole && length ? memrchr(lines->end - length, '\n', length - 1) : NULL;
    if (feed && is_shell_prompt(feed + 1, lines->end))
        lines->end = feed + 1;
}

void text_lines_open(struct text_lines *lines, GBytes *bytes, size_t limit)
{
    size_t size;
    const char *text = g_bytes_get_data(bytes, &size);
    size = MIN(size, limit);
    lines->converted = NULL;
    lines->number = 0;
    size_t new_size;
    bool is_wide = size >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0);
    char *narrow = is_wide ? g_convert(text, (gssize)size, "UTF-8", "UTF-16", NULL, &new_size, NULL) : NULL;
    if (narrow)
        lines->converted = g_bytes_new_take((char *)(text = narrow), size = new_size);
    lines->next = size ? text + byte_order_mark_length(text, size) : text;
    lines->end = size ? text + size : text;
    leave_out_prompts(lines, g_bytes_get_size(bytes) <= limit);
}

char *text_lines_again(struct text_lines *lines)
{
    size_t length = MIN(lines->length, LONGEST_LINE - 1);
    *(char *)mempcpy(lines->text, lines->start, length) = '\0';
    for (char *code = lines->text; (code = strstr(code, "\033["));) {
        const char *after = code + 2 + strspn(code + 2, G_CSET_DIGITS ";");
        after += *after != '\0';
        memmove(code, after, strlen(after) + 1);
    }
    return text_with_plain_spaces(lines->text);
}

bool text_lines_next(struct text_lines *lines)
{
    if (lines->next == lines->end)
        return false;
    const char *end = lines->start = lines->next;
    /* In pieces, so that a file with only one kind of line end is not searched to its end for the other. */
    for (const char *found = NULL; !found && end < lines->end;) {
        size_t size = MIN((size_t)(lines->end - end), 256);
        const char *feed = memchr(end, '\n', size);
        const char *back = memchr(end, '\r', feed ? (size_t)(feed - end) : size);
        found = back ? back : feed;
        end = found ? found : end + size;
    }
    lines->length = (size_t)(end - lines->start);
    lines->next = end + (end < lines->end) + (end + 1 < lines->end && end[0] == '\r' && end[1] == '\n');
    lines->number++;
    text_lines_again(lines);
    return true;
}

void text_lines_close(struct text_lines *lines)
{
    g_clear_pointer(&lines->converted, g_bytes_unref);
}

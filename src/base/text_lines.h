/* The lines of a text file, one at a time, each in a buffer that may be cut up. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum {
    LONGEST_LINE = 4096 /* no count needs more; the rest of a longer line is left out */
};

struct text_lines {
    const char *next, *end;
    GBytes *converted; /* if it was UTF-16, as a Windows shell saves it */
    size_t number;
    const char *start; /* of the line at hand, and its length, before it was copied */
    size_t length;
    char text[LONGEST_LINE];
};

void text_lines_open(struct text_lines *lines, GBytes *bytes, size_t limit); /* of the bytes to read */
bool text_lines_next(struct text_lines *lines);   /* any line end or space will do, and colour codes are dropped */
char *text_lines_again(struct text_lines *lines); /* a fresh copy of the line at hand */
void text_lines_close(struct text_lines *lines);

size_t byte_order_mark_length(const char *text, size_t size); /* UTF-8's, or 0 */
char *text_with_plain_spaces(char *text); /* in place, for the non-breaking ones that a web page leaves */

typedef struct text_lines text_lines;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(text_lines, text_lines_close)

/* Tells how a line of perf stat is written: for people, as JSON, or with a separator, which is then its form. */
#pragma once

#include "base/text_lines.h"
#include "formats/stat/line.h"

enum {
    FORM_UNKNOWN = 0,
    FORM_HUMAN = 1,
    FORM_JSON = 2,
    FORM_DOUBLED = 0x100, /* added to a separator that is written twice, as in -x :: */
};

int stat_form_of(struct text_lines *lines, bool is_under_heading); /* of the line at hand */
bool stat_parse_as(int form, char *text, struct stat_line *line);
bool stat_is_surely_count(const struct stat_line *line); /* "12 apples" has the shape of a count too */

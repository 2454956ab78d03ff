/* Text for people to read. Names from recordings are untrusted bytes. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Appends valid UTF-8 that cannot steer a terminal or break a line: other bytes are spelt \xNN. */
void text_append_printable(GString *out, const char *text);

/* The columns that valid UTF-8 takes on a terminal. */
size_t text_width(const char *text);

/* Printable text cut to `width` columns, with "…" for what is gone. */
char *text_cut_end(const char *text, size_t width);
char *text_cut_start(const char *text, size_t width);

/* Likewise for a function's name, which first loses its parameters, template arguments and outer scopes. */
char *text_shorten_name(const char *name, size_t width);

/* Returned by value, so `text_percent(x).text` can be an argument. */
struct short_text {
    char text[32];
};

struct short_text text_with_commas(uint64_t number);   /* "1,234,567" */
struct short_text text_duration(uint64_t duration_ns); /* "1.23 s", "45.6 ms" */
struct short_text text_bytes(double bytes);            /* "512 B", "1.9 MB", "2.50 GB" */
struct short_text text_real(double number);            /* "0.0012", "3.14", "1,920,000", "2.21e+15" */
struct short_text text_percent(double share);          /* "12.3%"; never 0% or 100% unless it is exactly that */

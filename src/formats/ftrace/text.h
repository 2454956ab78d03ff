/* Text traces: ftrace, atrace, bytrace, hitrace, `trace-cmd report`, and `perf script` of scheduler events. */
#pragma once

#include "base/text_lines.h"
#include "formats/ftrace/reading.h"
#include "formats/scan.h"

bool ftrace_text_is(GBytes *bytes);
bool ftrace_text_read(struct run *run, const struct input *input, const struct read_options *options, GError **error);

/* For formats that hold such text. */
struct text_form {
    char line_end;
    bool is_javascript; /* each line ends with \n\ */
    size_t lines_above; /* that were left out */
};

/* Makes the input's text, in UTF-8, the bytes of the reading. They last as long as `lines`. */
struct text_form ftrace_text_open(struct trace_reading *reading, struct text_lines *lines);
char ftrace_text_line_end(struct scan text);

void ftrace_text_feed(struct trace_reading *reading, const struct scan *blocks, size_t count, struct text_form form);

/* Samples as `perf script` prints them. */
#pragma once

#include "model/run.h"

#include <stdio.h>

enum script_field {
    FIELD_COMM = 1 << 0,
    FIELD_PID = 1 << 1,
    FIELD_TID = 1 << 2,
    FIELD_CPU = 1 << 3,
    FIELD_TIME = 1 << 4,
    FIELD_PERIOD = 1 << 5,
    FIELD_EVENT = 1 << 6,
    FIELD_TRACE = 1 << 7,
    FIELD_IP = 1 << 8,
    FIELD_SYM = 1 << 9,
    FIELD_SYMOFF = 1 << 10,
    FIELD_DSO = 1 << 11,
    FIELD_SRCLINE = 1 << 12,
};

/* A zeroed set is perf's default. */
struct script_options {
    unsigned added_fields, removed_fields;
    bool in_nanoseconds;
    bool hides_stacks;
    bool has_header;
    uint64_t max_stack; /* 0 for no limit */
};

/* perf's -F: "comm,pid,ip" for just those, or "+pid,-dso" to change the default. */
bool script_parse_fields(const char *text, struct script_options *options, GError **error);

struct script_writer;

struct script_writer *script_writer_new(const struct script_options *options, FILE *out);
void script_write(struct script_writer *writer, struct run *run, const struct sample_batch *batch);
void script_writer_free(struct script_writer *writer);

/* Samples as `perf script` prints them. */
#pragma once

#include "formats/script/fields.h"
#include "model/run.h"

#include <stdio.h>

/* A zeroed set is perf's default. */
struct script_options {
    struct field_choice fields;
    bool in_nanoseconds;
    bool hides_stacks;
    bool has_header;
    uint64_t max_stack; /* 0 for no limit */
};

struct script_writer;

struct script_writer *script_writer_new(const struct script_options *options, FILE *out);
void script_write(struct script_writer *writer, struct run *run, const struct sample_batch *batch);
void script_writer_free(struct script_writer *writer);

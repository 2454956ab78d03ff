/* A tracepoint's print format, compiled into a step for each of its conversions. */
#pragma once

#include "formats/perf/print/expression.h"
#include "formats/perf/print/library.h"

struct print_steps;

/* What is not understood, a conversion or the whole, becomes a step that the library prints. It is tried on this
 * sample first. NULL if the format is of no use. */
struct print_steps *print_steps_new(struct library_format *format, const uint8_t *raw, size_t size);
void print_steps_free(struct print_steps *steps);

/* Appends printable text. */
void print_steps_run(const struct print_steps *steps, const uint8_t *raw, size_t size, byte_buffer *out);

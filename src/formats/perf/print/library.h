/* libtraceevent, which trusts its input, behind guards. Its faults are noted as the file's damage. */
#pragma once

#include "base/buffer.h"
#include "formats/perf/file.h"
#include "model/module.h"

#include <event-parse.h>

#define PRINT_FORMAT_LABEL "print fmt:"

struct library_printer;

struct library_format {
    struct library_printer *printer;
    const char *system;
    char *text;      /* the fields and the print format */
    uint64_t offset; /* in the file */
    struct tep_handle *parser;
    struct tep_event *event; /* NULL until it is parsed, or if it is of no use */
    bool was_tried;
};

/* `constant_strings` are the kernel's, by address. */
struct library_printer *library_printer_new(struct perf_file *file, struct module_set *modules, uint8_t long_size,
                                            struct cursor constant_strings);
void library_printer_free(struct library_printer *printer); /* with its formats */

/* The kernel's function at `*address`, which becomes its start; or NULL. */
const char *library_printer_function(struct library_printer *printer, uint64_t *address);

struct library_format *library_format_new(struct library_printer *printer, const char *system, struct cursor text,
                                          uint64_t offset);

/* The same fields with another print format. */
struct library_format *library_format_vary(const struct library_format *format, const char *print_format);

/* Parses it, on the first call, after a trial with this sample. False if it is of no use. */
bool library_format_prepare(struct library_format *format, const uint8_t *raw, size_t size);

/* Appends printable text. False if the format fails on this sample. */
bool library_format_print(struct library_format *format, const uint8_t *raw, size_t size, byte_buffer *out);

void library_format_note_failure(const struct library_format *format);

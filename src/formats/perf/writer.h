/* Writes a perf.data file that is valid after every flush, so that whatever ends the recording, it can be read. */
#pragma once

#include "formats/perf/facts.h"

struct perf_writer;

/* Keeps an existing file as PATH.old, and refuses one that is still being recorded. Borrows `events` and `facts`, and
 * writes them as they are now. */
struct perf_writer *perf_writer_new(const char *path, const struct perf_events *events,
                                    const struct recording_facts *facts, GError **error);

/* Records are appended here, in time order. */
byte_buffer *perf_writer_records(struct perf_writer *writer);

/* Writes records of the tool's own kinds, such as pieces of a trace, at once and without compressing them. */
bool perf_writer_add_tool_records(struct perf_writer *writer, const byte_buffer *records, GError **error);

bool perf_writer_is_full(const struct perf_writer *writer);
bool perf_writer_flush(struct perf_writer *writer, GError **error);

/* Ends the samples and writes the facts anew. May be called again, to add a section of `names`; else that is NULL. */
bool perf_writer_finish(struct perf_writer *writer, const byte_buffer *names, GError **error);

/* For reading the file back: its path may lead elsewhere by now. */
int perf_writer_fd(const struct perf_writer *writer);

/* For a recording that never started: removes the file and puts the previous ones back. */
void perf_writer_withdraw(struct perf_writer *writer);

void perf_writer_free(struct perf_writer *writer); /* accepts NULL */

/* Walks the records of a file: unpacks the compressed ones, takes in those that describe the file, and delivers the
 * rest in time order. What cannot be read is noted as the file's damage. */
#pragma once

#include "formats/perf/read_ahead.h"

struct record_consumer {
    /* The record is whole, and there is at least one event. It lasts only for the call. */
    void (*take)(const uint8_t *record, void *context);
    /* Called now and then with the part that has been read. */
    void (*progress)(double fraction, void *context);
    void *context;
    /* Optional: sees the records that the tool wrote, not the kernel, in the order of the file. */
    void (*take_tool_record)(const uint8_t *record, size_t size, void *context);
    struct read_ahead *ahead; /* optional */
};

void perf_stream_read(struct perf_file *file, const struct record_consumer *consumer);

/* Shows `take` the tool's own records that are not compressed, and changes nothing. A consumer may call it. */
void perf_stream_survey(const struct perf_file *file, void (*take)(const uint8_t *record, size_t size, void *context),
                        void *context);

/* For messages: where a record lies or, for one that was compressed, roughly where. */
uint64_t perf_file_offset_of(const struct perf_file *file, const uint8_t *record);

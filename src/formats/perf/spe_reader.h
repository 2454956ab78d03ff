/* Makes a sample of each record of a file's SPE trace, at its place among the kernel's records. The trace is written
 * long after those that tell which thread ran and what it had mapped, so all its pieces are found first. */
#pragma once

#include "formats/perf/sample_reader.h"

struct spe_reader;

/* For an AUXTRACE_INFO record. NULL if it is of another kind of trace, or cannot be used. */
struct spe_reader *spe_reader_open(struct perf_file *file, struct sample_reader *samples, const uint8_t *record);

/* For a file that is nothing but trace. It gives the file its one event. */
struct spe_reader *spe_reader_open_raw(struct perf_file *file, struct sample_reader *samples);

/* Adds the samples that come before a kernel record. True if the record holds nothing more. */
bool spe_reader_take(struct spe_reader *reader, const uint8_t *record);

/* Adds the rest, and what is known of the trace's health. */
void spe_reader_finish(struct spe_reader *reader, const char *file_name);

void spe_reader_free(struct spe_reader *reader); /* accepts NULL */

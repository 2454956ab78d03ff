/* Stands between the stream and the reader for the files of simpleperf and hiperf, and turns their records into what
 * perf would have written. Other files do not pass through it. */
#pragma once

#include "formats/perf/facts.h"
#include "formats/perf/sample_reader.h"
#include "formats/perf/stream.h"

struct dialect;

/* NULL for a file that needs none. Otherwise `consumer` is replaced by one that passes records on to it. */
struct dialect *dialect_open(struct perf_file *file, struct sample_reader *samples, struct record_consumer *consumer);

/* Both accept NULL. */
void dialect_describe(const struct dialect *dialect, struct run_facts *facts);
void dialect_free(struct dialect *dialect);

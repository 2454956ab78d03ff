/* What Android's simpleperf adds to the format. */
#pragma once

#include "formats/perf/facts.h"
#include "formats/perf/symbol_files.h"

/* What is gathered from simpleperf's own records. Zeroed but for `files`, it is ready. */
struct simpleperf_records {
    struct symbol_files *files;
    struct id_map file_ids; /* into `numbered_files` */
    VEC(struct symbol_file *) numbered_files;
    byte_buffer split; /* the pieces so far of a record that is too long for one header */
    byte_buffer tracing_data;
};

bool simpleperf_wrote(const struct perf_file *file);
bool simpleperf_traces_off_cpu(const struct perf_file *file);

/* Names the events and reads the symbol tables. False if the file is so old that its records hold the tables. */
bool simpleperf_read_features(struct perf_file *file, struct symbol_files *files);

void simpleperf_describe(const struct perf_file *file, struct run_facts *facts, GStringChunk *strings);

/* Records of the tasks that were running at the start, which a system-wide recording keeps in a feature. */
struct cursor simpleperf_first_records(const struct perf_file *file);

void simpleperf_take_record(struct simpleperf_records *records, const uint8_t *record, size_t size);
void simpleperf_records_clear(struct simpleperf_records *records);

/* Each compiled Java method is mapped as a file of its own. This gives the one name of their cache, and adds to
 * `offset` what keeps the methods apart where an address is used again. Any other path is returned as it is. */
const char *simpleperf_merge_jit_path(const char *path, uint64_t *offset);

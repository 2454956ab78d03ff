/* What OpenHarmony's hiperf adds to the format. */
#pragma once

#include "formats/perf/facts.h"
#include "formats/perf/sample.h"
#include "formats/perf/symbol_files.h"

/* With --dedup_stack, chains are paths in a tree for each process. A zeroed table is empty. */
struct hiperf_stacks {
    struct id_map node_ids; /* into `nodes`, by index and pid */
    VEC(uint64_t) nodes;
};

bool hiperf_wrote(const struct perf_file *file);
bool hiperf_traces_off_cpu(const struct perf_file *file);

/* Reads the symbol tables, build ids and stacks. */
void hiperf_read_features(struct perf_file *file, struct symbol_files *files, struct hiperf_stacks *stacks);

void hiperf_describe(const struct perf_file *file, struct run_facts *facts);

/* If the sample refers to the table, puts into `out` the same record with its chain written out. */
bool hiperf_expand_sample(const struct hiperf_stacks *stacks, const uint8_t *record, const struct perf_sample *sample,
                          byte_buffer *out);

void hiperf_stacks_clear(struct hiperf_stacks *stacks);

/* Adds the samples of one file to a run: finds their event, thread and stack, filters them, and batches them. */
#pragma once

#include "formats/perf/data_source.h"
#include "formats/perf/deferred.h"
#include "formats/perf/event_names.h"
#include "formats/perf/stacks.h"
#include "formats/read.h"
#include "model/batch_pipe.h"
#include "model/data_finder.h"

struct sample_reader {
    struct run *run;
    const struct read_options *options;
    const struct perf_file *file;
    const struct perf_events *events;
    struct tracepoints *tracepoints;
    struct machine *machine;
    struct id_map ranks; /* by pid, if a launcher was recorded */
    const char *host;    /* theirs */
    struct stack_builder stacks;
    struct batch_pipe pipe;
    bool batch_has_stacks;
    uint32_t leaf_module; /* of the sample being added */
    uint64_t leaf_address;
    struct deferred_samples deferred;

    VEC(uint32_t) event_ids;         /* the profile's, for each event of the file */
    VEC(struct access_scope) scopes; /* likewise */
    struct data_finder *data_finder;
    struct id_map count_ids; /* into `last_counts`, by event id and thread */
    VEC(uint64_t) last_counts;
    uint64_t last_ns;
};

void sample_reader_init(struct sample_reader *reader, struct run *run, const struct read_options *options,
                        struct perf_file *file, struct machine *machine);
void sample_reader_clear(struct sample_reader *reader);

/* For a PERF_RECORD_SAMPLE. Returns what is wrong with it, or NULL. */
const char *sample_reader_take(struct sample_reader *reader, const uint8_t *record);

/* For a sample from a trace. */
void sample_reader_add_access(struct sample_reader *reader, const struct perf_event *event,
                              const struct perf_sample *sample, const struct access *access);

/* Tells the run what an event of the file leaves out. */
void sample_reader_note_scope(struct sample_reader *reader, const struct access_scope *scope);

/* After the last record. Fails if the filter asks for something that the file does not have. */
bool sample_reader_finish(struct sample_reader *reader, GError **error);

static inline uint64_t sample_reader_elapsed_ns(const struct sample_reader *reader, uint64_t time_ns)
{
    uint64_t start_ns = reader->pipe.filling->start_ns;
    return time_ns > start_ns ? time_ns - start_ns : 0;
}

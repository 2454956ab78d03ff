/* Feeds the schedule from a perf.data file: from the scheduler's tracepoints or, without those, from switch records. */
#pragma once

#include "formats/perf/facts.h"
#include "formats/perf/sample_reader.h"
#include "formats/perf/task_record.h"

struct sched_reader;

/* NULL if the file has nothing for a schedule, or on an error. If it has nothing else, marks its events as scheduling.
 * `takes_whole_cpus` says that the tracepoints were not opened for chosen tasks alone. */
struct sched_reader *sched_reader_open(struct perf_file *file, struct sample_reader *samples,
                                       const struct recording_facts *facts, bool takes_whole_cpus, GError **error);

/* For any of the kernel's records, in time order. True if nothing else has a use for it. */
bool sched_reader_take(struct sched_reader *reader, const uint8_t *record);

/* Once the machine has replayed it. */
void sched_reader_take_task(struct sched_reader *reader, const struct task_record *task);

/* Frees it; accepts NULL. `lost` is the file's whole count. */
void sched_reader_finish(struct sched_reader *reader, uint64_t lost);

/* The queue from a sampler to the thread that unwinds and writes, so that a slow disk or a new binary never holds up
 * sampling. It carries perf records, whichever sampler made them. One thread feeds it. Times are on RECORDING_CLOCK. */
#pragma once

#include "capture/proc_maps.h"
#include "formats/perf/encode.h"
#include "formats/perf/task_record.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct feed;

#define OUTSIDE_WAIT_ID UINT64_MAX /* names the event of waits in samples that the kernel did not make */

struct task_id {
    pid_t pid;
    pid_t tid;
};

struct user_sample {
    struct task_id task;
    uint64_t time_ns;
    uint32_t cpu;
    uint64_t period;
    uint64_t ip;
    bool is_32_bit;
    const uint64_t *registers; /* one for each bit of the host's unwind_register_mask(), in perf's order */
    const void *stack;
    size_t stack_size;
    bool stack_is_whole;
};

/* An exec empties the address space; a fork that makes a process copies the parent's. */
void feed_comm(struct feed *feed, uint64_t time_ns, struct task_id task, const char *name, bool is_exec);
void feed_fork(struct feed *feed, uint64_t time_ns, struct task_id parent, struct task_id child);
void feed_exit(struct feed *feed, uint64_t time_ns, struct task_id task);

/* Replaces whatever the process had mapped at those addresses. */
void feed_mapping(struct feed *feed, uint64_t time_ns, pid_t pid, const struct code_mapping *mapping);

void feed_user_sample(struct feed *feed, const struct user_sample *sample);

/* For a recording with waits. The period is the time that the thread has waited already. */
void feed_wait_start(struct feed *feed, const struct user_sample *sample);
void feed_wait_end(struct feed *feed, uint64_t time_ns, struct task_id task);

/* Tasks, mappings and the starts of waits still pass, since later samples need them. */
void feed_skip_samples_before(struct feed *feed, uint64_t time_ns);

/* From here on, tasks and mappings come in the kernel's records alone, and those fed above are ignored. */
void feed_leave_tasks_to_kernel(struct feed *feed);

/* Hands over what was fed; call it at least every 50 ms. False once the recording cannot be written any more. */
bool feed_end_round(struct feed *feed);

/* For samplers that get whole records from the kernel. */
void feed_kernel_record(struct feed *feed, const uint8_t *record);
void feed_task_record(struct feed *feed, const struct task_record *task);
void feed_lost(struct feed *feed, uint64_t time_ns, uint32_t cpu, uint64_t count); /* or ANY_CPU */
byte_buffer *feed_records(struct feed *feed); /* for those that are built in place */

/* Where to append records that go into the file as they are: a trace, and what describes it. */
byte_buffer *feed_tool_records(struct feed *feed);
bool feed_is_behind(const struct feed *feed); /* so far that it drops samples */
bool feed_wants_data_mappings(const struct feed *feed);

struct feed_round {
    byte_buffer records, tool_records;
};

/* The other end. `events` is borrowed, and describes the records. */
struct feed *feed_new(const struct perf_events *events);
void feed_close(struct feed *feed); /* by the feeding thread, after the last record */
void feed_free(struct feed *feed);

/* Waits for a round, whose memory the caller then owns. False after the last one. */
bool feed_take_round(struct feed *feed, struct feed_round *round);
void feed_refuse_more(struct feed *feed);

/* The record that feed_mapping() feeds. It borrows the path. */
struct task_record mapping_record(uint64_t time_ns, pid_t pid, const struct code_mapping *mapping);

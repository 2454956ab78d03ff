/* The records that say what the tasks are and what they have mapped: decoding, encoding and replaying them. */
#pragma once

#include "base/buffer.h"
#include "formats/perf/events.h"
#include "model/machine.h"

enum task_change {
    TASK_RENAME,
    TASK_EXEC,
    TASK_FORK,
    TASK_EXIT,
    TASK_MAP,
    TASK_MAP_KERNEL,
};

/* Strings point into the record. */
struct task_record {
    enum task_change change;
    uint64_t time_ns;
    pid_t pid, tid;
    pid_t parent_pid, parent_tid;
    bool was_running; /* a fork that was made up for a task that already had its own mappings */
    bool is_data;     /* a mapping that holds no code */
    const char *name;
    struct file_mapping mapping;
    uint32_t device_major, device_minor;
    uint32_t cpu;
};

enum task_record_status {
    TASK_RECORD_READ,
    TASK_RECORD_MAPS_DATA,  /* a TASK_MAP that only memory samples have a use for */
    TASK_RECORD_IRRELEVANT, /* another type, or a mapping of a guest */
    TASK_RECORD_DAMAGED,
};

enum task_record_status task_record_decode(const struct perf_event *event, const uint8_t *record,
                                           struct task_record *task);

void task_record_encode(const struct task_record *task, uint64_t sample_type, byte_buffer *out);

/* Returns the module of a TASK_MAP, and otherwise NULL. */
struct module *task_record_apply(const struct task_record *task, struct machine *machine);

/* The perf.data file of one capture, from its first facts to the reading back that gives its report. */
#pragma once

#include "capture/child.h"
#include "capture/permissions.h"
#include "capture/record.h"
#include "capture/recorder.h"

struct capture_file {
    const struct record_plan *plan;
    struct perf_events events; /* of what will be fed */
    struct recording_facts facts;
    struct recorder *recorder; /* NULL until the file is created */
    GStringChunk *strings;
    GError *write_error;
};

void capture_file_init(struct capture_file *file, const struct record_plan *plan); /* borrows the plan */
void capture_file_clear(struct capture_file *file);

const char *capture_file_keep(struct capture_file *file, char *text); /* takes it, for the facts */
void capture_file_add_refusal(struct capture_file *file, const char *id, const char *message, struct refusal refusal);

/* Once the events are known. The facts may be added to between these two. */
void capture_file_describe_start(struct capture_file *file);
bool capture_file_create(struct capture_file *file, GError **error);

/* For a capture that never started: the earlier files are put back. */
void capture_file_withdraw(struct capture_file *file);

/* Writes the rest of what was fed, and the facts with the exit status of `child`, which may be NULL. */
void capture_file_close(struct capture_file *file, const struct child *child);

/* Reads it into `run` and adds the names. Fails if it could not be written to its end, but reads what is there.
 * Without `reading`, nothing is read. */
bool capture_file_read_back(struct capture_file *file, const struct read_options *reading, struct run *run,
                            struct record_outcome *outcome, GError **error);

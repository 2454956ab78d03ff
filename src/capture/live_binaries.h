/* The binaries of the processes being recorded. Each is opened as soon as it is mapped, while it can still be reached,
 * and copied to the store once it is sampled. */
#pragma once

#include "formats/perf/task_record.h"
#include "model/profile.h"

struct live_binaries;

struct live_binaries *live_binaries_new(struct machine *machine);
void live_binaries_free(struct live_binaries *binaries); /* waits for the copies */

/* Opens the file of a TASK_MAP record and completes the record's identity from it. */
void live_binaries_identify(struct live_binaries *binaries, struct task_record *task);

/* For a module's first sample. */
void live_binaries_keep(struct live_binaries *binaries, struct module *module);

/* A trace is decoded only after the recording. Until then any module may have been sampled, and is held; then those
 * that `profile` has are kept. */
void live_binaries_hold(struct module *module);
void live_binaries_keep_held(struct live_binaries *binaries, const struct profile *profile);

/* The contents of those that were sampled and are still as they were, by module key. */
GHashTable *live_binaries_images(struct live_binaries *binaries);

/* Waits for the copies. Fails if the store could not take one. */
bool live_binaries_finish(struct live_binaries *binaries, GError **error);

/* The thread behind the feed: puts records in order, turns stack copies into call chains, and writes the file. */
#pragma once

#include "capture/feed.h"
#include "capture/live_binaries.h"
#include "formats/perf/writer.h"

struct recorder;

/* Creates the file and starts the thread. Borrows `events`, which describe what will be fed, and `facts`.
 * An event that starts waits comes last. */
struct recorder *recorder_start(const char *path, const struct perf_events *events, const struct recording_facts *facts,
                                GError **error);

void recorder_follow_detours(struct recorder *recorder, struct detours detours); /* before anything is fed */
void recorder_leave_out_before(struct recorder *recorder, uint64_t time_ns);     /* likewise */
struct feed *recorder_feed(const struct recorder *recorder);

/* Waits until all that was fed is with the writer. Fails if the file could not be written. */
bool recorder_stop(struct recorder *recorder, GError **error);

/* Once it has stopped. */
struct perf_writer *recorder_writer(const struct recorder *recorder);
const launched_ranks *recorder_ranks(const struct recorder *recorder);
struct live_binaries *recorder_binaries(const struct recorder *recorder);
void recorder_free(struct recorder *recorder); /* accepts NULL */

#if defined(__x86_64__)
#define HOST_ARCH UNWIND_X86_64
#elif defined(__aarch64__)
#define HOST_ARCH UNWIND_AARCH64
#else
#define HOST_ARCH UNWIND_OTHER
#endif

/* hotlens's view of one process's journal and slots. The process goes on running, and could have scribbled on them, so
 * all that is read is checked. */
#pragma once

#include "base/vec.h"
#include "count/binaries.h"

typedef VEC(uint64_t) counter_list; /* by a counter's id / 8 */

struct shared_memory {
    const struct count_settings *settings;
    int fd;
    struct journal_header *journal;
};

bool shared_memory_open(struct shared_memory *memory, const struct count_settings *settings, GError **error);
void shared_memory_close(struct shared_memory *memory); /* accepts a zeroed one */

/* While the runtime waits for the answer. Returns the record's id, or 0 if there is no room. */
uint32_t shared_memory_add_object(struct shared_memory *memory, uint64_t base, uint32_t index,
                                  const struct counted_binary *binary);

/* The record after `previous`, or the first after NULL. NULL at the end, where `*is_damaged` may become true. */
const struct record_head *shared_memory_next_record(const struct shared_memory *memory,
                                                    const struct record_head *previous, bool *is_damaged);
const struct object_record *shared_memory_object(const struct shared_memory *memory, uint32_t id); /* or NULL */

unsigned shared_memory_slot_count(const struct shared_memory *memory);

struct thread_snapshot {
    struct thread_totals totals;
    uint8_t *frames; /* from the bottom one; free it with g_free() */
    size_t frame_count;
};

struct thread_snapshot shared_memory_thread(const struct shared_memory *memory, unsigned slot);
const struct call_frame *snapshot_frame(const struct thread_snapshot *thread, const struct count_settings *settings,
                                        size_t index);
uint64_t snapshot_total(const struct thread_snapshot *thread, enum count_event event);

/* Adds a slot's counters to `sums`, with the cost so far of the calls that are still open. */
void shared_memory_add_counters(const struct shared_memory *memory, unsigned slot, counter_list *sums);

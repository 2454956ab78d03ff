/* The memory that all traced processes share with their collector. It is a memfd, so it has no name to leave behind,
 * and it outlives any of them. The collector trusts nothing in it, since a program may write anywhere. */
#pragma once

#include "formats/zones/format.h"

#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* A file to trace to, or where the memory is to be had: "@PID:FD:INODE". */
#define TRACE_VARIABLE "HOTLENS_TRACE"
#define TRACE_ADDRESS_FORMAT "@%d:%d:%llu"
#define TRACE_MEMORY_NAME "hotlens-trace"

enum {
    TRACE_LAYOUT = 1, /* changes with anything in this file */
    CHUNK_BYTES = 1 << 16,
    CHUNK_HEADER_BYTES = 1 << 8,
    CHUNK_WORDS = (CHUNK_BYTES - CHUNK_HEADER_BYTES) / 8,
    MAX_CHUNKS = 1 << 16,
    MAX_THREADS = 1 << 14, /* alive at once */
    NAME_SLOTS = 1 << 18,
    MAX_NAMES = 200000,
    NAME_ARENA_BYTES = 1 << 24,
    NAME_TEXT_LIMIT = 4096,
    TOO_MANY_NAMES = 1, /* the slot that stands for those past the limits; slot 0 stands for no name */
    TASK_NAME_BYTES = 16,
};

/* A word is 0 until it is written. Its low bits are a code: a name's slot above a kind. The rest is the time. */
enum word_kind {
    WORD_BEGIN,
    WORD_END,
    WORD_PAYLOAD, /* no code or time, just 62 bits. One that follows no WORD_OTHER is padding */
    WORD_OTHER,   /* written after the three payloads that follow it */
    WORD_KIND_BITS = 2,
    WORD_KIND_MASK = 3,
    WORD_CODE_BITS = 20,
    WORD_CODE_MASK = (1 << WORD_CODE_BITS) - 1,
    OTHER_WORDS = 4,
};

enum {
    OTHER_THREAD_NAME = 0xff /* beside enum zone_other */
};

struct other_event {
    uint8_t kind;
    uint32_t queue; /* a code */
    uint64_t first, second;
};

static inline void other_event_pack(struct other_event event, uint64_t payloads[3])
{
    uint64_t spare = event.first >> 62 << 2 | event.second >> 62;
    payloads[0] = (spare << 40 | (uint64_t)event.queue << 8 | event.kind) << WORD_KIND_BITS | WORD_PAYLOAD;
    payloads[1] = event.first << WORD_KIND_BITS | WORD_PAYLOAD;
    payloads[2] = event.second << WORD_KIND_BITS | WORD_PAYLOAD;
}

static inline struct other_event other_event_unpack(const uint64_t payloads[3])
{
    uint64_t head = payloads[0] >> WORD_KIND_BITS;
    return (struct other_event){(uint8_t)head, (uint32_t)(head >> 8) & WORD_CODE_MASK,
                                payloads[1] >> WORD_KIND_BITS | head >> 42 << 62,
                                payloads[2] >> WORD_KIND_BITS | head >> 40 << 62};
}

/* A thread's count of dropped events has a serial number above it, which a signal handler changes if it gets room. */
#define DROPPED_MASK ((UINT64_C(1) << 48) - 1)

/* A thread fills one chunk at a time, and chains them. Numbers count from 1. Free chunks are all zero. */
struct chunk {
    _Atomic uint32_t next;
    _Alignas(CHUNK_HEADER_BYTES) _Atomic uint64_t words[CHUNK_WORDS];
};

enum slot_state {
    SLOT_FREE,
    SLOT_CLAIMED,
    SLOT_LIVE,
};

struct shared_thread {
    _Alignas(64) _Atomic uint32_t state;
    _Atomic uint32_t serial; /* of those who have had this slot */
    /* Robust, and held for good: the kernel marks it when the thread exits, execs or is killed. */
    pthread_mutex_t life;
    uint32_t pid, tid, flags;
    uint64_t pid_namespace;
    uint64_t claimed_ns;
    char name[TASK_NAME_BYTES], process[TASK_NAME_BYTES];
    _Atomic uint32_t first_chunk;
    _Atomic uint64_t dropped; /* since its last ZONE_OTHER_GAP */
};

/* A struct zone_name in the arena. For a function, `line` is its module's slot. */
struct shared_name {
    uint64_t hash;
    uint64_t value;
    uint32_t kind, line;
    char texts[]; /* the text and the file */
};

/* The same in every layout. */
struct trace_greeting {
    uint32_t layout;
    uint32_t size; /* of struct trace_memory, which differs for a 32-bit program */
    uint32_t chunk_count;
    _Atomic uint32_t joined, refused; /* programs that found the memory, and could or could not use it */
};

struct trace_memory {
    struct trace_greeting greeting;
    bool uses_counter;           /* or else times are nanoseconds of CLOCK_MONOTONIC_RAW */
    int32_t waiting_pid;         /* without the launcher: the process that has the file made whole before it exits */
    pthread_mutex_t unused_life; /* what each slot's starts as */
    _Atomic uint32_t flushes_asked, flushes_done;
    _Atomic int32_t write_error;     /* the errno of the latest flush, for that process to tell */
    _Atomic uint32_t collector_life; /* a robust futex: the kernel marks it if the collector is killed */
    _Atomic uint32_t threads_used;   /* no slot from here on has ever been */
    _Atomic uint32_t name_count, arena_used;
    _Atomic uint64_t dropped; /* by threads without a slot */
    _Alignas(64) _Atomic uint64_t taken_chunks[MAX_CHUNKS / 64];
    struct shared_thread threads[MAX_THREADS];
    _Atomic uint32_t names[NAME_SLOTS]; /* a hash table of offsets in the arena, none of which is 0 */
    _Alignas(8) uint8_t arena[NAME_ARENA_BYTES];
    _Alignas(CHUNK_BYTES) struct chunk chunks[];
};

static inline bool trace_is_over(const struct trace_memory *memory)
{
    return memory->collector_life & FUTEX_OWNER_DIED;
}

static inline size_t trace_memory_size(uint32_t chunk_count)
{
    return sizeof(struct trace_memory) + (size_t)chunk_count * CHUNK_BYTES;
}

/* Makes and maps it. NULL on failure, with errno; `*fd` is then -1 or still to be closed. */
struct trace_memory *trace_memory_create(uint32_t chunk_count, int *fd);

/* Maps it at a multiple of CHUNK_BYTES, right after `private_bytes` (another multiple) that fork() leaves zero in the
 * child. NULL on failure. */
struct trace_memory *trace_memory_map(int fd, uint32_t chunk_count, size_t private_bytes);

void init_robust_mutex(pthread_mutex_t *mutex); /* that processes share */
uint64_t own_pid_namespace(void);
bool read_task_name(const char *path, char name[TASK_NAME_BYTES]);

/* What hotlens shares with the runtime inside a counted process: settings, messages, and the memory that holds the
 * counts. Nothing here depends on the architecture. docs/count-engine.md gives the whole picture. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* In Callgrind's order. An access is followed by its two kinds of miss at steps of MISS_EVENT_STEP. */
enum count_event {
    EVENT_IR,
    EVENT_DR,
    EVENT_DW,
    EVENT_I1MR,
    EVENT_D1MR,
    EVENT_D1MW,
    EVENT_ILMR,
    EVENT_DLMR,
    EVENT_DLMW,
    EVENT_BC,
    EVENT_BCM,
    EVENT_BI,
    EVENT_BIM,
    COUNT_EVENTS,
    MISS_EVENT_STEP = EVENT_I1MR - EVENT_IR,
};

enum cache_level {
    CACHE_I1,
    CACHE_D1,
    CACHE_LL,
    CACHE_LEVELS
};

enum {
    MAX_WAY_BITS = 10
};

struct cache_geometry {
    uint32_t bytes;
    uint32_t ways;
    uint32_t line_bytes;
};

struct count_settings {
    bool simulates_caches;
    bool simulates_branches;
    bool collects_at_start;
    bool instruments_at_start;
    bool separates_threads;
    bool follows_exec;
    unsigned cpu_level; /* 0 for the host's own */
    struct cache_geometry caches[CACHE_LEVELS];
};

static inline bool settings_simulate(const struct count_settings *settings)
{
    return settings->simulates_caches || settings->simulates_branches;
}

/* How many costs an arc or a frame has. */
static inline unsigned settings_costs(const struct count_settings *settings)
{
    return settings_simulate(settings) ? COUNT_EVENTS : 1;
}

/* The runtime is executed with the program's own arguments and environment. All else is written into its file. */
enum {
    LAUNCH_FILE_OFFSET = 0x200,
    LAUNCH_BYTES = 0x1200,
    LAUNCH_PATH_BYTES = 4096
};

struct launch {
    struct count_settings settings;
    int socket_fd;
    int program_fd; /* -1 in the first process, which has yet to open `path` */
    int decoder_fd;
    char path[LAUNCH_PATH_BYTES]; /* as execve() was given it */
};

/* Messages. Each process has a socket, and hotlens answers those up to MESSAGE_LAST_ANSWERED. */

enum message_kind {
    MESSAGE_MAP,        /* with a file, or none for the vDSO; the answer is the id of a new object record, or 0 */
    MESSAGE_EXEC,       /* the answer carries the decoder's library */
    MESSAGE_DUMP,       /* `text` is the reason */
    MESSAGE_ZERO,       /* forget the counts so far */
    MESSAGE_INSTRUMENT, /* `value` is on or off */
    MESSAGE_THREAD_END, /* `value` is its slot */
    MESSAGE_LAST_ANSWERED = MESSAGE_THREAD_END,
    MESSAGE_HELLO,        /* with a new process's socket, on which the answer carries its shared memory */
    MESSAGE_WARNING,      /* `text` */
    MESSAGE_REFUSAL,      /* `text` says why the process cannot go on */
    MESSAGE_CANNOT_START, /* `value` is errno */
    MESSAGE_UNCOUNTED,    /* `text` says what is about to be executed natively */
    MESSAGE_EXEC_FAILED,  /* takes that back */
};

struct message {
    enum message_kind kind;
    uint64_t value; /* MESSAGE_MAP: the address of the file's first byte */
    char text[512];
};

/* The shared memory is a sparse file: the journal, then a slot of the same size for each thread. A slot has the
 * thread's state, then counters, then the frames of its calls. */
#define SHARED_PART_BYTES (UINT64_C(1) << 30)
#define SLOT_FRAMES_OFFSET (UINT64_C(256) << 20)

enum {
    MAX_SLOTS = 8192,
    SLOT_COUNTERS_OFFSET = 16 * 4096,
    TOTAL_STRIPES = 4,
};

struct journal_header {
    uint32_t size;         /* records follow this header up to here; a record's id is its offset */
    uint32_t counters_end; /* a counter's id is its offset in a slot */
    uint32_t slot_count;
    uint32_t instrumentation; /* goes up at each switch, and is odd while it is off */
    char command[4096];
};

enum record_kind {
    RECORD_OBJECT,
    RECORD_BLOCK,
    RECORD_ARC
};

struct record_head {
    uint32_t kind : 2;
    uint32_t size : 30; /* a multiple of 8 */
    uint32_t object;    /* that holds the code, or 0 for generated code */
};

enum function_flags {
    FUNCTION_ENTRY = 1,    /* a function starts here; otherwise it is code of unknown structure */
    FUNCTION_STUBS = 2,    /* a PLT */
    FUNCTION_TOGGLE = 4,   /* --toggle-collect names it */
    FUNCTION_RESOLVER = 8, /* the loader's lazy binding, which the runtime finds out by itself */
};

struct function_start {
    uint32_t file_offset;
    uint32_t flags;
};

struct object_record {
    struct record_head head;
    uint64_t base; /* the address of the file's first byte */
    uint32_t binary;
    uint32_t function_count;
    struct function_start functions[]; /* sorted; each lasts until the next */
};

enum probe_kind {
    PROBE_FETCH = EVENT_IR,
    PROBE_READ = EVENT_DR,
    PROBE_WRITE = EVENT_DW,
    PROBE_CONDITIONAL = EVENT_BC,
    PROBE_INDIRECT = EVENT_BI,
};

/* One thing that the simulators look at. It runs whenever its block does, unless that is one repeated
 * instruction. Its counters are its other runs, and then its misses. */
struct probe {
    uint8_t kind;
    uint8_t instruction;
    uint8_t size;
    uint8_t detail; /* this and the rest are for the runtime */
    int32_t displacement;
} __attribute__((packed));

enum {
    PROBE_COUNTERS = 3
};

/* Instructions that run together. The counter says how often; those of the probes follow it. */
struct block_record {
    struct record_head head;
    uint64_t address;
    uint32_t counter;
    uint8_t instruction_count;
    uint8_t probe_count;
    bool is_repeat;
    uint8_t lengths[]; /* then the probes */
};

static inline const struct probe *block_probes(const struct block_record *block)
{
    return (const struct probe *)(block->lengths + block->instruction_count);
}

/* The counter says how often the site called the target; the inclusive costs follow it. */
struct arc_record {
    struct record_head head;
    uint64_t site;
    uint64_t target;
    uint32_t target_object;
    uint32_t counter;
};

/* The start of a slot. */
struct thread_totals {
    uint64_t stripes[TOTAL_STRIPES]; /* their sum is the running count of instructions */
    uint64_t simulated[COUNT_EVENTS];
    uint64_t top;    /* the address of the innermost frame */
    uint64_t bottom; /* and of the first, which stands for no call */
    uint32_t tid;    /* 0 once the thread has ended */
    uint32_t number; /* in order of creation, from 1 */
    bool is_collecting;
};

/* A call that has not returned. Its cost reaches its arc when it does, unless an outer frame has the same callee. */
struct call_frame {
    uint64_t stack_pointer; /* where its return address is */
    uint64_t return_address;
    uint64_t host_return_address;
    uint32_t arc;    /* its counter; 0 where a signal handler begins, and the frames below are on hold meanwhile */
    uint32_t callee; /* a counter of the callee's open frames */
    uint32_t link;
    uint16_t tail_calls; /* how many frames below share its return address */
    bool was_held;       /* since it was opened; and then so were all below */
    uint64_t entry_totals[];
};

static inline unsigned frame_bytes(const struct count_settings *settings)
{
    return sizeof(struct call_frame) + settings_costs(settings) * sizeof(uint64_t);
}

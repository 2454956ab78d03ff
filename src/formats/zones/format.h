/* The zone file, as docs/tracing.md specifies it. Numbers here never change their meaning. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ZONE_FILE_MAGIC "HLZONES\n"

enum {
    ZONE_FILE_VERSION = 1,
    ZONE_PART_LIMIT = 1 << 20, /* the bytes of one part of a block, unpacked */
};

struct zone_file_header {
    char magic[8];
    uint32_t version;
    uint32_t size; /* where the first block starts */
};

/* A block is a row of parts. */
struct zone_block_header {
    uint32_t type;
    uint32_t size; /* of what follows */
};

struct zone_part_header {
    uint32_t size;
    uint32_t stored_size; /* if smaller, the bytes are a zstd frame */
};

enum zone_block_type {
    ZONE_BLOCK_RECORDS = 1, /* one part */
    ZONE_BLOCK_EVENTS = 2,  /* a part for each column */
};

/* A record is a type, a size and fields. A later one replaces an earlier one about the same thing. */
enum zone_record_type {
    ZONE_RECORD_START = 1,  /* the raw, real, monotonic and boot clocks */
    ZONE_RECORD_FACT = 2,   /* key, text */
    ZONE_RECORD_NAME = 3,   /* number, then struct zone_name */
    ZONE_RECORD_THREAD = 4, /* number, then struct zone_thread_facts */
    ZONE_RECORD_END = 5,    /* struct zone_ending */
    ZONE_RECORD_MARK = 6,   /* an id of hl_mark(), text */
    ZONE_RECORD_NOTE = 7,   /* id, message, cause, cure */
    /* The stacks of `trace --function`. Threads and frames are numbered as they come, from 0 and ZONE_FIRST_FRAME. */
    ZONE_RECORD_CALLING_THREAD = 8, /* struct zone_thread_facts */
    ZONE_RECORD_CALL_FRAME = 9,     /* struct zone_call_frame */
    ZONE_RECORD_CALLS = 10,         /* struct zone_calls */
};

enum {
    ZONE_FIRST_FRAME = 32 /* a lower number is the root of a stack, and is its enum stack_end */
};

struct zone_call_frame {
    uint32_t caller;
    uint32_t module; /* a name */
    uint64_t file_offset;
    bool is_call; /* the offset is that of a call's last byte */
};

struct zone_calls {
    uint32_t thread, frame;
    uint64_t count;
    uint64_t own_ns; /* less the time of the traced calls inside */
};

enum zone_name_kind {
    ZONE_NAME_TEXT,
    ZONE_NAME_MARK,     /* `value` is an id of hl_mark() */
    ZONE_NAME_MODULE,   /* `text` is a path and `file` a build id in hex */
    ZONE_NAME_FUNCTION, /* `value` is an ELF address in the module whose name is number `line` */
    ZONE_NAME_GAUGE,    /* `file` is its unit */
};

struct zone_name {
    enum zone_name_kind kind;
    uint64_t value;
    uint32_t line;
    const char *text;
    const char *file; /* may be NULL */
};

enum {
    ZONE_THREAD_WAS_FORKED = 1, /* so it may end zones that its parent began */
};

struct zone_thread_facts {
    uint32_t pid;
    uint32_t tid; /* 0 for what belongs to no thread, such as polled gauges: `name` is then their source */
    uint32_t flags;
    const char *name;
    const char *process;
};

struct zone_ending {
    uint64_t time_ns;
    uint64_t dropped;     /* by threads that could not be told apart; the others have gaps */
    uint64_t overwritten; /* events that a flight recorder did not keep */
    uint64_t exit_status_plus_one;
};

/* Each event has an operation and a step in time, both varints. A step is split over two columns, which pack better. */
enum zone_column {
    ZONE_COLUMN_OPERATIONS,
    ZONE_COLUMN_STEP_FIRST, /* its first byte */
    ZONE_COLUMN_STEP_REST,
    ZONE_COLUMN_ARGUMENTS,
    ZONE_COLUMNS
};

/* An operation is a number above these two bits. */
enum zone_operation {
    ZONE_OP_BEGIN,  /* of a name */
    ZONE_OP_END,    /* of a name */
    ZONE_OP_OTHER,  /* of a name. Arguments: an enum zone_other, and three numbers */
    ZONE_OP_THREAD, /* the next events are this thread's. Argument: the time that their steps start from */
    ZONE_OP_BITS = 2,
};

enum zone_other {
    ZONE_OTHER_FRAME,       /* the thread's CPU time so far, or 0 */
    ZONE_OTHER_COUNT,       /* the amount, zigzag */
    ZONE_OTHER_GAUGE,       /* the double's bytes, reversed */
    ZONE_OTHER_ASYNC_BEGIN, /* key */
    ZONE_OTHER_ASYNC_END,   /* key */
    ZONE_OTHER_GPU_SPAN,    /* how long before this event it started, zigzag; duration; the queue's name */
    ZONE_OTHER_GAP,         /* how many events were dropped here */
};

static inline uint64_t zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

static inline int64_t unzigzag(uint64_t value)
{
    return (int64_t)(value >> 1 ^ -(value & 1));
}

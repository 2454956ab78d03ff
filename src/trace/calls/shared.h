/* The memory that hotlens shares with the probes of `trace --function`, in all processes. They ask here what to patch
 * and how to unwind, and keep the stacks of their calls here. docs/functions.md gives the whole picture. */
#pragma once

#include "base/stack_end.h"
#include "trace/shared.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define CALLS_VARIABLE "HOTLENS_CALLS" /* in TRACE_ADDRESS_FORMAT */

enum {
    MAX_QUESTIONS = 64,
    MAX_SITES = 1 << 20,
    MAX_CALL_NODES = 1 << 23,
    MAX_CALLING_THREADS = 1 << 20,
    MAX_DETOURS = 1 << 20,
    DETOUR_PROBES = 64,
    BUCKET_BITS = 16,
    PLAN_ARENA_BYTES = 1 << 28,
};

/* ---- What to patch. Addresses are ELF addresses, and offsets are in the plan. ---- */

enum fixup_kind {
    FIXUP_X86_RELATIVE, /* 32 bits, from their own end */
    FIXUP_ARM_BRANCH,   /* the low 26 bits of an instruction */
    FIXUP_ABSOLUTE,     /* 64 bits */
    FIXUP_SELF,         /* 64 bits: the trampoline's own start */
    FIXUP_ENTRY,        /* 64 bits: the routine that all trampolines go to */
};

enum {
    MAX_FIXUPS = 12,
    TRAMPOLINE_BYTES = 128,
    TRAMPOLINE_PROBE_BYTES = 24, /* its start, where the process puts a struct probe */
    MAX_PATCH_BYTES = 5,
};

struct fixup {
    uint64_t target;
    uint8_t offset;
    uint8_t kind;
};

/* The last of the new bytes of a patch that `leads_out` are a jump's displacement to the trampoline. */
struct patch {
    uint64_t address;
    uint8_t size; /* 0 if there is none */
    bool leads_out;
    uint8_t old_bytes[MAX_PATCH_BYTES], new_bytes[MAX_PATCH_BYTES];
};

struct probe_plan {
    uint64_t function;
    uint32_t name;      /* 0 for the function that the loader calls when it has changed its list */
    uint8_t resumption; /* where the displaced instructions are in `code` */
    uint8_t fixup_count;
    struct patch entry;
    struct patch pad; /* padding nearby, for an entry that has room only for a short jump */
    struct fixup fixups[MAX_FIXUPS];
    uint8_t code[TRAMPOLINE_BYTES];
};

struct binary_plan {
    uint32_t binary; /* from 1 */
    uint32_t probe_count;
    bool has_writable_code; /* which must stay so */
    struct probe_plan probes[];
};

/* ---- How to unwind. ---- */

enum step_base {
    BASE_SP,
    BASE_FP,
    BASE_LINK,
    BASE_CFA,
    BASE_COUNT,
    BASE_MASK = 3,
    BASE_IS_LOADED = 4, /* the value is in memory at that sum */
};

enum step_part {
    STEP_CFA,
    STEP_RETURN,
    STEP_FP,
    STEP_PARTS
};

enum step_kind { /* after those of enum stack_end, which end the walk */
    STEP_BY_RULE = STACK_END_COUNT,
    STEP_OUT_OF_HANDLER,
};

struct step {
    int32_t offsets[STEP_PARTS];
    uint8_t bases[STEP_PARTS];
    uint8_t kind;
};

#define ADDRESS_IS_EXACT (UINT64_C(1) << 63) /* of an instruction that has not run, and not one to return to */

/* An address in a binary. Only hotlens writes them. */
struct site {
    uint64_t address;
    uint32_t binary;
    uint32_t next;
    struct step step;
    bool follows_call, lacks_rule;
};

static inline uint32_t bucket_of(uint64_t key, uint32_t owner)
{
    return (uint32_t)((key + owner * UINT64_C(0xd6e8feb86659fd93)) * UINT64_C(0x9e3779b97f4a7c15) >>
                      (64 - BUCKET_BITS));
}

/* Near the parent's own number, so that a small tree touches few pages and a large one has short chains. */
static inline uint32_t node_bucket_of(uint64_t key, uint32_t parent)
{
    return (parent + bucket_of(key, parent) % (1 << 14)) % MAX_CALL_NODES;
}

/* ---- Questions. ---- */

enum question_state {
    QUESTION_FREE,
    QUESTION_TAKEN,
    QUESTION_ASKED,
    QUESTION_ANSWERED,
};

struct question {
    _Atomic uint32_t state;
    uint32_t binary;  /* to ask for a site; 0 to ask for the plan of `path` */
    uint64_t address; /* of the site; or in the loader, of the function that it calls for debuggers */
    uint64_t inode;
    uint32_t answer; /* a site or the offset of a plan; 0 for none */
    char path[PATH_MAX];
};

static inline void futex_wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

static inline void futex_wait(_Atomic uint32_t *word, uint32_t value, long timeout_ns)
{
    syscall(SYS_futex, word, FUTEX_WAIT, value, timeout_ns ? &(struct timespec){0, timeout_ns} : NULL);
}

/* ---- The stacks. ---- */

#define KEY_IS_LINK (UINT64_C(1) << 62)

/* Each thread has a tree, which only it writes, of paths from a function outwards. A path ends where the stack does, or
 * in a link to the last node of the enclosing call. So a call is unwound only that far, and has the rule for each
 * frame at hand. */
struct call_node {
    uint64_t key; /* an address, or a link */
    uint32_t recent_child;
    uint32_t stub; /* plus one, once a call has had this return address */
    struct step step;
    uint64_t calls, own_ticks; /* less those of the traced calls inside */
    uint32_t parent;           /* 0 in a root */
    uint32_t next;
    uint32_t site; /* 0 in generated code; in a root, its thread */
};

struct calling_thread {
    uint32_t pid, tid;
    char name[TASK_NAME_BYTES], process[TASK_NAME_BYTES];
};

/* A stub that a function returns to, and where that leads; 0 if processes differ. */
struct detour {
    _Atomic uint64_t stub, destination;
};

enum mishap {
    MISHAP_LEFT,      /* a call was found to be over, with no telling since when */
    MISHAP_GENERATED, /* a call came from generated code */
    MISHAP_FULL,      /* a stack was cut for want of nodes */
    MISHAP_UNPATCHED, /* a function could not be written to */
    MISHAP_COUNT
};

struct calls_memory {
    pthread_mutex_t life; /* robust, and held while questions are answered */
    _Atomic uint32_t bell;
    _Atomic bool is_over;
    bool wants_detours;
    _Atomic uint32_t node_count, thread_count;
    _Atomic uint64_t mishaps[MISHAP_COUNT];
    struct question questions[MAX_QUESTIONS];
    _Atomic uint32_t site_buckets[1 << BUCKET_BITS], node_buckets[MAX_CALL_NODES];
    struct site sites[MAX_SITES];
    struct calling_thread threads[MAX_CALLING_THREADS];
    struct detour detours[MAX_DETOURS];
    _Alignas(64) struct call_node nodes[MAX_CALL_NODES];
    uint8_t plans[PLAN_ARENA_BYTES];
};

static inline struct detour *detour_at(struct calls_memory *memory, uint64_t stub, unsigned probe)
{
    return &memory->detours[(stub / 16 + (stub >> 24) * 40503 + probe) % MAX_DETOURS];
}

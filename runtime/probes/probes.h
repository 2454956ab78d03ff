/* libhotlens-probes.so, which `trace --function` preloads. It is compiled to leave vector registers alone, because a
 * caller may count on any register that it knows its callee not to change. */
#pragma once

#include "../zones/runtime.h"
#include "layout.h"
#include "trace/calls/shared.h"

#include <unwind.h>

extern struct calls_memory *calls_memory;

/* At the start of a trampoline. */
struct probe {
    uint64_t resumption;
    uint64_t key; /* the function's address, as a node has it */
    hl_id name;   /* 0 in the loader */
};

_Static_assert(sizeof(struct probe) == TRAMPOLINE_PROBE_BYTES, "shared.h");

/* ---- The assembly of each architecture ---- */

/* A traced function is called from the stub for its call site, and returns there. The stub goes on to the real return
 * address, as its unwind information does. A stub never changes, so any context may return to it at any time. */
extern const char stubs[], probe_entry[];
extern _Atomic uint64_t stub_destinations[STUB_COUNT];

void call_saving_vectors(void (*action)(void *context), void *context, size_t xsave_bytes);

/* ---- calls.c ---- */

/* `cfa` is the caller's stack pointer. Returns the stub that is to make the call, or NULL. */
const char *call_enter(const struct probe *probe, uint64_t cfa, uint64_t return_address, uint64_t frame_pointer);
void call_leave(uint64_t cfa);
_Unwind_Reason_Code call_unwind(int version, _Unwind_Action actions); /* the stubs' personality */

/* run_aside() for work that takes microseconds. Inside a call it is a zone of its own, and no part of that call's own
 * time.
 */
void calls_excuse(void (*action)(void *context), void *context);

void calls_start(void);
void calls_end_below(uint64_t stack_pointer); /* the thread is about to jump there */

/* ---- aside.c ---- */

enum activity {
    IN_PROGRAM,
    IN_PROBE, /* a call now comes from a signal handler, and is dropped */
    ASIDE,    /* a call now is our own */
};

extern THREAD_LOCAL volatile uint8_t activity;

struct errand {
    void (*action)(void *context);
    void *context;
};

void aside_start(void);

/* The only way to call libc from a probe. It keeps all registers and errno, and holds signals back. */
void run_aside(void (*action)(void *context), void *context);

/* These are called aside. */
bool is_hotlens_gone(void);
uint32_t ask(uint32_t binary, uint64_t address, const char *path, uint64_t inode); /* 0 for no answer */

/* ---- stacks.c ---- */

struct stack_walk {
    struct call_node *node;   /* the last one */
    struct call_node *caller; /* the first above the function's own, or NULL */
    uint64_t cfa;             /* of the last frame */
    bool has_met_stub;        /* that frame is a traced call's */
};

/* Changes whenever addresses come to mean something else. It is 0 in the child of a fork. */
extern _Atomic uint64_t *era;

struct call_node *stack_new_root(void); /* NULL if there is no room, like the next */
struct call_node *stack_find_child(struct call_node *node, uint64_t key);
struct stack_walk stack_walk(struct call_node *function, uint64_t cfa, uint64_t return_address, uint64_t frame_pointer);
const char *stack_assign_stub(struct call_node *caller); /* NULL if there is none left */

static inline struct call_node *stack_child(struct call_node *node, uint64_t key)
{
    struct call_node *child = &calls_memory->nodes[node->recent_child];
    return __builtin_expect(child->key == key, 1) ? child : stack_find_child(node, key);
}

static inline bool is_stub(uint64_t address)
{
    return address - (uint64_t)stubs < (uint64_t)STUB_COUNT * STUB_BYTES;
}

static inline uint64_t without_signature(uint64_t return_address)
{
#ifdef __aarch64__
    return return_address & ((UINT64_C(1) << 48) - 1);
#else
    return return_address;
#endif
}

/* ---- modules.c ---- */

void modules_update(void *unused); /* aside, like the next */
void modules_restore(void);        /* takes the probes out for good */
bool module_around(uint64_t address, uint32_t *binary, uint64_t *bias);

/* ---- patches.c ---- */

struct patched_module {
    const struct binary_plan *plan;
    uint64_t bias, start, end;
    uint8_t *trampolines; /* NULL if it has none */
};

void patches_apply(struct patched_module *module);
void patches_revert(const struct patched_module *module);
void patches_free(const struct patched_module *module); /* it has been unloaded */

/* ---- jumps.c ---- */

void jumps_start(void);

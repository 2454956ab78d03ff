/* A thread of the program, as the runtime sees it. */
#pragma once

#include "system.h"

#include <signal.h>

enum general_register {
    RAX,
    RCX,
    RDX,
    RBX,
    RSP,
    RBP,
    RSI,
    RDI,
    R8,
    R9,
    R10,
    R11,
    GENERAL_REGISTERS = 16,
    NO_REGISTER = 0xff
};

enum {
    MAX_PROBES = 200,
    MAX_HELD_FRAMES = 1 << 20,
    RECENT_LINES = 1024,
    BRANCH_HISTORY_BITS = 7,
    BRANCH_ADDRESS_BITS = 7,
    INDIRECT_TARGETS = 512,
    SIGNAL_COUNT = 64,
};

/* The program's registers while the gate has stopped it, on the runtime's stack. The runtime is compiled to leave
 * vector registers alone. */
struct registers {
    uint64_t general[GENERAL_REGISTERS];
    uint64_t flags;
    uint64_t host_return_address;
    uint64_t link;
};

struct cached_line {
    uint64_t line;
    uint64_t used; /* by the access clock */
};

/* The start of a slot, at GS. */
struct thread_state {
    struct thread_totals totals;
    uint64_t guest_sp;
    uint64_t stack;  /* the top of the runtime's */
    uint64_t spill;  /* a register that translated code has borrowed */
    uint64_t target; /* where the program is going */
    uint64_t next;   /* and the host code for that */
    uint64_t exit_link;
    volatile bool has_signal; /* one is held for the next point at which the program's state is whole */
    volatile bool is_in_gate;
    volatile bool has_entered_kernel; /* since it last left the gate */
    bool is_taken;                    /* of the conditional branch being simulated */
    uint64_t fast_spills[2];
    uint64_t repeat_start; /* RCX before a `rep` instruction */
    struct thread *thread;
    uint64_t second_spill;
    uint64_t fs_base;
    volatile uint64_t *rseq_cs; /* that field of the registered `struct rseq` */
    uint64_t guard_spills[2];
    struct simulator *simulator;
    uint64_t addresses[MAX_PROBES]; /* of the current block's probes */
    /* Alone on its page. A fast path or a block's simulation reads it last, so protecting the page stops either. */
    _Alignas(PAGE_BYTES) uint64_t before_tripwire[PAGE_BYTES / 16];
    uint64_t tripwire;
    /* By their last bits: lines that are in I1 and D1. */
    _Alignas(PAGE_BYTES) struct cached_line recent_lines[CACHE_LL][RECENT_LINES];
    uint64_t access_clock;
    uint64_t branch_history;
    uint64_t last_targets[INDIRECT_TARGETS];
    uint8_t branch_states[1 << BRANCH_ADDRESS_BITS][1 << BRANCH_HISTORY_BITS]; /* twice a two-bit counter */
};

/* The part that is in use, so that the rest takes no memory. */
static inline size_t thread_state_bytes(void)
{
    return settings_simulate(&launch.settings) ? sizeof(struct thread_state) : offsetof(struct thread_state, addresses);
}

/* In the kernel's form. */
struct signal_action {
    uint64_t handler;
    uint64_t flags;
    uint64_t restorer;
    uint64_t mask;
};

/* What threads share, but a child of vfork() has its own copy of. */
struct task_group {
    struct signal_action actions[SIGNAL_COUNT + 1];
    int socket_fd;
};

struct held_signal {
    siginfo_t info;
    uint64_t guest_mask;   /* to go back to after the handler */
    uint64_t handler_mask; /* to which the action's is added; sigsuspend() and its kin make it differ */
};

/* The outermost of a callee's frames, or one that starts a signal handler. */
struct held_frame {
    struct call_frame *frame;
    uint64_t open_frames; /* what the callee's counter was */
};

struct thread {
    struct thread_state *state;
    char *counters; /* the slot, or its stand-in while nothing is collected; GS holds the same */
    unsigned slot;
    int is_in_use;
    bool is_freed_by_parent;
    bool starts_without_handlers;
    struct task_group *group;
    struct task_group own_group;
    struct held_signal held;
    char *set_tripwire;  /* in the protected page, or NULL */
    uint64_t first_mask; /* that it starts with */
    stack_t guest_altstack;
    stack_t host_altstack;
    bool has_rseq;
    uint32_t rseq_signature;
    uint64_t idle_rseq_cs;          /* stands in without a registration, and is never 0 */
    struct held_frame *held_frames; /* from the bottom up; the last ones may have been closed since */
    size_t held_frame_count;
    void *scratch; /* THREAD_SCRATCH_BYTES */
};

#define THREAD_SCRATCH_BYTES (UINT64_C(8) << 20)

static inline struct thread *current_thread(void)
{
    struct thread *thread;
    __asm__ volatile("mov %%gs:%c1, %0" : "=r"(thread) : "i"(offsetof(struct thread_state, thread)));
    return thread;
}

static inline uint64_t *thread_counter(const struct thread *thread, uint32_t counter)
{
    return (uint64_t *)(thread->counters + counter);
}

struct thread *thread_new(void);           /* under the lock; NULL if there are too many */
void thread_attach(struct thread *thread); /* to the calling task */
void thread_set_collecting(struct thread *thread, bool is_collecting);

/* In a child of fork(): gives every slot new memory, and frees all but the caller's, whose state is then zero. */
void threads_remap(struct thread *survivor);

/* Registers with which enter_guest() starts the thread at `address`. */
struct registers *thread_first_registers(struct thread *thread, uint64_t address);

bool is_runtime_memory(uint64_t start, uint64_t end);
bool is_past_frames(uint64_t address); /* in the guard after a slot */

_Static_assert(sizeof(struct thread_state) <= SLOT_COUNTERS_OFFSET, "shared.h");
_Static_assert(offsetof(struct thread_state, totals.stripes) == STATE_STRIPES &&
                   offsetof(struct thread_state, totals.simulated) == STATE_SIMULATED &&
                   offsetof(struct thread_state, totals.simulated[COUNT_EVENTS - 1]) == STATE_WRONG_TARGETS &&
                   offsetof(struct thread_state, fast_spills) == STATE_FAST_SPILLS &&
                   offsetof(struct thread_state, tripwire) == STATE_TRIPWIRE &&
                   offsetof(struct thread_state, repeat_start) == STATE_REPEAT_START &&
                   offsetof(struct thread_state, totals.top) == STATE_TOP &&
                   offsetof(struct thread_state, guest_sp) == STATE_GUEST_SP &&
                   offsetof(struct thread_state, stack) == STATE_STACK &&
                   offsetof(struct thread_state, spill) == STATE_SPILL &&
                   offsetof(struct thread_state, target) == STATE_TARGET &&
                   offsetof(struct thread_state, next) == STATE_NEXT &&
                   offsetof(struct thread_state, exit_link) == STATE_EXIT_LINK &&
                   offsetof(struct thread_state, has_signal) == STATE_HAS_SIGNAL &&
                   offsetof(struct thread_state, is_in_gate) == STATE_IS_IN_GATE &&
                   offsetof(struct thread_state, has_entered_kernel) == STATE_HAS_ENTERED_KERNEL,
               "layout.h");
_Static_assert(offsetof(struct call_frame, stack_pointer) == FRAME_SP &&
                   offsetof(struct call_frame, return_address) == FRAME_RETURN &&
                   offsetof(struct call_frame, host_return_address) == FRAME_HOST_RETURN &&
                   offsetof(struct call_frame, arc) == FRAME_ARC &&
                   offsetof(struct call_frame, callee) == FRAME_CALLEE &&
                   offsetof(struct call_frame, link) == FRAME_LINK &&
                   offsetof(struct call_frame, tail_calls) == FRAME_TAIL_CALLS &&
                   offsetof(struct call_frame, was_held) == FRAME_WAS_HELD &&
                   offsetof(struct call_frame, entry_totals) == FRAME_ENTRY,
               "layout.h");

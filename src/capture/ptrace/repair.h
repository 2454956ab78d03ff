/* Hides the tracer from one thread's system calls.
 *
 * To the kernel our interrupt is a signal, and under ptrace so is one that the program ignores. Either makes some calls
 * fail with EINTR or return a short count. The thread stops before it sees that result, so it is sent back to make the
 * call again, or the rest of it. That call is followed from entry to exit, and never interrupted for a sample. A signal
 * that the program does notice cancels the repair, and the first result stands. */
#pragma once

#include "capture/ptrace/cut_call.h"

#include <sys/ptrace.h>

#define TRACE_OPTIONS                                                                                           \
    (PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT | \
     PTRACE_O_TRACESYSGOOD)

enum repair_phase {
    REPAIR_IDLE,
    REPAIR_ARMED, /* the registers are set to make the call */
    REPAIR_IN_CALL,
    REPAIR_CUT_AGAIN, /* another stop is sure to come before the program runs */
};

/* A zeroed one is idle. */
struct repair {
    enum repair_phase phase;
    struct registers at_return; /* from the program's own call */
    struct system_call call;    /* that call, with its result so far */
    struct remedy remedy;
    uint64_t deadline_ns;   /* when its time-out ends; 0 for none */
    uint64_t muted_signals; /* ignored ones that are blocked for the length of the call */
    uint64_t own_mask;

    /* A result that must stand. Until the thread makes another call, a stop there looks like a new interruption. */
    struct {
        unsigned calls_left; /* 0 if there is none */
        unsigned handlers;   /* that have yet to return */
        uint64_t pc;
        uint64_t sp;
    } settled;
};

struct repair_stop {
    pid_t tid;
    const struct registers *registers;
    uint64_t asleep_since_ns; /* if the stop woke the thread, a time by which it slept; else the present */
    bool is_last;             /* nobody will follow the thread any further */
};

void repair_at_interrupt(struct repair *repair, const struct repair_stop *stop);
void repair_at_signal(struct repair *repair, const struct repair_stop *stop, int signal_number);
void repair_at_group_stop(struct repair *repair, const struct repair_stop *stop);

/* True if the thread must be interrupted once more before it is resumed. */
bool repair_at_call_stop(struct repair *repair, const struct repair_stop *stop);

static inline bool repair_follows_calls(const struct repair *repair)
{
    return repair->phase != REPAIR_IDLE || repair->settled.calls_left;
}

/* Whether the thread needs an interrupt, because a restarted call has used up its time. */
static inline bool repair_is_overdue(const struct repair *repair, uint64_t now_ns)
{
    return repair->phase == REPAIR_IN_CALL && repair->deadline_ns && now_ns >= repair->deadline_ns;
}

/* Whether the program would notice if tracing ended now. */
static inline bool repair_needs_tracer(const struct repair *repair)
{
    return repair->phase != REPAIR_IDLE && (repair->remedy.kind == REMEDY_CONTINUE || repair->muted_signals);
}

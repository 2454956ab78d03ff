/* Finds the threads that are running, and turns their stops into weighted samples. */
#pragma once

#include "capture/ptrace/tracer.h"

void sampling_begin(struct tracer *tracer);
void sampling_end(struct tracer *tracer);

/* Brings `thread->watch` up to date. True if it is running or waiting for a CPU. */
bool sampling_poll(struct thread *thread, uint64_t now_ns);

enum visit {
    VISIT_NOTHING,
    VISIT_INTERRUPTED,
    VISIT_WOKEN,   /* interrupted too, but for the stack of its wait */
    VISIT_TOO_FAR, /* it is running, but must be sampled from its own CPU */
};

/* A thread's turn in a tick. */
enum visit sampling_visit(struct tracer *tracer, struct thread *thread);

/* From another CPU, the kernel flags a thread some microseconds before the interrupt reaches it, and a system call that
 * returns meanwhile sees the flag. A thread that makes calls often would always be found in one. A timer on its own CPU
 * has no such skid, but costs more. */
bool sampling_needs_own_cpu(const struct tracer *tracer, const struct thread *thread);

/* The two halves of a sample. The first does what needs the thread stopped, and returns false if there is none. */
bool sampling_capture(struct tracer *tracer, struct thread *thread, const struct registers *registers);
void sampling_deliver(struct tracer *tracer, struct thread *thread);

/* The thread's stack as it is now, with no period; it lasts until the next sample. */
struct user_sample *sampling_copy_for_wait(struct tracer *tracer, struct thread *thread,
                                           const struct registers *registers);

/* For a stopped thread: a time by which it had entered the call that it is in. */
uint64_t sampling_asleep_since(struct thread *thread);

/* At its exit stop, and once it is dead or detached: accounts for its last CPU time. */
void sampling_capture_exit(struct tracer *tracer, struct thread *thread, const struct registers *registers);
void sampling_settle(struct tracer *tracer, struct thread *thread);

/* Finds the threads that are running, and turns their stops into weighted samples. */
#pragma once

#include "capture/ptrace/tracer.h"

void sampling_begin(struct tracer *tracer);
void sampling_end(struct tracer *tracer);

/* Brings `thread->watch` up to date. True if it is running or waiting for a CPU. */
bool sampling_poll(struct thread *thread, uint64_t now_ns);

/* A thread's turn in a tick. True if it was interrupted for a sample. */
bool sampling_visit(struct tracer *tracer, struct thread *thread, uint64_t now_ns);

/* The two halves of a sample. The first does what needs the thread stopped, and returns false if there is none. */
bool sampling_capture(struct tracer *tracer, struct thread *thread, const struct registers *registers);
void sampling_deliver(struct tracer *tracer, struct thread *thread);

/* For a stopped thread: a time by which it had entered the call that it is in. */
uint64_t sampling_asleep_since(struct thread *thread);

/* At its exit stop, and once it is dead or detached: accounts for its last CPU time. */
void sampling_capture_exit(struct tracer *tracer, struct thread *thread, const struct registers *registers);
void sampling_settle(struct tracer *tracer, struct thread *thread);

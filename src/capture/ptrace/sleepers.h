/* Finds where threads wait, for users whom the kernel denies samples of switches. A thread that a tick finds asleep is
 * stopped once for its stack, and its wait lasts until the tick that finds it gone. Both ends are late by the same
 * amount on average, so the sums are fair even for waits shorter than a tick. */
#pragma once

#include "capture/ptrace/tracer.h"

/* In a tick that has just polled the thread. True if it has been interrupted. */
bool sleepers_visit(struct tracer *tracer, struct thread *thread, uint64_t now_ns);

/* At any stop. */
void sleepers_capture(struct tracer *tracer, struct thread *thread, const struct registers *registers);

/* Ends its wait, if it has one. */
void sleepers_end(struct tracer *tracer, struct thread *thread, uint64_t now_ns);

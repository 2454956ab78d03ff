/* The frame that the kernel would have put on the program's stack for a handler, and the return through it. */
#pragma once

#include "signals.h"

/* Delivers the held signal to a program that is about to run `address`. `context` is that of the runtime's own handler,
 * on whose return the program's begins. */
void signal_frame_deliver(struct thread *thread, ucontext_t *context, uint64_t address);

/* rt_sigreturn(). Returns only if another signal must be delivered first. */
void signal_frame_return(struct thread *thread, uint64_t stack_pointer);

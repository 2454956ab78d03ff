/* Signals. The runtime catches those for which the program has a handler, and all faults. One that arrives where the
 * program's state is not whole is held, and the thread is single-stepped to the next point at which it is. */
#pragma once

#include "thread.h"

#include <ucontext.h>

#define ALL_SIGNALS UINT64_MAX
#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
#define COPY_FAULTS (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS))

void signals_catch(int number, siginfo_t *info, void *context);

/* Holds a fault that the program would have had natively. The thread must go on to routine_resume. */
void signals_raise_fault(struct thread *thread, int number, int code, uint64_t address);

/* Blocks all signals and gives the program's mask. False, with nothing changed, if one is held already. */
bool signals_block(const struct thread *thread, uint64_t *guest_mask);
void signals_set_mask(uint64_t mask);

void signals_send_again(const siginfo_t *info); /* to this thread */

/* Of the kernel's context, which has 64 signals where libc's type has 1024. */
static inline uint64_t *context_mask(ucontext_t *context)
{
    return (uint64_t *)&context->uc_sigmask;
}

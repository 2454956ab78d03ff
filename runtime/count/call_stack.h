/* The shadow stack of open calls, from which inclusive costs come. It follows the program's stack pointer, so longjmp,
 * exceptions and switches of stack close the frames that they leave behind. routines.S has the fast paths. */
#pragma once

#include "links.h"

#define NO_RETURN_ADDRESS UINT64_MAX /* in a frame that only the gate may close */

void call_stack_start(struct thread *thread, struct call_frame *bottom);
void call_stack_end(struct thread *thread);

static inline struct call_frame *call_stack_top(const struct thread *thread)
{
    return (struct call_frame *)thread->state->totals.top;
}

/* `slot` holds the host's return address, which this exchanges for the program's. */
void call_stack_call(struct thread *thread, const struct link *link, uint64_t *slot);
void call_stack_tail_call(struct thread *thread, const struct link *link);
void call_stack_forward(struct thread *thread, const struct link *link);
void call_stack_pop(struct thread *thread);

/* Closes the frames whose return address lies below `stack_pointer`. */
void call_stack_unwind(struct thread *thread, uint64_t stack_pointer);
void call_stack_leave_for(struct thread *thread, uint64_t stack_pointer); /* and parks them, in case it comes back */

/* If this is the return of a call whose frames were parked, takes them up again and returns from it. */
bool call_stack_resume(struct thread *thread, uint64_t slot, uint64_t return_address);

/* A handler's cost is not that of the calls which it interrupts. `context` is the address of its ucontext_t. */
void call_stack_enter_handler(struct thread *thread, uint64_t context);
void call_stack_leave_handler(struct thread *thread, uint64_t context);

void call_stack_toggle_collecting(struct thread *thread);
void call_stack_reopen(struct thread *thread); /* on counters that are all zero */

/* The frames of stacks that the program has switched away from, such as a coroutine's. They are found again by the call
 * that left: where its return address lay, and what that was. Any thread may take them up. */
#pragma once

#include "system.h"

struct parked_frames {
    struct parked_frames *next;
    size_t size;
    _Alignas(struct call_frame) char frames[]; /* the outermost first */
};

/* These take the lock. `top` is the last of the frames. */
void parked_add(const struct call_frame *first, const struct call_frame *top);
struct parked_frames *parked_take(uint64_t stack_pointer, uint64_t return_address); /* NULL if there are none */
void parked_release(struct parked_frames *parked);

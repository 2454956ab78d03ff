/* The line of the user's own code that a cost belongs to: for a library or the kernel, the line that called it. */
#pragma once

#include "model/profile.h"

struct own_site {
    struct frame frame; /* without own code on the stack, the innermost outside the kernel */
    uint32_t callee;    /* the function that it called, or NO_ID */
    uint32_t node;      /* of the stack, whose location has that frame */
    bool is_own;
};

struct own_site own_site_of(const struct profile *profile, uint32_t stack);

bool module_is_own(const struct module *module); /* the program, or a library that is not the system's */

/* It has a source line, and that is not in a language's own wrappers, such as std::mutex::lock. */
bool frame_is_own_line(const struct profile *profile, const struct frame *frame);

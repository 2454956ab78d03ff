/* What is kept for each GL context. */
#pragma once

#include <hotlens_gl.h>

#include "calls/stubs.h"

struct context {
    struct context *next;
    uint64_t handle; /* 0 once the program has destroyed it */
    unsigned number;
    unsigned in_use; /* the threads that have it current; two while one is handing it over */

    bool examined; /* the fields below are set */
    bool has_pixel_buffers;
    bool in_list, in_primitive, in_span;
    struct hl_gl gl;
};

/* These follow the successful calls of GLX and EGL. A handle of 0 is no context. */
void context_forget(uint64_t handle);
void context_make_current(uint64_t handle, const struct call *call);

/* The calling thread's, or NULL if it has none or if no GL call may be made in it now. */
struct context *context_current(void);
void context_set_in_primitive(bool inside);

/* A function of the current context's library, which is not timed. */
hl_gl_function context_function(const char *name);

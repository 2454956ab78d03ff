/* What is kept for each GL context. */
#pragma once

#include <hotlens_gl.h>

#include "gl/lists.h"

typedef void buffer_getter(unsigned buffer_or_target, unsigned name, int *value);

struct context {
    struct context *next;
    uint64_t handle; /* 0 once the program has destroyed it */
    unsigned number;
    unsigned in_use; /* the threads that have it current; two while one is handing it over */
    struct list_state lists;

    bool examined; /* the fields below are set */
    bool has_pixel_buffers;
    bool in_span;
    buffer_getter *get_bound_buffer, *get_named_buffer, *get_named_buffer_ext;
    void (*gen_queries)(int count, unsigned *queries);
    struct hl_gl gl;
};

/* These follow the successful calls of GLX and EGL. A handle of 0 is no context. */
void context_forget(uint64_t handle);
void context_make_current(uint64_t handle, const struct call *call);

/* The calling thread's, or NULL if it has none or if no GL call may be made in it now. */
struct context *context_current(void);

/* NULL if the calling thread has no context. */
struct list_state *context_lists(void);

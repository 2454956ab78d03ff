/* Lets a second thread digest one batch of samples while the reader fills the next.
 * The profile is not locked: while a batch is away, the reader must call batch_pipe_wait() before it changes the
 * profile or a module. Stackless samples of known threads change neither, and they are what comes by the million. */
#pragma once

#include "model/profile.h"

struct batch_pipe {
    struct sample_batch *filling;
    struct sample_batch *away;
    void (*digest)(struct sample_batch *batch, void *context);
    void *context;
    bool may_be_busy; /* the reader's own note, so that it rarely needs the lock */

    GThread *thread;
    GMutex lock;
    GCond changed;
    bool is_busy, is_closed;
};

void batch_pipe_init(struct batch_pipe *pipe, void (*digest)(struct sample_batch *batch, void *context), void *context);
void batch_pipe_clear(struct batch_pipe *pipe);

/* Has `filling` digested, here or else in the background, and leaves an empty one in its place. */
void batch_pipe_send(struct batch_pipe *pipe, bool in_background);

void batch_pipe_wait_slowly(struct batch_pipe *pipe);

static inline void batch_pipe_wait(struct batch_pipe *pipe)
{
    if (pipe->may_be_busy)
        batch_pipe_wait_slowly(pipe);
}

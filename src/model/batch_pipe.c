#include "model/batch_pipe.h"

void batch_pipe_init(struct batch_pipe *pipe, void (*digest)(struct sample_batch *batch, void *context), void *context)
{
    *pipe =
        (struct batch_pipe){g_new0(struct sample_batch, 1), g_new0(struct sample_batch, 1), digest, .context = context};
    g_mutex_init(&pipe->lock);
    g_cond_init(&pipe->changed);
}

static void set_flag(struct batch_pipe *pipe, bool *flag, bool value)
{
    g_mutex_lock(&pipe->lock);
    *flag = value;
    g_mutex_unlock(&pipe->lock);
    g_cond_broadcast(&pipe->changed);
}

static bool wait_for_work(struct batch_pipe *pipe)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pipe->lock);
    while (!pipe->is_busy && !pipe->is_closed)
        g_cond_wait(&pipe->changed, &pipe->lock);
    return pipe->is_busy;
}

static void *digest_batches(void *context)
{
    struct batch_pipe *pipe = context;
    while (wait_for_work(pipe)) {
        pipe->digest(pipe->away, pipe->context);
        set_flag(pipe, &pipe->is_busy, false);
    }
    return NULL;
}

void batch_pipe_wait_slowly(struct batch_pipe *pipe)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pipe->lock);
    while (pipe->is_busy)
        g_cond_wait(&pipe->changed, &pipe->lock);
    pipe->may_be_busy = false;
}

void batch_pipe_send(struct batch_pipe *pipe, bool in_background)
{
    batch_pipe_wait(pipe);
    if (in_background && !pipe->thread)
        pipe->thread = g_thread_try_new("samples", digest_batches, pipe, NULL);
    if (in_background && pipe->thread) {
        struct sample_batch *full = pipe->filling;
        pipe->filling = pipe->away;
        pipe->filling->start_ns = full->start_ns;
        pipe->away = full;
        pipe->may_be_busy = true;
        set_flag(pipe, &pipe->is_busy, true);
        /* Takes the columns back from the other core's cache in one sweep. A line at a time, that costs all the gain.
         */
        memset((char *)pipe->filling + offsetof(struct sample_batch, event), 0,
               offsetof(struct sample_batch, fields) - offsetof(struct sample_batch, event));
    } else {
        pipe->digest(pipe->filling, pipe->context);
    }
    pipe->filling->count = 0;
    pipe->filling->frame_addresses.count = 0;
    pipe->filling->accesses.count = 0;
}

static void free_batch(struct sample_batch *batch)
{
    vec_clear(&batch->frame_addresses);
    vec_clear(&batch->accesses);
    g_free(batch);
}

void batch_pipe_clear(struct batch_pipe *pipe)
{
    if (pipe->thread) {
        set_flag(pipe, &pipe->is_closed, true);
        g_thread_join(pipe->thread);
    }
    free_batch(pipe->filling);
    free_batch(pipe->away);
    g_mutex_clear(&pipe->lock);
    g_cond_clear(&pipe->changed);
}

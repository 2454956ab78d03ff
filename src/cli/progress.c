#include "cli/progress.h"

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

/* A thread draws it, so that it also moves while a library is busy. */
static struct {
    GMutex lock;
    GCond stopped;
    GThread *thread;
    bool is_stopping;
    const char *activity;
    double fraction;
} progress;

static void *draw(G_GNUC_UNUSED void *unused)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&progress.lock);
    gint64 start = g_get_monotonic_time();
    bool is_drawn = false;
    for (gint64 next = start + G_TIME_SPAN_SECOND; !progress.is_stopping;) {
        if (g_cond_wait_until(&progress.stopped, &progress.lock, next))
            continue;
        fprintf(stderr, "\r\033[K%s… %d s", progress.activity, (int)((next - start) / G_TIME_SPAN_SECOND));
        if (progress.fraction >= 0)
            fprintf(stderr, ", %.0f%%", 100 * progress.fraction);
        is_drawn = true;
        next = g_get_monotonic_time() + G_TIME_SPAN_SECOND / 5;
    }
    if (is_drawn)
        fputs("\r\033[K", stderr);
    return NULL;
}

void progress_start(void)
{
    if (progress.thread || !isatty(STDERR_FILENO))
        return;
    progress_set("Reading", -1);
    progress.is_stopping = false;
    progress.thread = g_thread_try_new("progress", draw, NULL, NULL);
}

void progress_set(const char *activity, double fraction)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&progress.lock);
    progress.activity = activity;
    progress.fraction = fraction;
}

void progress_stop(void)
{
    if (!progress.thread)
        return;
    g_mutex_lock(&progress.lock);
    progress.is_stopping = true;
    g_cond_signal(&progress.stopped);
    g_mutex_unlock(&progress.lock);
    g_thread_join(g_steal_pointer(&progress.thread));
}

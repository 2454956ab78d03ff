#include "capture/ptrace/sleepers.h"

#include "base/clock.h"
#include "capture/ptrace/sampling.h"

enum {
    MOST_DOUBTS = 2 /* then the changes in a stack are taken to be another thread's writes */
};

void sleepers_end(struct tracer *tracer, struct thread *thread, uint64_t now_ns)
{
    struct sleep_watch *sleep = &thread->sleep;
    if (sleep->phase == SLEEP_RETURNING || sleep->phase == SLEEP_KNOWN)
        feed_wait_end(tracer->feed, now_ns, thread->id);
    sleep->phase = SLEEP_NONE;
    vec_clear(&sleep->stack);
}

static void begin(struct tracer *tracer, struct thread *thread, const struct registers *registers)
{
    struct sleep_watch *sleep = &thread->sleep;
    struct user_sample *sample = sampling_copy_for_wait(tracer, thread, registers);
    sample->period = sample->time_ns - sleep->seen_ns;
    feed_wait_start(tracer->feed, sample);
    sleep->sp = registers->sp;
    buffer_put(&sleep->stack, sample->stack, sample->stack_size);
}

void sleepers_capture(struct tracer *tracer, struct thread *thread, const struct registers *registers)
{
    struct sleep_watch *sleep = &thread->sleep;
    if (sleep->phase != SLEEP_STOPPING)
        return;
    /* It may have woken and run on since the poll. A page fault is a wait outside any call. */
    struct task_times times;
    sleep->phase = SLEEP_NONE;
    if (!task_read_times(&thread->files, &times) ||
        (thread->watch.state.letter != 'D' && !tracee_is_at_call(thread->id.tid, registers)))
        return;
    begin(tracer, thread, registers);
    sleep->phase = SLEEP_RETURNING;
    sleep->slices = thread->watch.stopped.slices = times.slices;
}

static bool is_stack_unchanged(const struct thread *thread)
{
    const byte_buffer *before = &thread->sleep.stack;
    g_autofree uint8_t *now = g_malloc(before->count);
    return !before->count ||
           (tracee_read_memory(thread->id.tid, thread->sleep.sp, now, before->count) == before->count &&
            memcmp(now, before->items, before->count) == 0);
}

/* After our stop it takes a CPU once, to make the same call again. But the call may have ended just then, and the
 * thread gone to sleep elsewhere. */
static bool is_back_in_same_wait(struct thread *thread)
{
    struct sleep_watch *sleep = &thread->sleep;
    if (thread->repair.phase == REPAIR_IDLE && thread->watch.asleep_slices > sleep->slices + 1) {
        sleep->doubts = 0;
        return false;
    }
    sleep->doubts = sleep->doubts == MOST_DOUBTS || is_stack_unchanged(thread) ? 0 : sleep->doubts + 1;
    return !sleep->doubts;
}

static bool is_wait_going_on(struct thread *thread, bool is_asleep)
{
    struct sleep_watch *sleep = &thread->sleep;
    const struct thread_watch *watch = &thread->watch;
    if (sleep->phase == SLEEP_KNOWN)
        return is_asleep && watch->asleep_slices == sleep->slices;
    if (!is_asleep)
        return watch->polled.slices == sleep->slices ||
               (thread->repair.phase != REPAIR_IDLE && watch->polled.slices <= sleep->slices + 1);
    if (!is_back_in_same_wait(thread))
        return false;
    sleep->phase = SLEEP_KNOWN;
    sleep->slices = watch->asleep_slices;
    vec_clear(&sleep->stack);
    return true;
}

bool sleepers_visit(struct tracer *tracer, struct thread *thread, uint64_t now_ns)
{
    struct sleep_watch *sleep = &thread->sleep;
    const struct thread_watch *watch = &thread->watch;
    bool is_asleep = watch->asleep_since_ns && (watch->state.letter == 'S' || watch->state.letter == 'D');
    if (sleep->phase == SLEEP_STOPPING || (sleep->phase != SLEEP_NONE && is_wait_going_on(thread, is_asleep)))
        return false;
    sleepers_end(tracer, thread, now_ns);
    if (!is_asleep || thread->is_interrupted)
        return false;
    sleep->seen_ns = now_ns;
    if (thread->repair.phase == REPAIR_IDLE) {
        sleep->phase = SLEEP_STOPPING;
        thread_interrupt(thread);
        return true;
    }
    /* A call that is being repaired must not be interrupted, but its registers are at hand. */
    begin(tracer, thread, &thread->repair.at_return);
    vec_clear(&sleep->stack);
    sleep->phase = SLEEP_KNOWN;
    sleep->slices = watch->asleep_slices;
    return false;
}

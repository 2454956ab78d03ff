#include "capture/ptrace_sampler.h"

#include "base/clock.h"
#include "base/error.h"
#include "capture/permissions.h"
#include "capture/ptrace/events.h"
#include "capture/ptrace/placement.h"
#include "capture/ptrace/sampling.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#define ROUND_NS (20 * NS_PER_MS)
#define SPIN_NS UINT64_C(40000)       /* waking from a sleep would keep the thread stopped for about as long */
#define FAREWELL_NS (250 * NS_PER_MS) /* for repairs that are under way when the command ends */

/* To find any thread's event the kernel looks at them all, so in a crowd such searches are spaced out. Between them we
 * ask only after the thread that a signal names, and the likely ones. */
enum {
    CROWD_THREADS = 200,
    SEARCH_GAP_NS_A_THREAD = 5000,
};

struct session {
    struct tracer tracer;
    struct run_watch *watch;
    struct placement placement;
    pid_t tid_to_join;
    sigset_t stop_signals;
    uint64_t next_tick_ns;
    uint64_t next_round_ns;
    uint64_t next_search_ns;
    bool needs_search;
    bool was_command_stopped;
    GError *error;
};

/* Threads are stopped one at a time, so that none waits while another is copied. False if the stop is yet to come. */
static bool await_stop(struct tracer *tracer, const struct thread *thread)
{
    if (thread->watch.is_sighted_nearby)
        return false;
    pid_t tid = thread->id.tid;
    uint64_t until_ns = clock_now_ns() + SPIN_NS;
    while (!events_handle_next(tracer, tid))
        if (clock_now_ns() >= until_ns)
            return false;
    return true;
}

static void end_overdue_calls(struct tracer *tracer, uint64_t now_ns)
{
    VEC_EACH(thread, &tracer->threads)
        if (repair_is_overdue(&(*thread)->repair, now_ns))
            thread_interrupt(*thread);
}

/* Moves to a thread's CPU, so that our timer interrupts it at the next tick. */
static void join_when_resumed(struct session *session)
{
    struct thread *thread = tracer_find(&session->tracer, session->tid_to_join);
    if (!thread || thread->is_interrupted)
        return;
    session->tid_to_join = 0;
    struct task_state state; /* resuming it may have moved it */
    if (task_read_state(&thread->files, &state) && !placement_join(&session->placement, state.cpu))
        thread->watch.blind_until_ns = UINT64_MAX;
}

static void tick(struct session *session, uint64_t now_ns)
{
    struct tracer *tracer = &session->tracer;
    struct placement *placement = &session->placement;
    tracer->ticks++;
    tracer->tick_began_ns = now_ns;
    tracer->tick_late_ns = MIN(now_ns - session->next_tick_ns, tracer->plan.period_ns);
    pid_t neediest_tid = 0; /* of the threads that take turns to be sampled from their own CPUs */
    uint64_t longest_wait_ns = 0;

    /* By index, since threads come and go meanwhile. */
    for (size_t i = 0; i < tracer->threads.count; i++) {
        struct thread *thread = tracer->threads.items[i];
        enum visit visit = sampling_visit(tracer, thread);
        if (visit == VISIT_INTERRUPTED || visit == VISIT_WOKEN)
            tracer_expect(tracer, thread->id.tid);
        if (visit == VISIT_NOTHING || visit == VISIT_WOKEN)
            continue;
        CPU_SET(thread->watch.state.cpu, &placement->busy);
        uint64_t wait_ns = visit == VISIT_TOO_FAR ? thread->watch.sighted_gap_ns : 0;
        if (sampling_needs_own_cpu(tracer, thread) && wait_ns >= longest_wait_ns) {
            neediest_tid = thread->id.tid;
            longest_wait_ns = wait_ns;
        }
        if (visit == VISIT_INTERRUPTED) {
            placement->samples++;
            placement->stops += await_stop(tracer, thread);
        }
    }
    session->tid_to_join = neediest_tid;
}

/* A traced program acts on Ctrl-Z only while its tracer runs, so hotlens keeps its own stop signal blocked until the
 * command has stopped. Waiting one more round lets the command's children run their handlers too. */
static void follow_job_control(struct session *session)
{
    bool is_stopped = true;
    VEC_EACH(thread, &session->tracer.threads)
        if ((*thread)->id.pid == session->tracer.child->pid)
            is_stopped &= (*thread)->is_listening || (*thread)->is_exiting;
    if (is_stopped && session->was_command_stopped) {
        pthread_sigmask(SIG_UNBLOCK, &session->stop_signals, NULL);
        pthread_sigmask(SIG_BLOCK, &session->stop_signals, NULL);
    }
    session->was_command_stopped = is_stopped;
}

static void do_timed_work(struct session *session)
{
    struct tracer *tracer = &session->tracer;
    uint64_t now_ns = clock_now_ns();
    if (now_ns >= MIN(session->next_tick_ns, session->next_round_ns))
        end_overdue_calls(tracer, now_ns);
    if (now_ns >= session->next_tick_ns) {
        if (tracer->is_sampling && tracer->has_execd)
            tick(session, now_ns);
        if (tracer->plan.drain_kernel)
            tracer->plan.drain_kernel(tracer->plan.context);
        /* Missed ticks are not made up for, and a long tick leaves time for other events. */
        uint64_t period_ns = tracer->plan.period_ns;
        session->next_tick_ns = MAX(session->next_tick_ns + period_ns, clock_now_ns() + period_ns / 4);
    }
    if (now_ns >= session->next_round_ns) {
        tracer->is_sampling &= feed_end_round(tracer->feed);
        follow_job_control(session);
        placement_end_round(&session->placement);
        session->next_round_ns = now_ns + ROUND_NS;
    }
}

static void handle_likely_events(struct session *session)
{
    struct tracer *tracer = &session->tracer;
    session->placement.stops += events_handle_next(tracer, run_watch_changed_task(session->watch));
    pid_t tids[LIKELY_THREADS];
    memcpy(tids, tracer->likely_tids, sizeof tids);
    for (size_t i = 0; i < LIKELY_THREADS && tids[i]; i++)
        session->placement.stops += events_handle_next(tracer, tids[i]);
}

static void search_for_events(struct session *session)
{
    size_t count = session->tracer.threads.count;
    size_t left = count + 1;
    for (; left && events_handle_next(&session->tracer, ANY_THREAD); left--)
        session->placement.stops++;
    session->needs_search = !left; /* more are waiting, but ticks and signals must have their turn */
    session->next_search_ns = left && count >= CROWD_THREADS ? clock_now_ns() + count * SEARCH_GAP_NS_A_THREAD : 0;
}

/* Sleeps until a thread or the clock needs attention, and gives it. */
static void serve(struct session *session)
{
    join_when_resumed(session);
    uint64_t due_ns = MIN(session->next_tick_ns, session->next_round_ns);
    due_ns = session->needs_search ? MIN(due_ns, session->next_search_ns) : due_ns;
    uint64_t now_ns = clock_now_ns();
    struct pollfd signals = {.fd = run_watch_fd(session->watch), .events = POLLIN};
    struct timespec pause = {.tv_nsec = due_ns > now_ns ? (long)(due_ns - now_ns) : 0};
    bool has_events = ppoll(&signals, 1, &pause, NULL) > 0 && run_watch_attend(session->watch);

    session->needs_search |= has_events;
    if (session->needs_search && clock_now_ns() >= session->next_search_ns)
        search_for_events(session);
    else if (has_events)
        handle_likely_events(session);
    do_timed_work(session);
}

static bool is_anyone_waiting_for_us(const struct tracer *tracer)
{
    VEC_EACH(thread, &tracer->threads)
        if (!(*thread)->is_exiting && ((*thread)->is_interrupted || repair_needs_tracer(&(*thread)->repair)))
            return true;
    return false;
}

static void serve_stragglers(struct session *session)
{
    uint64_t until_ns = clock_now_ns() + FAREWELL_NS;
    while (is_anyone_waiting_for_us(&session->tracer) && clock_now_ns() < until_ns)
        serve(session);
}

/* PTRACE_DETACH would have to interrupt each descendant that lives on. The end of the tracing thread frees them all
 * without waking any. */
static void leave(struct session *session)
{
    struct tracer *tracer = &session->tracer;
    tracer->is_sampling = false;
    serve_stragglers(session);
    tracer->is_leaving = true;
    VEC_EACH(thread, &tracer->threads)
        if (repair_needs_tracer(&(*thread)->repair))
            thread_interrupt(*thread);
    serve_stragglers(session);

    VEC_EACH(thread, &tracer->threads)
        sampling_settle(tracer, *thread);
    feed_end_round(tracer->feed);
    while (tracer->threads.count)
        tracer_remove(tracer, tracer->threads.items[0]);
}

static bool seize(struct tracer *tracer, GError **error)
{
    struct task_files own = task_files_of(getpid(), gettid());
    struct task_times times;
    bool has_times = task_read_times(&own, &times) && times.slices;
    task_files_close(&own);
    if (!has_times)
        return fail_as(error, ERROR_DENIED, "the ptrace sampler needs /proc/PID/schedstat (CONFIG_SCHED_INFO)");

    if (ptrace(PTRACE_SEIZE, tracer->child->pid, 0, TRACE_OPTIONS) != 0) {
        struct refusal refusal = permissions_explain(PRIVILEGE_PTRACE_CHILD);
        return fail_as(error, ERROR_DENIED, "ptrace is refused: %s (%s)", refusal.cause, refusal.cure);
    }
    tracer_add(tracer, tracer->child->pid, NULL)->watch.stopped_ns = clock_now_ns();
    return true;
}

static void *trace(void *context)
{
    struct session *session = context;
    struct tracer *tracer = &session->tracer;
    if (!seize(tracer, &session->error))
        return NULL;
    placement_begin(&session->placement);
    child_release(tracer->child);
    run_watch_attend(session->watch);
    kill(getpid(), SIGCHLD); /* in case that took the first one */

    while (!tracer->child->has_exited)
        serve(session);
    leave(session);
    placement_end(&session->placement);
    child_confirm_exec(tracer->child, &session->error);
    return NULL;
}

bool ptrace_sampler_run(const struct ptrace_plan *plan, struct child *child, struct run_watch *watch, struct feed *feed,
                        struct ptrace_gaps *gaps, GError **error)
{
    g_autoptr(GHashTable) threads_by_id = g_hash_table_new(g_int_hash, g_int_equal);
    g_autoptr(GHashTable) program_cache = program_cache_new();
    struct session session = {
        .tracer = {.plan = *plan,
                   .child = child,
                   .feed = feed,
                   .gaps = gaps,
                   .threads_by_id = threads_by_id,
                   .program_cache = program_cache,
                   .is_sampling = true},
        .watch = watch,
    };
    task_files_reserve();
    sampling_begin(&session.tracer);

    sigset_t previous_mask;
    sigemptyset(&session.stop_signals);
    sigaddset(&session.stop_signals, SIGTSTP);
    sigaddset(&session.stop_signals, SIGTTIN);
    sigaddset(&session.stop_signals, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &session.stop_signals, &previous_mask);
    GThread *thread = g_thread_try_new("ptrace", trace, &session, &session.error);
    if (thread)
        g_thread_join(thread);
    /* A Ctrl-Z that the command ignored must not stop hotlens now. */
    while (sigtimedwait(&session.stop_signals, NULL, &(struct timespec){0}) > 0)
        continue;
    pthread_sigmask(SIG_SETMASK, &previous_mask, NULL);

    sampling_end(&session.tracer);
    vec_clear(&session.tracer.threads);
    if (!session.error)
        return true;
    g_propagate_error(error, session.error);
    return false;
}

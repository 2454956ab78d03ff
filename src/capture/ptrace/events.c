#include "capture/ptrace/events.h"

#include "base/clock.h"
#include "capture/ptrace/sampling.h"
#include "capture/ptrace/sleepers.h"

#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define CALL_STOP_SIGNAL (SIGTRAP | 0x80)

/* An event stays reported until its thread is resumed or reaped. So a dead thread's times can still be read, and the
 * signal of a stop is not lost if hotlens is killed. Returns false if `tid` is not ours. */
static bool peek(pid_t tid, siginfo_t *event)
{
    event->si_pid = 0;
    return waitid(tid ? P_PID : P_ALL, (id_t)tid, event, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

static void consume(pid_t tid)
{
    waitpid(tid, NULL, WNOHANG | __WALL);
}

static pid_t event_task(pid_t tid)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, 0, &message);
    return (pid_t)message;
}

/* A new task and its creator both stop, in either order. `creator` is NULL if the new one is first. */
static struct thread *adopt(struct tracer *tracer, pid_t tid, const struct thread *creator)
{
    struct task_status status = {.pid = tid};
    task_read_status(tid, &status);
    struct thread *leader = status.pid == tid ? NULL : tracer_find(tracer, status.pid);
    if (!creator)
        creator = leader ? leader : tracer_find(tracer, status.parent_pid);

    struct thread *thread = tracer_add(tracer, tid, leader ? leader->process : NULL);
    tracer_expect(tracer, tid);
    thread->is_new = true;
    thread->watch.stopped_ns = clock_now_ns();
    if (!creator)
        return thread;
    if (!leader) {
        thread->process->creator_tid = creator->id.tid;
        thread->process->kind = creator->process->kind;
        thread->process->is_leaving = creator->process->kind == PROGRAM_TRACER;
        if (thread->process->is_leaving && !*tracer->gaps->tracer)
            g_strlcpy(tracer->gaps->tracer, creator->name, sizeof tracer->gaps->tracer);
        thread->stack_top = creator->stack_top;
    }
    memcpy(thread->name, creator->name, sizeof thread->name);
    feed_fork(tracer->feed, thread->watch.stopped_ns, creator->id, thread->id);
    return thread;
}

static void handle_creation(struct tracer *tracer, const struct thread *creator)
{
    pid_t tid = event_task(creator->id.tid);
    struct thread *known = tracer_find(tracer, tid);
    siginfo_t event;
    if (known && known->process != creator->process)
        known->process->creator_tid = creator->id.tid;
    else if (!known && tid && peek(tid, &event))
        adopt(tracer, tid, creator);
}

static void forget(struct tracer *tracer, struct thread *thread)
{
    sampling_settle(tracer, thread);
    feed_exit(tracer->feed, clock_now_ns(), thread->id);
    tracer_remove(tracer, thread);
}

/* LeakSanitizer attaches to every thread, so the one that starts it is let go last. */
static void release_held_thread(struct tracer *tracer, pid_t pid, pid_t held_tid)
{
    struct thread *held = held_tid ? tracer_find(tracer, held_tid) : NULL;
    if (!held)
        return;
    VEC_EACH(other, &tracer->threads)
        if ((*other)->id.pid == pid && *other != held && !(*other)->is_exiting)
            return;
    forget(tracer, held);
    ptrace(PTRACE_DETACH, held_tid, 0, 0);
}

static void detach(struct tracer *tracer, struct thread *thread, int signal_number)
{
    struct task_id id = thread->id;
    pid_t held_tid = thread->process->held_tid;
    forget(tracer, thread);
    ptrace(PTRACE_DETACH, id.tid, 0, signal_number);
    release_held_thread(tracer, id.pid, held_tid);
}

static bool starts_leak_check(const struct thread *thread, const struct registers *registers)
{
    struct system_call call = tracee_presume_call(registers);
    return thread->process->kind == PROGRAM_LEAK_CHECKED && tracee_is_entering_call(registers) &&
           call.number == SYS_clone && call.arguments[0] & CLONE_UNTRACED;
}

static void make_way_for_leak_check(struct tracer *tracer, struct thread *thread)
{
    consume(thread->id.tid);
    thread->process->is_leaving = true;
    thread->process->held_tid = thread->id.tid;
    VEC_EACH(other, &tracer->threads)
        if ((*other)->process == thread->process && *other != thread)
            thread_interrupt(*other);
    release_held_thread(tracer, thread->id.pid, thread->id.tid);
}

/* A thread other than the leader takes over the leader's id, and the leader vanishes unreported. */
static struct thread *follow_exec_id(struct tracer *tracer, struct thread *leader)
{
    struct thread *thread = tracer_find(tracer, event_task(leader->id.tid));
    if (!thread || thread == leader)
        return leader;
    sleepers_end(tracer, thread, clock_now_ns());
    sleepers_end(tracer, leader, clock_now_ns());
    feed_exit(tracer->feed, clock_now_ns(), thread->id);
    g_free(leader->watch.at_exit);
    tracer_remove(tracer, leader);
    tracer_renumber(tracer, thread, thread->id.pid);
    return thread;
}

static void begin_program(struct tracer *tracer, struct thread *thread, const struct registers *registers)
{
    struct process *process = thread->process;
    tracer->has_execd = true;
    code_map_clear(&process->code);
    thread->repair = (struct repair){0};
    thread->stack_top = registers->sp;
    task_read_state(&thread->files, &thread->watch.state);
    memcpy(thread->name, thread->watch.state.name, sizeof thread->name);
    feed_comm(tracer->feed, clock_now_ns(), thread->id, thread->name, true);
    process->kind = program_classify(tracer->program_cache, process->pid, thread->name);
}

static void resume(struct thread *thread, int signal_number)
{
    bool follows_calls = repair_follows_calls(&thread->repair) || thread->process->kind == PROGRAM_LEAK_CHECKED;
    thread->watch.asleep_since_ns = 0;
    if (thread->is_listening)
        ptrace(PTRACE_LISTEN, thread->id.tid, 0, 0);
    else
        ptrace(follows_calls ? PTRACE_SYSCALL : PTRACE_CONT, thread->id.tid, 0, signal_number);
}

/* Returns whether the stop is one where the thread can be detached with its system call in order. */
static bool repair_call(struct tracer *tracer, struct thread *thread, const struct registers *registers, int status)
{
    int event = status >> 8;
    if (event && event != PTRACE_EVENT_STOP)
        return true;
    struct system_call call = tracee_presume_call(registers);
    struct repair_stop stop = {
        .tid = thread->id.tid,
        .registers = registers,
        .asleep_since_ns = cut_call_is_possible(&call) ? sampling_asleep_since(thread) : 0,
        .is_last = tracer->is_leaving || thread->process->is_leaving,
    };
    if (status == CALL_STOP_SIGNAL) {
        if (repair_at_call_stop(&thread->repair, &stop) || thread->process->is_leaving)
            thread_interrupt(thread);
        return false;
    }
    if (thread->is_listening)
        repair_at_group_stop(&thread->repair, &stop);
    else if (event)
        repair_at_interrupt(&thread->repair, &stop);
    else
        repair_at_signal(&thread->repair, &stop, status);
    return true;
}

static void handle_stop(struct tracer *tracer, struct thread *thread, int status)
{
    int event = status >> 8;
    int signal_number = event || status == CALL_STOP_SIGNAL ? 0 : status;
    struct registers registers;
    if (event == PTRACE_EVENT_EXEC) /* ptrace refuses a thread whose id has changed until the stop is consumed */
        consume(thread->id.tid);
    if (!tracee_read_registers(thread->id.tid, &registers))
        return; /* killed since */

    if (event == PTRACE_EVENT_EXEC) {
        thread = follow_exec_id(tracer, thread);
        begin_program(tracer, thread, &registers);
    } else if (event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK || event == PTRACE_EVENT_CLONE) {
        handle_creation(tracer, thread);
    }
    if (!thread->stack_top)
        thread->stack_top = registers.sp;
    /* Any stop uses up an interrupt. */
    thread->is_new = thread->is_interrupted = false;
    thread->is_listening = event == PTRACE_EVENT_STOP && (status & 0xff) != SIGTRAP;
    thread->is_exiting = event == PTRACE_EVENT_EXIT;

    if (thread->process->kind == PROGRAM_PRIVILEGED) {
        if (!*tracer->gaps->privileged)
            g_strlcpy(tracer->gaps->privileged, thread->name, sizeof tracer->gaps->privileged);
        program_restart(thread->id.tid);
        detach(tracer, thread, 0);
        return;
    }
    if (status == CALL_STOP_SIGNAL && starts_leak_check(thread, &registers)) {
        make_way_for_leak_check(tracer, thread);
        return;
    }
    sleepers_capture(tracer, thread, &registers);
    if (thread->is_exiting)
        sampling_capture_exit(tracer, thread, &registers);
    bool has_sample = !thread->is_exiting && sampling_capture(tracer, thread, &registers);
    if (repair_call(tracer, thread, &registers, status) && thread->process->is_leaving) {
        detach(tracer, thread, signal_number);
        return;
    }
    resume(thread, signal_number);
    if (has_sample)
        sampling_deliver(tracer, thread);
}

/* Our reaping a process sends its parent SIGCHLD, which wakes one thread, while any thread may take the signal, and one
 * that is leaving a stop does. The woken one would then return EINTR without a stop. So those that may be leaving a
 * stop are held back until the woken one has been interrupted. */
static void reap_process(struct tracer *tracer, pid_t pid, pid_t creator_tid)
{
    struct thread *creator = tracer_find(tracer, creator_tid);
    if (creator && !creator->watch.sighted_ns)
        sampling_poll(creator, clock_now_ns()); /* it may just have begun a new wait, on seeing a pipe close */
    if (!creator || creator->process->thread_count == 1) {
        consume(pid);
        return;
    }
    VEC_EACH(other, &tracer->threads)
        if ((*other)->process == creator->process && !(*other)->watch.asleep_since_ns)
            thread_interrupt(*other);
    consume(pid);

    /* The kernel wakes the creator if that is free to take the signal. */
    if (!creator->is_interrupted && !creator->is_exiting && creator->watch.state.letter != 't' &&
        !repair_needs_tracer(&creator->repair)) {
        thread_interrupt(creator);
        return;
    }
    VEC_EACH(other, &tracer->threads) {
        struct task_state state;
        if ((*other)->process == creator->process && !(*other)->is_interrupted &&
            task_read_state(&(*other)->files, &state) && state.letter == 'R')
            thread_interrupt(*other);
    }
}

static void handle_death(struct tracer *tracer, pid_t tid)
{
    struct thread *thread = tracer_find(tracer, tid);
    struct process process = thread ? *thread->process : (struct process){0};
    if (thread)
        forget(tracer, thread);
    if (tid == tracer->child->pid)
        child_reap(tracer->child);
    else if (tid == process.pid)
        reap_process(tracer, tid, process.creator_tid);
    else
        consume(tid);
    release_held_thread(tracer, process.pid, process.held_tid);
}

bool events_handle_next(struct tracer *tracer, pid_t tid)
{
    siginfo_t event;
    if (!peek(tid, &event) || !event.si_pid)
        return false;
    if (event.si_code == CLD_TRAPPED || event.si_code == CLD_STOPPED) {
        struct thread *thread = tracer_find(tracer, event.si_pid);
        tracer_expect(tracer, event.si_pid);
        handle_stop(tracer, thread ? thread : adopt(tracer, event.si_pid, NULL), event.si_status);
    } else {
        handle_death(tracer, event.si_pid);
    }
    return true;
}

#include "capture/ptrace/repair.h"

#include "base/clock.h"
#include "capture/ptrace/task_files.h"

#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>

#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))
#define IGNORED_BY_DEFAULT (SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH))

enum {
    KERNEL_RESTART_FIRST = 512, /* ERESTARTSYS to ERESTART_RESTARTBLOCK, which only tracers see */
    KERNEL_RESTART_LAST = 516,
    HANDLER_CALL_LIMIT = 64, /* a handler may never return */
};

static bool is_at_settled_result(const struct repair *repair, const struct registers *registers)
{
    return repair->settled.calls_left && repair->settled.pc == registers->pc && repair->settled.sp == registers->sp;
}

static void settle(struct repair *repair)
{
    repair->phase = REPAIR_IDLE;
    repair->settled.calls_left = HANDLER_CALL_LIMIT;
    repair->settled.handlers = 0;
    repair->settled.pc = repair->at_return.pc;
    repair->settled.sp = repair->at_return.sp;
}

/* Whether a call is cut short, newly or still. */
static bool examine(struct repair *repair, const struct repair_stop *stop)
{
    if (repair->phase != REPAIR_IDLE)
        return true;
    struct system_call call = tracee_presume_call(stop->registers);
    if (!cut_call_is_possible(&call) || is_at_settled_result(repair, stop->registers) ||
        !tracee_confirm_call(stop->tid, stop->registers, &call))
        return false;
    repair->remedy = cut_call_remedy(stop->tid, &call);
    repair->at_return = *stop->registers;
    repair->call = call;
    repair->muted_signals = 0;
    /* The margin covers the drift between our clock and the kernel's: a time-out may end late, but never early. */
    uint64_t timeout_ns = repair->remedy.timeout_ns == UNKNOWN_TIMEOUT ? 0 : repair->remedy.timeout_ns;
    repair->deadline_ns = timeout_ns ? stop->asleep_since_ns + timeout_ns + timeout_ns / 1024 : 0;
    return repair->remedy.kind != REMEDY_NONE;
}

/* Should hotlens be killed during such a call, ending the program is better than letting it corrupt its data. */
static void tie_to_tracer(const struct repair *repair, pid_t tid, bool is_tied)
{
    if (repair->remedy.needs_tracer)
        ptrace(PTRACE_SETOPTIONS, tid, 0, TRACE_OPTIONS | (is_tied ? PTRACE_O_EXITKILL : 0));
}

static void cancel(struct repair *repair, pid_t tid)
{
    if (repair->phase == REPAIR_ARMED) {
        tracee_return_from_call(tid, &repair->at_return, repair->call.result);
        tie_to_tracer(repair, tid, false);
    }
    settle(repair);
}

static void arm(struct repair *repair, const struct repair_stop *stop)
{
    if (stop->is_last && repair->remedy.kind == REMEDY_CONTINUE) {
        cancel(repair, stop->tid);
        return;
    }
    if (stop->is_last)
        repair->muted_signals = 0;
    if (repair->phase == REPAIR_ARMED)
        return;
    tie_to_tracer(repair, stop->tid, true);
    tracee_repeat_call(stop->tid, &repair->at_return, &repair->remedy.call);
    repair->phase = REPAIR_ARMED;
}

void repair_at_interrupt(struct repair *repair, const struct repair_stop *stop)
{
    if (examine(repair, stop))
        arm(repair, stop);
}

void repair_at_group_stop(struct repair *repair, const struct repair_stop *stop)
{
    if (examine(repair, stop))
        cancel(repair, stop->tid);
}

void repair_at_signal(struct repair *repair, const struct repair_stop *stop, int signal_number)
{
    bool is_cut = examine(repair, stop);
    struct task_status status;
    if ((!is_cut && !repair->settled.calls_left) || !task_read_status(stop->tid, &status))
        return;
    uint64_t bit = SIGNAL_BIT(signal_number);
    bool is_ignored = bit & (status.ignored_signals | IGNORED_BY_DEFAULT) & ~status.caught_signals;
    if (is_cut && is_ignored) {
        /* Each restart begins a socket's time-out anew, so a stream of these signals could put it off for ever. */
        if (repair->remedy.timeout_ns == UNKNOWN_TIMEOUT)
            repair->muted_signals |= bit;
        arm(repair, stop);
    } else if (is_cut) {
        cancel(repair, stop->tid);
    }
    if (bit & status.caught_signals)
        repair->settled.handlers++;
}

static void enter_repeated_call(struct repair *repair, pid_t tid)
{
    repair->phase = REPAIR_IN_CALL;
    if (!repair->muted_signals || ptrace(PTRACE_GETSIGMASK, tid, sizeof repair->own_mask, &repair->own_mask) != 0)
        return;
    uint64_t mask = repair->own_mask | repair->muted_signals;
    ptrace(PTRACE_SETSIGMASK, tid, sizeof mask, &mask);
}

/* These two return whether the call is still unfinished. */
static bool take_restart_result(struct repair *repair, pid_t tid, int64_t result)
{
    if (result == -EINTR && !repair_is_overdue(repair, clock_now_ns()))
        return true;
    if (result == -EINTR)
        tracee_return_from_call(tid, &repair->at_return, repair->remedy.timeout_result);
    else if (result == -EALREADY && repair->call.number == SYS_connect) /* a time-out, in a second call's words */
        tracee_return_from_call(tid, &repair->at_return, -EINPROGRESS);
    else if (result > 0) {
        repair->call.result = result;
        repair->remedy = cut_call_remedy(tid, &repair->call);
        if (repair->remedy.kind != REMEDY_NONE)
            return true;
    }
    repair->phase = REPAIR_IDLE;
    return false;
}

static bool take_continuation_result(struct repair *repair, pid_t tid, int64_t result)
{
    if (result > 0)
        repair->call.result += result;
    tracee_return_from_call(tid, &repair->at_return, repair->call.result);
    tie_to_tracer(repair, tid, false);

    if (result == -EINTR || (result <= -KERNEL_RESTART_FIRST && result >= -KERNEL_RESTART_LAST))
        return true;
    if (result <= 0) { /* the end of the file, an error or a time-out: the count is short of itself */
        settle(repair);
        return false;
    }
    repair->remedy = cut_call_remedy(tid, &repair->call);
    if (repair->remedy.kind == REMEDY_NONE)
        repair->phase = REPAIR_IDLE;
    return repair->remedy.kind != REMEDY_NONE;
}

static bool leave_repeated_call(struct repair *repair, pid_t tid, int64_t result)
{
    if (repair->muted_signals)
        ptrace(PTRACE_SETSIGMASK, tid, sizeof repair->own_mask, &repair->own_mask);
    bool is_unfinished = repair->remedy.kind == REMEDY_RESTART ? take_restart_result(repair, tid, result)
                                                               : take_continuation_result(repair, tid, result);
    if (is_unfinished)
        repair->phase = REPAIR_CUT_AGAIN;
    return is_unfinished;
}

static void note_own_call(struct repair *repair, const struct registers *registers, long number)
{
    if (!repair->settled.calls_left)
        return;
    if (number == SYS_rt_sigreturn && repair->settled.handlers)
        repair->settled.handlers--;
    else if (!repair->settled.handlers || is_at_settled_result(repair, registers))
        repair->settled.calls_left = 0;
    else
        repair->settled.calls_left--;
}

bool repair_at_call_stop(struct repair *repair, const struct repair_stop *stop)
{
    struct system_call call = tracee_presume_call(stop->registers);
    if (repair->phase == REPAIR_IN_CALL)
        return leave_repeated_call(repair, stop->tid, call.result);
    /* An exit stop uses up an interrupt, and the repair needs a stop of that kind. */
    if (!tracee_is_entering_call(stop->registers))
        return cut_call_is_possible(&call) && !is_at_settled_result(repair, stop->registers);
    if (repair->phase == REPAIR_ARMED)
        enter_repeated_call(repair, stop->tid);
    else
        note_own_call(repair, stop->registers, call.number);
    return false;
}

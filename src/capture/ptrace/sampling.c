#include "capture/ptrace/sampling.h"

#include "base/clock.h"
#include "capture/ptrace/sleepers.h"
#include "capture/ptrace/weight.h"

#include <errno.h>
#include <sched.h>

#define LONGEST_ACTIVITY_NS (200 * NS_PER_MS)
#define LONGEST_SKID_NS 50000
#define OUR_WAKING_NS 10000 /* from taking a CPU to the start of the tick */

enum {
    ACTIVE_DUTY = 50,          /* a thread that runs for one part in so many is polled at every tick */
    QUIET_POLLS_PER_TICK = 32, /* the others take turns */
    ABOVE_STACK_TOP = 256,     /* a start routine may pop what it was given */
    UNSEEN_PERIODS = 8,        /* more unseen time than this is reported as such, and not passed on */
    LONG_LIFE_SAMPLES = 2,
    PERIODS_PER_SKID = 50, /* one sample in so many may be a call that was seen from another CPU */
    BLIND_PERIODS = 16,
    PERIODS_AFTER_BLINDNESS = 200,
};

struct leftovers {
    int64_t balance_ns;
    uint64_t exiting_ns; /* used after exit stops */
};

struct capture {
    struct user_sample sample;
    uint64_t registers[PERF_REGISTER_LIMIT];
    bool is_checked;
    uint8_t stack[];
};

void sampling_begin(struct tracer *tracer)
{
    tracer->capture = g_malloc(sizeof *tracer->capture + tracer->plan.stack_bytes);
    tracer->leftovers_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

void sampling_end(struct tracer *tracer)
{
    g_free(tracer->capture);
    g_hash_table_unref(tracer->leftovers_by_name);
}

bool sampling_poll(struct thread *thread, uint64_t now_ns)
{
    struct thread_watch *watch = &thread->watch;
    struct task_times times;
    watch->polled_ns = now_ns;
    if (!task_read_times(&thread->files, &times))
        return false;
    /* The state costs several times as much to read, and a sleeper that has not been on a CPU is of no interest. */
    if (watch->asleep_since_ns && times.slices == watch->asleep_slices)
        return false;

    uint64_t active_ns = MAX(watch->active_until_ns, now_ns) + (times.cpu_ns - watch->polled.cpu_ns) * ACTIVE_DUTY;
    watch->active_until_ns = MIN(active_ns, now_ns + LONGEST_ACTIVITY_NS);
    watch->polled = times;
    if (!task_read_state(&thread->files, &watch->state))
        return false;
    if (watch->state.letter != 't') { /* a stop that we have yet to see may be what woke it */
        watch->asleep_since_ns = watch->state.letter == 'R' ? 0 : clock_now_ns();
        watch->asleep_slices = times.slices;
    }
    return watch->state.letter == 'R';
}

static bool is_due_for_poll(const struct tracer *tracer, const struct thread *thread)
{
    size_t turns = tracer->threads.count / QUIET_POLLS_PER_TICK + 1;
    return !thread->watch.asleep_since_ns || tracer->tick_began_ns < thread->watch.active_until_ns ||
           (thread->index + tracer->ticks) % turns == 0;
}

static bool stops_at_every_call(const struct thread *thread)
{
    return thread->process->kind == PROGRAM_LEAK_CHECKED;
}

bool sampling_needs_own_cpu(const struct tracer *tracer, const struct thread *thread)
{
    uint64_t cpu_ns = thread->watch.polled.cpu_ns;
    return !stops_at_every_call(thread) &&
           thread->watch.skid_until_ns > cpu_ns + PERIODS_PER_SKID * tracer->plan.period_ns &&
           cpu_ns >= thread->watch.blind_until_ns;
}

/* Some schedulers let a short burst finish before they run us, and then it can be seen only from another CPU. */
static void notice_blindness(const struct tracer *tracer, struct thread *thread)
{
    struct thread_watch *watch = &thread->watch;
    uint64_t period_ns = tracer->plan.period_ns;
    if (sampling_needs_own_cpu(tracer, thread) &&
        watch->polled.cpu_ns > watch->stopped.cpu_ns + 2 * watch->sighted_gap_ns + BLIND_PERIODS * period_ns)
        watch->blind_until_ns = watch->polled.cpu_ns + PERIODS_AFTER_BLINDNESS * period_ns;
}

enum visit sampling_visit(struct tracer *tracer, struct thread *thread)
{
    struct thread_watch *watch = &thread->watch;
    if (thread->is_new || thread->is_listening || thread->is_exiting || !is_due_for_poll(tracer, thread))
        return VISIT_NOTHING;
    uint64_t now_ns = clock_now_ns();
    uint64_t gap_ns = watch->polled_ns ? now_ns - watch->polled_ns : tracer->plan.period_ns;
    bool is_in_repair = thread->repair.phase != REPAIR_IDLE;
    if (thread->is_interrupted || (is_in_repair && watch->sighted_ns)) {
        watch->polled_ns = now_ns;
        return VISIT_NOTHING;
    }
    /* One that has not had a CPU since its last sample is where it was, and stopping it again would starve it. */
    bool is_running = sampling_poll(thread, now_ns) && watch->polled.slices != watch->stopped.slices;
    if (tracer->plan.finds_waits && sleepers_visit(tracer, thread, now_ns))
        return VISIT_WOKEN;
    if (tracer->plan.drain_kernel)
        return VISIT_NOTHING;
    /* One that stops at every system call keeps us awake, so ticks tend to come while it is stopped for us. */
    is_running |= stops_at_every_call(thread) && (watch->state.letter == 't' || watch->state.letter == 'R') &&
                  watch->polled.cpu_ns >= watch->stopped.cpu_ns + tracer->plan.period_ns;
    watch->sighted_gap_ns += is_running ? gap_ns : 0;
    notice_blindness(tracer, thread);
    if (!is_running)
        return VISIT_NOTHING;
    if (is_in_repair) { /* it stops when the call returns */
        watch->sighted_ns = thread->repair.remedy.kind == REMEDY_CONTINUE ? now_ns : 0;
        return VISIT_NOTHING;
    }
    watch->is_sighted_nearby = (int)watch->state.cpu == sched_getcpu();
    if (!watch->is_sighted_nearby && sampling_needs_own_cpu(tracer, thread))
        return VISIT_TOO_FAR;
    watch->sighted_ns = now_ns;
    watch->sighted_lag_ns = now_ns - tracer->tick_began_ns;
    watch->sighted_late_ns = tracer->tick_late_ns;
    thread_interrupt(thread);
    return VISIT_INTERRUPTED;
}

uint64_t sampling_asleep_since(struct thread *thread)
{
    struct task_times times;
    bool was_woken_once = thread->watch.asleep_since_ns && task_read_times(&thread->files, &times) &&
                          times.slices == thread->watch.asleep_slices + 1;
    return was_woken_once ? thread->watch.asleep_since_ns : clock_now_ns();
}

/* A sleep that times out is often woken by the same timer interrupt as we are. */
static bool may_have_timed_out(const struct system_call *call)
{
    return call->result == 0 || call->result == -ETIMEDOUT || call->result == -EAGAIN;
}

/* Decides what a stop says about where the thread's CPU time goes. `covered_ns` is 0 if it says nothing. */
static struct sighting judge(const struct tracer *tracer, struct thread *thread, const struct registers *registers,
                             const struct task_times *times, uint64_t now_ns)
{
    struct thread_watch *watch = &thread->watch;
    uint64_t period_ns = tracer->plan.period_ns;
    uint64_t used_ns = times->cpu_ns - watch->stopped.cpu_ns;
    if (thread->repair.phase != REPAIR_IDLE)
        return (struct sighting){.covered_ns = (int64_t)used_ns, .is_at_sleep = true};

    /* A long call stops only when it returns, and may lose the CPU meanwhile. */
    uint64_t delay_ns = now_ns - watch->sighted_ns;
    uint64_t queued_ns = times->queued_ns - watch->polled.queued_ns;
    uint64_t ran_on_ns = MIN(delay_ns - MIN(delay_ns, queued_ns), times->cpu_ns - watch->polled.cpu_ns);
    bool kept_cpu = times->slices == watch->polled.slices || ran_on_ns > period_ns / 2;
    uint64_t our_turn_ns = delay_ns + watch->sighted_lag_ns + OUR_WAKING_NS;
    bool lost_cpu_to_us = watch->is_sighted_nearby && queued_ns < our_turn_ns;
    /* On a busy CPU our timer preempts it, and then another task may run before we do. */
    bool lost_cpu_to_timer = watch->is_sighted_nearby && queued_ns < our_turn_ns + watch->sighted_late_ns;
    struct sighting sighting = {.was_on_cpu = kept_cpu || lost_cpu_to_us};
    /* Being preempted from another CPU has the same skid as being interrupted from there. */
    if (!kept_cpu && !lost_cpu_to_timer && sampling_needs_own_cpu(tracer, thread))
        return sighting;

    if (tracee_is_at_call(thread->id.tid, registers)) {
        uint64_t elapsed_ns = now_ns - watch->stopped_ns;
        bool has_slept = used_ns + (times->queued_ns - watch->stopped.queued_ns) < elapsed_ns - elapsed_ns / 8;
        struct system_call call = tracee_presume_call(registers);
        sighting.is_at_sleep = has_slept && call_is_a_wait(call.number);
        /* It was queueing for a CPU, after a sleep or after waking another thread. */
        if (has_slept && !kept_cpu && (sighting.is_at_sleep || !stops_at_every_call(thread)) &&
            (!lost_cpu_to_us || (sighting.is_at_sleep && may_have_timed_out(&call))))
            return sighting;
        if (!lost_cpu_to_us && ran_on_ns < LONGEST_SKID_NS && times->cpu_ns >= watch->blind_until_ns)
            watch->skid_until_ns = MAX(watch->skid_until_ns, times->cpu_ns) + PERIODS_PER_SKID * period_ns;
    }
    sighting.covered_ns = (int64_t)MIN(watch->sighted_gap_ns + ran_on_ns, MAX(used_ns, period_ns));
    return sighting;
}

static struct leftovers *leftovers_of(struct tracer *tracer, const struct thread *thread)
{
    struct leftovers *leftovers = g_hash_table_lookup(tracer->leftovers_by_name, thread->name);
    if (!leftovers) {
        leftovers = g_new0(struct leftovers, 1);
        g_hash_table_insert(tracer->leftovers_by_name, g_strdup(thread->name), leftovers);
    }
    return leftovers;
}

/* Among threads too short to be sampled every time, those that are stand for the others. */
static int64_t inherit_balance(struct tracer *tracer, struct thread *thread)
{
    struct leftovers *leftovers = leftovers_of(tracer, thread);
    int64_t limit_ns = WEIGHT_SLACK_PERIODS * (int64_t)tracer->plan.period_ns;
    int64_t share_ns = CLAMP(leftovers->balance_ns, -limit_ns, limit_ns);
    leftovers->balance_ns -= share_ns;
    thread->watch.charged_ns -= share_ns;
    thread->watch.has_samples = true;
    return share_ns;
}

static void copy_state(struct tracer *tracer, const struct thread *thread, const struct registers *registers)
{
    struct capture *capture = tracer->capture;
    size_t wanted = registers->is_32_bit ? 0 : tracer->plan.stack_bytes;
    uint64_t live = thread->stack_top + ABOVE_STACK_TOP - registers->sp; /* huge on another stack */
    size_t size = wanted ? tracee_read_memory(thread->id.tid, registers->sp, capture->stack, MIN(live, wanted)) : 0;
    tracee_perf_registers(registers, capture->registers);
    capture->sample = (struct user_sample){
        .task = thread->id,
        .time_ns = clock_now_ns(),
        .cpu = thread->watch.state.cpu,
        .ip = registers->pc,
        .is_32_bit = registers->is_32_bit,
        .registers = capture->registers,
        .stack = capture->stack,
        .stack_size = size,
        .stack_is_whole = size && size < wanted,
    };
}

static bool check_code(struct tracer *tracer, struct thread *thread)
{
    struct thread_watch *watch = &thread->watch;
    bool may_have_grown = thread->process->thread_count > 1 || watch->state.page_faults != watch->checked_faults;
    watch->checked_faults = watch->state.page_faults;
    return code_map_check(&thread->process->code, &tracer->capture->sample, may_have_grown, tracer->feed);
}

bool sampling_capture(struct tracer *tracer, struct thread *thread, const struct registers *registers)
{
    struct thread_watch *watch = &thread->watch;
    struct task_times times;
    if (!watch->sighted_ns || thread->repair.phase == REPAIR_ARMED || !task_read_times(&thread->files, &times))
        return false;
    uint64_t now_ns = clock_now_ns();
    struct sighting sighting = judge(tracer, thread, registers, &times, now_ns);
    if (times.cpu_ns - watch->polled.cpu_ns > LONGEST_SKID_NS && times.slices != watch->polled.slices)
        task_read_state(&thread->files, &watch->state); /* it has run on since the poll */
    watch->sighted_ns = watch->sighted_gap_ns = 0;
    watch->stopped = times;
    watch->stopped_ns = now_ns;
    if (!sighting.covered_ns)
        return false;

    if (!watch->has_samples && !sighting.is_at_sleep) {
        int64_t inherited_ns = inherit_balance(tracer, thread);
        sighting.covered_ns += MAX(inherited_ns, 0);
    }
    sighting.was_on_cpu &= times.cpu_ns >= tracer->plan.period_ns; /* a young thread may never repay an advance */
    int64_t weight_ns =
        sample_weight((int64_t)times.cpu_ns - watch->charged_ns, sighting, (int64_t)tracer->plan.period_ns);
    if (!weight_ns)
        return false;
    copy_state(tracer, thread, registers);
    tracer->capture->sample.period = (uint64_t)weight_ns;
    tracer->capture->is_checked = code_map_needs_stop(&thread->process->code, registers->pc);
    if (tracer->capture->is_checked)
        check_code(tracer, thread);
    return true;
}

static void feed_name(struct tracer *tracer, struct thread *thread, const struct user_sample *sample)
{
    const char *name = thread->watch.state.name;
    if (thread->watch.state.letter && !g_str_equal(name, thread->name)) {
        g_strlcpy(thread->name, name, sizeof thread->name);
        feed_comm(tracer->feed, sample->time_ns, thread->id, name, false);
    }
}

struct user_sample *sampling_copy_for_wait(struct tracer *tracer, struct thread *thread,
                                           const struct registers *registers)
{
    copy_state(tracer, thread, registers);
    if (!tracer->plan.drain_kernel) {
        check_code(tracer, thread);
        feed_name(tracer, thread, &tracer->capture->sample);
    }
    return &tracer->capture->sample;
}

static void feed_sample(struct tracer *tracer, struct thread *thread, const struct user_sample *sample)
{
    feed_name(tracer, thread, sample);
    feed_user_sample(tracer->feed, sample);
    thread->watch.charged_ns += (int64_t)sample->period;
}

void sampling_deliver(struct tracer *tracer, struct thread *thread)
{
    /* If code was swapped around the time of the sample, nobody can say which it was in. Its time goes to the next. */
    if (tracer->capture->is_checked || check_code(tracer, thread))
        feed_sample(tracer, thread, &tracer->capture->sample);
}

/* Freeing a large address space takes long, and no stop comes after it, so the stack is kept until its cost is known.
 */
void sampling_capture_exit(struct tracer *tracer, struct thread *thread, const struct registers *registers)
{
    struct thread_watch *watch = &thread->watch;
    task_read_times(&thread->files, &watch->stopped);
    bool is_worth_it = thread->process->code.checks >= LONG_LIFE_SAMPLES ||
                       leftovers_of(tracer, thread)->exiting_ns >= tracer->plan.period_ns;
    if (!is_worth_it || watch->at_exit)
        return;
    copy_state(tracer, thread, registers);
    code_map_check(&thread->process->code, &tracer->capture->sample, false, tracer->feed);
    watch->at_exit = g_memdup2(tracer->capture, sizeof *tracer->capture + tracer->capture->sample.stack_size);
    watch->at_exit->sample.registers = watch->at_exit->registers;
    watch->at_exit->sample.stack = watch->at_exit->stack;
}

void sampling_settle(struct tracer *tracer, struct thread *thread)
{
    struct thread_watch *watch = &thread->watch;
    g_autofree struct capture *at_exit = g_steal_pointer(&watch->at_exit);
    struct task_times times;
    sleepers_end(tracer, thread, clock_now_ns());
    if (!tracer->has_execd || tracer->plan.drain_kernel || !task_read_times(&thread->files, &times))
        return;
    struct leftovers *leftovers = leftovers_of(tracer, thread);
    uint64_t exiting_ns = thread->is_exiting ? times.cpu_ns - watch->stopped.cpu_ns : 0;
    leftovers->exiting_ns += exiting_ns;
    leftovers->balance_ns += (int64_t)(times.cpu_ns - exiting_ns) - watch->charged_ns;

    if (at_exit && leftovers->exiting_ns >= tracer->plan.period_ns / 2) {
        at_exit->sample.time_ns = clock_now_ns();
        at_exit->sample.period = leftovers->exiting_ns;
        feed_sample(tracer, thread, &at_exit->sample);
        leftovers->exiting_ns = 0;
    }
    /* A sample with no place keeps the total right, and the gap in sight. */
    int64_t unseen_ns = leftovers->balance_ns + (int64_t)leftovers->exiting_ns;
    if (unseen_ns > UNSEEN_PERIODS * (int64_t)tracer->plan.period_ns) {
        copy_state(tracer, thread, &(struct registers){0});
        tracer->capture->sample.period = (uint64_t)unseen_ns;
        tracer->gaps->placeless_ns += (uint64_t)unseen_ns;
        feed_sample(tracer, thread, &tracer->capture->sample);
        *leftovers = (struct leftovers){0};
    }
}

/* The figures of zones, frames, gauges and schedules. */
#include "analysis/diff/comparison.h"
#include "base/clock.h"
#include "model/schedule.h"

/* One preemption can add this much to any stretch of time. */
static const double DISTURBANCE_NS = NS_PER_MS;

static struct measure time_measure(enum subject subject, const char *event, bool is_main)
{
    return (struct measure){subject, event, VALUE_NANOSECONDS, .jitter = DISTURBANCE_NS, .is_main = is_main};
}

/* Of many stretches, each of which may have been disturbed. */
static struct measure mean_measure(enum subject subject, const char *event, bool is_main, double count)
{
    struct measure measure = time_measure(subject, event, is_main);
    measure.jitter /= MAX(count, 1);
    measure.is_level = true;
    return measure;
}

/* Threads are told apart by name, since their numbers change with every run. */
static void gather_by_thread(struct gatherer *gatherer, struct measure measure, enum thread_state state)
{
    const struct schedule *schedule = gatherer->view.run->schedule;
    double total = 0;
    VEC_EACH(thread, &schedule->threads)
        total += thread->is_chosen ? (double)(state ? thread->state_ns[state] : thread->switches) : 0;
    /* Around a command, the whole machine's total is mostly that of other programs. */
    struct measure sum = measure;
    sum.is_main &= !gatherer->view.run->facts.has_exit_status || schedule->is_partial || schedule->chooses_threads;
    gather_total(gatherer, sum, (struct reading){.grain = 1}, total);
    measure.subject = SUBJECT_THREAD;
    uint32_t id = gather_measure(gatherer, measure, (struct reading){.whole = total, .grain = 1});
    VEC_EACH(thread, &schedule->threads)
        if (thread->is_chosen)
            gather_value(gatherer, id, thread->name ? thread->name : UNKNOWN_FUNCTION_NAME,
                         (double)(state ? thread->state_ns[state] : thread->switches));
}

static void gather_schedule(struct gatherer *gatherer)
{
    static const char *const waits[THREAD_STATE_COUNT] = {
        [THREAD_RUNNABLE] = "runnable_ns", [THREAD_SLEEPING] = "sleeping_ns", [THREAD_BLOCKED] = "blocked_ns"};
    const struct schedule *schedule = gatherer->view.run->schedule;
    if (!schedule_has(schedule, SCHED_EVENT_SWITCH))
        return;
    gather_by_thread(gatherer, time_measure(SUBJECT_TOTAL, "run_ns", true), THREAD_RUNNING);
    for (enum thread_state state = THREAD_RUNNABLE; state <= THREAD_BLOCKED; state++) {
        struct measure measure = time_measure(SUBJECT_TOTAL, waits[state], false);
        measure.steadiness = ERRATIC;
        measure.sense = state == THREAD_SLEEPING ? MORE_IS_NEITHER : MORE_IS_WORSE; /* an idle worker sleeps too */
        gather_by_thread(gatherer, measure, state);
    }
    gather_by_thread(gatherer,
                     (struct measure){SUBJECT_TOTAL, "switches", VALUE_COUNT, .steadiness = ERRATIC, .jitter = 10},
                     THREAD_UNKNOWN);
    struct lengths latency = {0};
    VEC_EACH(thread, &schedule->threads) {
        latency.count += thread->is_chosen ? thread->latency.count : 0;
        latency.total_ns += thread->is_chosen ? thread->latency.total_ns : 0;
    }
    struct measure measure = mean_measure(SUBJECT_METRIC, "wakeup_latency_ns", false, (double)latency.count);
    measure.steadiness = ERRATIC;
    if (latency.count)
        gather_total(gatherer, measure, (struct reading){0}, (double)latency.total_ns / (double)latency.count);
}

void gather_timeline(struct gatherer *gatherer)
{
    gather_schedule(gatherer);
}

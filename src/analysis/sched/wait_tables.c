/* What threads waited for, and because of whom. */
#include "analysis/sched/rows.h"
#include "analysis/sched/tables.h"

static bool has_wakeups(const struct run *run)
{
    return run_has_switches(run) && schedule_has_wakeups(run->schedule);
}

/* Those that the machine kept waiting come first. */
static uint64_t weigh_waiting(const struct sched_thread *thread)
{
    const uint64_t *times = thread->state_ns;
    return times[THREAD_RUNNABLE] +
           (times[THREAD_RUNNING] || times[THREAD_RUNNABLE] || times[THREAD_SLEEPING] || times[THREAD_BLOCKED]);
}

static void fill_states(struct view *view, struct table *table)
{
    ordered_rows rows = sched_rank_threads(view, table, weigh_waiting);
    VEC_EACH(row, &rows) {
        const struct sched_thread *thread = &view->run->schedule->threads.items[row->id];
        const uint64_t *times = thread->state_ns;
        table_add_row(table, NANOSECONDS_VALUE(times[THREAD_RUNNING]),
                      measured(has_wakeups(view->run), NANOSECONDS_VALUE(times[THREAD_RUNNABLE])),
                      NANOSECONDS_VALUE(thread->preempted_ns), NANOSECONDS_VALUE(times[THREAD_SLEEPING]),
                      measured(!view->run->schedule->is_blind_to_blocking, NANOSECONDS_VALUE(times[THREAD_BLOCKED])),
                      THREAD_CELLS(thread));
    }
    vec_clear(&rows);
}

const struct table_kind thread_states_table = {"thread_states",
                                               "Thread states",
                                               (const struct column[]){{"running_ns", "Running", COLUMN_PLAIN},
                                                                       {"runnable_ns", "Runnable", COLUMN_PLAIN},
                                                                       {"preempted_ns", "Preempted", COLUMN_PLAIN},
                                                                       {"sleeping_ns", "Sleeping", COLUMN_PLAIN},
                                                                       {"blocked_ns", "Blocked", COLUMN_PLAIN},
                                                                       THREAD_COLUMNS,
                                                                       {0}},
                                               fill_states,
                                               run_has_switches,
                                               .is_for_whole_run = true};

static uint64_t weigh_latency(const struct sched_thread *thread)
{
    return thread->latency.max_ns + (thread->latency.count > 0);
}

static struct value latency_percentile(const struct sched_thread *thread, double share)
{
    uint64_t latency_ns = histogram_percentile(&thread->latencies, share);
    return NANOSECONDS_VALUE(CLAMP(latency_ns, thread->latency.min_ns, thread->latency.max_ns));
}

static void fill_latencies(struct view *view, struct table *table)
{
    ordered_rows rows = sched_rank_threads(view, table, weigh_latency);
    VEC_EACH(row, &rows) {
        const struct sched_thread *thread = &view->run->schedule->threads.items[row->id];
        table_add_row(table, COUNT_VALUE(thread->latency.count), mean_length(&thread->latency),
                      latency_percentile(thread, 0.5), latency_percentile(thread, 0.99),
                      NANOSECONDS_VALUE(thread->latency.max_ns), NANOSECONDS_VALUE(thread->worst_latency_at_ns),
                      THREAD_CELLS(thread));
    }
    vec_clear(&rows);
}

const struct table_kind wakeup_latency_table = {"wakeup_latency",
                                                "Wake-up latency",
                                                (const struct column[]){{"wakeups", "Wake-ups", COLUMN_PLAIN},
                                                                        {"avg_ns", NULL, COLUMN_PLAIN},
                                                                        {"p50_ns", "p50", COLUMN_PLAIN},
                                                                        {"p99_ns", "p99", COLUMN_PLAIN},
                                                                        {"max_ns", "Worst", COLUMN_PLAIN},
                                                                        {"max_at_ns", "At", COLUMN_PLAIN},
                                                                        THREAD_COLUMNS,
                                                                        {0}},
                                                fill_latencies,
                                                has_wakeups,
                                                .is_for_whole_run = true};

static void add_pair_rows(struct view *view, struct table *table, const sched_pairs *pairs, bool by_wait)
{
    const struct sched_thread *threads = view->run->schedule->threads.items;
    ordered_rows rows = {0};
    for (uint32_t id = 0; id < pairs->count; id++) {
        const struct sched_pair *pair = &pairs->items[id];
        bool is_chosen =
            threads[pair->thread].is_chosen || (pair->cause_kind == CAUSE_THREAD && threads[pair->cause].is_chosen);
        if (pair->count && is_chosen)
            vec_push(&rows, (struct ordered_row){0, by_wait ? pair->wait_ns : pair->count,
                                                 (uint64_t)threads[pair->thread].tid, id});
    }
    ordered_rows_rank(&rows, view, table);
    VEC_EACH(row, &rows) {
        const struct sched_pair *pair = &pairs->items[row->id];
        table_add_row(table, COUNT_VALUE(pair->count), NANOSECONDS_VALUE(pair->wait_ns),
                      pair->cause_kind == CAUSE_THREAD ? INTEGER_VALUE(threads[pair->cause].tid) : NULL_VALUE,
                      text_value(sched_cause_name(view, pair)), INTEGER_VALUE(threads[pair->thread].tid),
                      text_value(threads[pair->thread].name));
    }
    vec_clear(&rows);
}

static void fill_wakeups(struct view *view, struct table *table)
{
    add_pair_rows(view, table, &view->run->schedule->wakeups, false);
}

static void fill_preemptions(struct view *view, struct table *table)
{
    add_pair_rows(view, table, &view->run->schedule->preemptions, true);
}

static bool knows_preempters(const struct run *run)
{
    return run_has_switches(run) && !run->schedule->is_partial;
}

const struct table_kind wakeups_table = {"wakeups",
                                         "Who wakes whom",
                                         (const struct column[]){{"count", "Times", COLUMN_PLAIN},
                                                                 {"wait_ns", "Then waited", COLUMN_PLAIN},
                                                                 {"by_tid", "TID", COLUMN_PLAIN},
                                                                 {"by", "Waker", COLUMN_PLAIN},
                                                                 {"tid", "TID", COLUMN_PLAIN},
                                                                 {"thread", "Woken", COLUMN_PLAIN},
                                                                 {0}},
                                         fill_wakeups,
                                         has_wakeups,
                                         .is_for_whole_run = true};

const struct table_kind preemptions_table = {"preemptions",
                                             "Who preempts whom",
                                             (const struct column[]){{"count", "Times", COLUMN_PLAIN},
                                                                     {"wait_ns", "Then waited", COLUMN_PLAIN},
                                                                     {"by_tid", "TID", COLUMN_PLAIN},
                                                                     {"by", "Preempter", COLUMN_PLAIN},
                                                                     {"tid", "TID", COLUMN_PLAIN},
                                                                     {"thread", "Preempted", COLUMN_PLAIN},
                                                                     {0}},
                                             fill_preemptions,
                                             knows_preempters,
                                             .is_for_whole_run = true};

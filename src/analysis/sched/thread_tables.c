/* How much each thread ran, and in what pieces. */
#include "analysis/sched/rows.h"
#include "analysis/sched/tables.h"
#include "base/clock.h"

uint64_t sched_weigh_runs(const struct sched_thread *thread)
{
    /* A run can take less time than the trace's clock shows. */
    return thread->state_ns[THREAD_RUNNING] + (thread->state_ns[THREAD_RUNNING] || thread->switches);
}

static void fill_threads(struct view *view, struct table *table)
{
    const struct schedule *schedule = view->run->schedule;
    ordered_rows rows = sched_rank_threads(view, table, sched_weigh_runs);
    VEC_EACH(row, &rows) {
        const struct sched_thread *thread = &schedule->threads.items[row->id];
        uint64_t run_ns = thread->state_ns[THREAD_RUNNING];
        table_add_row(table, share_value(run_ns, schedule->length_ns), NANOSECONDS_VALUE(run_ns),
                      measured(schedule_has_irqs(schedule), NANOSECONDS_VALUE(thread->irq_ns)),
                      COUNT_VALUE(thread->switches), NANOSECONDS_VALUE(thread->longest_run_ns), THREAD_CELLS(thread));
    }
    vec_clear(&rows);
}

const struct table_kind sched_threads_table = {"threads",
                                               "Threads",
                                               (const struct column[]){{"usage", "Of a CPU", COLUMN_BAR},
                                                                       {"run_ns", "Ran", COLUMN_PLAIN},
                                                                       {"irq_ns", "Interrupted", COLUMN_OPTIONAL},
                                                                       {"switches", "Switches", COLUMN_PLAIN},
                                                                       {"longest_run_ns", "Longest", COLUMN_PLAIN},
                                                                       THREAD_COLUMNS,
                                                                       {0}},
                                               fill_threads,
                                               run_has_switches,
                                               .is_for_whole_run = true};

static uint64_t weigh_longest_run(const struct sched_thread *thread)
{
    return thread->longest_run_ns;
}

static void fill_longest_runs(struct view *view, struct table *table)
{
    const struct schedule *schedule = view->run->schedule;
    ordered_rows rows = sched_rank_threads(view, table, weigh_longest_run);
    VEC_EACH(row, &rows) {
        const struct sched_thread *thread = &schedule->threads.items[row->id];
        uint64_t stamp_ns = schedule->start_ns + thread->longest_run_at_ns;
        table_add_row(table, NANOSECONDS_VALUE(thread->longest_run_ns), NANOSECONDS_VALUE(thread->longest_run_at_ns),
                      text_value(document_text(view->document, "%" G_GUINT64_FORMAT ".%09u", stamp_ns / NS_PER_SECOND,
                                               (unsigned)(stamp_ns % NS_PER_SECOND))),
                      INTEGER_VALUE(thread->longest_run_cpu), THREAD_CELLS(thread));
    }
    vec_clear(&rows);
}

const struct table_kind longest_runs_table = {"longest_runs",
                                              "Longest runs",
                                              (const struct column[]){{"longest_run_ns", "Run", COLUMN_PLAIN},
                                                                      {"start_ns", "From", COLUMN_PLAIN},
                                                                      {"timestamp", "Timestamp", COLUMN_PLAIN},
                                                                      {"cpu", "CPU", COLUMN_PLAIN},
                                                                      THREAD_COLUMNS,
                                                                      {0}},
                                              fill_longest_runs,
                                              run_has_switches,
                                              .is_for_whole_run = true};

static uint64_t weigh_switches(const struct sched_thread *thread)
{
    return thread->switches;
}

static uint64_t weigh_migrations(const struct sched_thread *thread)
{
    return thread->migrations;
}

static void add_switch_rows(struct view *view, struct table *table, uint64_t (*weigh)(const struct sched_thread *))
{
    ordered_rows rows = sched_rank_threads(view, table, weigh);
    VEC_EACH(row, &rows) {
        const struct sched_thread *thread = &view->run->schedule->threads.items[row->id];

        table_add_row(table, COUNT_VALUE(thread->switches), COUNT_VALUE(thread->preemptions),
                      COUNT_VALUE(thread->migrations),
                      mean_nanoseconds(thread->state_ns[THREAD_RUNNING], thread->switches), THREAD_CELLS(thread));
    }
    vec_clear(&rows);
}

static void fill_switches(struct view *view, struct table *table)
{
    add_switch_rows(view, table, weigh_switches);
}

static void fill_migrations(struct view *view, struct table *table)
{
    add_switch_rows(view, table, weigh_migrations);
}

static const struct column switch_columns[] = {{"switches", "Switches", COLUMN_PLAIN},
                                               {"preemptions", "Preempted", COLUMN_PLAIN},
                                               {"migrations", "Migrations", COLUMN_PLAIN},
                                               {"mean_run_ns", "Mean run", COLUMN_PLAIN},
                                               THREAD_COLUMNS,
                                               {0}};

const struct table_kind thread_switches_table = {"thread_switches", "Most switches",  switch_columns,
                                                 fill_switches,     run_has_switches, .is_for_whole_run = true};

const struct table_kind migrations_table = {"migrations",    "Most migrations", switch_columns,
                                            fill_migrations, run_has_switches,  .is_for_whole_run = true};

struct process_sums {
    const struct sched_thread *first;
    uint64_t threads, run_ns, switches;
};

/* Threads whose process the trace does not give share one last row. */
static void fill_processes(struct view *view, struct table *table)
{
    const struct schedule *schedule = view->run->schedule;
    VEC(struct process_sums) sums = {0};
    vec_reserve(&sums, 1);
    struct id_map ids = {0};
    VEC_EACH(thread, &schedule->threads) {
        if (!thread->is_chosen)
            continue;
        uint32_t id = id_map_intern(&ids, (uintptr_t)thread->process, (uint32_t)thread->pid, sums.count);
        if (id == sums.count)
            vec_push(&sums, (struct process_sums){.first = thread});
        sums.items[id].threads++;
        sums.items[id].run_ns += thread->state_ns[THREAD_RUNNING];
        sums.items[id].switches += thread->switches;
    }
    ordered_rows rows = {0};
    for (uint32_t id = 0; id < sums.count; id++) {
        int32_t pid = sums.items[id].first->pid;
        vec_push(&rows, (struct ordered_row){0, pid > 0 ? sums.items[id].threads : 0, (uint32_t)pid, id});
    }
    ordered_rows_rank(&rows, view, table);
    VEC_EACH(row, &rows) {
        const struct process_sums *sum = &sums.items[row->id];
        table_add_row(table, COUNT_VALUE(sum->threads), NANOSECONDS_VALUE(sum->run_ns), COUNT_VALUE(sum->switches),
                      measured(sum->first->pid > 0, INTEGER_VALUE(sum->first->pid)), text_value(sum->first->process));
    }
    vec_clear(&rows);
    vec_clear(&sums);
    id_map_clear(&ids);
}

const struct table_kind process_threads_table = {"process_threads",
                                                 "Processes by number of threads",
                                                 (const struct column[]){{"threads", "Threads", COLUMN_PLAIN},
                                                                         {"run_ns", "Ran", COLUMN_PLAIN},
                                                                         {"switches", "Switches", COLUMN_PLAIN},
                                                                         {"pid", "PID", COLUMN_PLAIN},
                                                                         {"process", "Process", COLUMN_PLAIN},
                                                                         {0}},
                                                 fill_processes,
                                                 run_has_switches,
                                                 .is_for_whole_run = true};

/* Where each thread ran: on which class of core, on which CPU, and at what frequency. */
#include "analysis/sched/core_classes.h"
#include "analysis/sched/rows.h"
#include "analysis/sched/tables.h"

static uint64_t weigh_running(const struct sched_thread *thread)
{
    return thread->state_ns[THREAD_RUNNING];
}

static void fill_thread_cores(struct view *view, struct table *table)
{
    const struct schedule *schedule = view->run->schedule;
    const struct core_classes *classes = view_core_classes(view);
    if (!classes->source)
        return;
    bool exists[CORE_CLASS_COUNT + 1] = {0};
    for (size_t cpu = 0; cpu < schedule->cpus.count; cpu++)
        exists[classes->of_cpu[cpu]] = true;
    g_autofree class_times *times = sched_class_times(view);
    ordered_rows rows = sched_rank_threads(view, table, weigh_running);
    VEC_EACH(row, &rows) {
        const uint64_t *on = times[row->id];
        table_add_row(table, NANOSECONDS_VALUE(row->weight),
                      measured(exists[CORE_BIG], NANOSECONDS_VALUE(on[CORE_BIG])),
                      measured(exists[CORE_MIDDLE], NANOSECONDS_VALUE(on[CORE_MIDDLE])),
                      measured(exists[CORE_LITTLE], NANOSECONDS_VALUE(on[CORE_LITTLE])),
                      THREAD_CELLS(&schedule->threads.items[row->id]));
    }
    vec_clear(&rows);
}

const struct table_kind thread_cores_table = {"thread_cores",
                                              "Time on big, middle and little cores",
                                              (const struct column[]){{"run_ns", "Ran", COLUMN_PLAIN},
                                                                      {"big_ns", "Big", COLUMN_PLAIN},
                                                                      {"middle_ns", "Middle", COLUMN_PLAIN},
                                                                      {"little_ns", "Little", COLUMN_PLAIN},
                                                                      THREAD_COLUMNS,
                                                                      {0}},
                                              fill_thread_cores,
                                              run_has_switches,
                                              .is_for_whole_run = true};

static void fill_class_threads(struct view *view, struct table *table)
{
    const struct schedule *schedule = view->run->schedule;
    g_autofree class_times *times = sched_class_times(view);
    class_times totals = {0};
    ordered_rows rows = {0};
    for (uint32_t id = 0; id < schedule->threads.count; id++) {
        const struct sched_thread *thread = &schedule->threads.items[id];
        for (enum core_class class = 0; class < CORE_CLASS_COUNT; class ++) {
            totals[class] += times[id][class];
            if (thread->is_chosen && times[id][class])
                vec_push(&rows, (struct ordered_row){class, times[id][class], (uint64_t)thread->tid, id});
        }
    }
    ordered_rows_rank(&rows, view, table);
    VEC_EACH(row, &rows)
        table_add_row(table, text_value(core_class_names[row->group]), share_value(row->weight, totals[row->group]),
                      NANOSECONDS_VALUE(row->weight), THREAD_CELLS(&schedule->threads.items[row->id]));
    vec_clear(&rows);
}

const struct table_kind class_threads_table = {"class_threads",
                                               "Threads of each class of core",
                                               (const struct column[]){{"class", NULL, COLUMN_GROUP},
                                                                       {"share", "Share", COLUMN_BAR},
                                                                       {"run_ns", "Ran", COLUMN_PLAIN},
                                                                       THREAD_COLUMNS,
                                                                       {0}},
                                               fill_class_threads,
                                               run_has_switches,
                                               .is_for_whole_run = true};

/* For each thread, its place among the busiest plus one, or 0. The limit is on threads, so each one's shares are whole.
 */
static uint32_t *rank_of_threads(struct view *view)
{
    struct table uncounted = {0};
    ordered_rows rows = sched_rank_threads(view, &uncounted, weigh_running);
    uint32_t *ranks = g_new0(uint32_t, view->run->schedule->threads.count + 1);
    for (uint32_t i = 0; i < rows.count; i++)
        ranks[rows.items[i].id] = i + 1;
    vec_clear(&rows);
    return ranks;
}

static void add_place_rows(struct view *view, struct table *table, bool by_frequency)
{
    const struct schedule *schedule = view->run->schedule;
    const struct core_classes *classes = view_core_classes(view);
    g_autofree uint32_t *ranks = rank_of_threads(view);
    struct id_map ids = {0};
    ordered_rows rows = {0};
    vec_reserve(&rows, 1);
    for (uint32_t id = 0; id < schedule->stays.count; id++) {
        const struct sched_stay *stay = &schedule->stays.items[id];
        const struct sched_level *level = &schedule->levels.items[stay->level];
        if (!stay->run_ns || !schedule->threads.items[stay->thread].is_chosen ||
            (by_frequency && view->options->khz && level->khz != view->options->khz))
            continue;
        uint64_t place = id_pair(level->cpu, by_frequency ? level->khz : 0);
        uint32_t row = id_map_intern(&ids, place, stay->thread, rows.count);
        if (row == rows.count)
            vec_push(&rows, (struct ordered_row){ranks[stay->thread], 0, place, id});
        rows.items[row].weight += stay->run_ns;
    }
    view->top = 0;
    ordered_rows_rank(&rows, view, table);
    VEC_EACH(row, &rows) {
        const struct sched_stay *stay = &schedule->stays.items[row->id];
        const struct sched_level *level = &schedule->levels.items[stay->level];
        const struct sched_thread *thread = &schedule->threads.items[stay->thread];
        table->omitted_rows += !row->group;
        if (row->group)
            table_add_row(table, share_value(row->weight, weigh_running(thread)), NANOSECONDS_VALUE(row->weight),
                          INTEGER_VALUE(level->cpu),
                          by_frequency ? khz_value(level->khz)
                                       : text_value(core_class_names[classes->of_cpu[level->cpu]]),
                          THREAD_CELLS(thread));
    }
    vec_clear(&rows);
    id_map_clear(&ids);
}

static void fill_thread_cpus(struct view *view, struct table *table)
{
    add_place_rows(view, table, false);
}

static void fill_thread_frequencies(struct view *view, struct table *table)
{
    add_place_rows(view, table, true);
}

static bool has_runs_by_frequency(const struct run *run)
{
    return run_has_switches(run) && schedule_has(run->schedule, SCHED_EVENT_FREQUENCY);
}

const struct table_kind thread_cpus_table = {"thread_cpus",
                                             "Each thread's time by CPU",
                                             (const struct column[]){{"share", "Share", COLUMN_BAR},
                                                                     {"run_ns", "Ran", COLUMN_PLAIN},
                                                                     {"cpu", "CPU", COLUMN_PLAIN},
                                                                     {"class", "Class", COLUMN_PLAIN},
                                                                     THREAD_COLUMNS,
                                                                     {0}},
                                             fill_thread_cpus,
                                             run_has_switches,
                                             .is_for_whole_run = true};

const struct table_kind thread_frequency_table = {"thread_frequency",
                                                  "Each thread's time by CPU and frequency",
                                                  (const struct column[]){{"share", "Share", COLUMN_BAR},
                                                                          {"run_ns", "Ran", COLUMN_PLAIN},
                                                                          {"cpu", "CPU", COLUMN_PLAIN},
                                                                          {"khz", "kHz", COLUMN_PLAIN},
                                                                          THREAD_COLUMNS,
                                                                          {0}},
                                                  fill_thread_frequencies,
                                                  has_runs_by_frequency,
                                                  .is_for_whole_run = true};

static void fill_frequency_threads(struct view *view, struct table *table)
{
    const struct schedule *schedule = view->run->schedule;
    ordered_rows rows = {0};
    for (uint32_t id = 0; id < schedule->stays.count; id++) {
        const struct sched_stay *stay = &schedule->stays.items[id];
        const struct sched_level *level = &schedule->levels.items[stay->level];
        const struct sched_thread *thread = &schedule->threads.items[stay->thread];
        if (stay->run_ns && thread->is_chosen && (!view->options->khz || level->khz == view->options->khz))
            vec_push(&rows,
                     (struct ordered_row){id_pair(level->cpu, ~level->khz), stay->run_ns, (uint64_t)thread->tid, id});
    }
    ordered_rows_rank(&rows, view, table);
    VEC_EACH(row, &rows) {
        const struct sched_stay *stay = &schedule->stays.items[row->id];
        const struct sched_level *level = &schedule->levels.items[stay->level];
        table_add_row(table, INTEGER_VALUE(level->cpu), khz_value(level->khz),
                      share_value(stay->run_ns, level->stays.total_ns), NANOSECONDS_VALUE(stay->run_ns),
                      THREAD_CELLS(&schedule->threads.items[stay->thread]));
    }
    vec_clear(&rows);
}

const struct table_kind frequency_threads_table = {"frequency_threads",
                                                   "Threads at each frequency",
                                                   (const struct column[]){{"cpu", "CPU", COLUMN_PLAIN},
                                                                           {"khz", "kHz", COLUMN_PLAIN},
                                                                           {"share", "Share", COLUMN_BAR},
                                                                           {"run_ns", "Ran", COLUMN_PLAIN},
                                                                           THREAD_COLUMNS,
                                                                           {0}},
                                                   fill_frequency_threads,
                                                   has_runs_by_frequency,
                                                   .is_for_whole_run = true};

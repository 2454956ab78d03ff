#include "analysis/task_tables.h"

#include "analysis/sched/rows.h"

/* Exact counts, and stacks that come named, need not say which process they are of. */
static struct value task_id(const struct view *view, pid_t id)
{
    return id || !(view->event->is_exact || view->profile->given_location_ids.count) ? INTEGER_VALUE(id) : NULL_VALUE;
}

static void fill_processes(struct view *view, struct table *table)
{
    const struct profile *profile = view->profile;
    g_autofree struct cost *self = g_new0(struct cost, profile->processes.count);
    for (size_t thread = 0; thread < view->event->thread_costs.count; thread++)
        cost_add(&self[profile->threads.items[thread].process], view->event->thread_costs.items[thread]);
    g_autofree struct value *lives = g_new0(struct value, profile->processes.count);
    VEC_EACH(life, &view->run->timeline.lives)
        if (life->end_ns >= life->start_ns)
            lives[life->process] = NANOSECONDS_VALUE(life->end_ns - life->start_ns);

    ranking rows = view_rank(view, table, self, NULL, profile->processes.count);
    VEC_EACH(row, &rows) {
        const struct profile_process *process = &profile->processes.items[row->id];
        table_add_row(table, view_event(view), COST_CELLS(view, row), lives[row->id], task_id(view, process->pid),
                      text_value(process->name));
    }
    vec_clear(&rows);
}

const struct table_kind processes_table = {"processes", "Processes",
                                           (const struct column[]){EVENT_COLUMN,
                                                                   COST_COLUMNS,
                                                                   {"wall_ns", "Lived", COLUMN_PLAIN},
                                                                   {"pid", "PID", COLUMN_PLAIN},
                                                                   {"process", "Process", COLUMN_PLAIN},
                                                                   {0}},
                                           .fill = fill_processes, .has_side_events = true};

/* A schedule beside the profile knows exactly what samples only estimate. Returns its threads by tid. */
static struct id_map index_scheduled_threads(const struct run *run)
{
    struct id_map ids = {0};
    for (uint32_t i = 0; schedule_has(run->schedule, SCHED_EVENT_SWITCH) && i < run->schedule->threads.count; i++) {
        /* A tid that was used twice does not say which of them a sample is of. */
        uint32_t tid = (uint32_t)run->schedule->threads.items[i].tid;
        if (id_map_intern(&ids, tid, 0, i) != i)
            id_map_set(&ids, tid, 0, (uint32_t)run->schedule->threads.count);
    }
    return ids;
}

/* Those that ran too briefly for a sample come last. */
static void add_unsampled_threads(struct view *view, struct table *table, const struct cost *self, size_t shown)
{
    const struct profile *profile = view->profile;
    const struct schedule *schedule = view->run->schedule;
    if (!run_has_switches(view->run) || view->is_side_event || view->options->least_share > 0)
        return;
    struct id_map sampled = {0};
    for (size_t i = 0; i < profile->threads.count; i++)
        if (self[i].samples)
            id_map_intern(&sampled, (uint32_t)profile->threads.items[i].tid, 0, 0);
    struct view whole = *view;
    whole.top = 0;
    ordered_rows rows = sched_rank_threads(&whole, table, sched_weigh_runs);
    VEC_EACH(row, &rows) {
        const struct sched_thread *thread = &schedule->threads.items[row->id];
        if (id_map_get(&sampled, (uint32_t)thread->tid, 0) != NO_ID)
            continue;
        if (view->top && shown++ >= view->top)
            table->omitted_rows++;
        else
            table_add_row(table, view_event(view), COST_CELLS(view, &(struct ranked){0}), THREAD_CELLS(thread),
                          NANOSECONDS_VALUE(thread->state_ns[THREAD_RUNNING]), COUNT_VALUE(thread->switches),
                          NANOSECONDS_VALUE(thread->longest_run_ns));
    }
    vec_clear(&rows);
    id_map_clear(&sampled);
}

static void fill_threads(struct view *view, struct table *table)
{
    /* A thread that was renamed is one row, under its latest name. */
    const struct profile *profile = view->profile;
    struct id_map latest = {0};
    g_autofree uint32_t *row_of = g_new(uint32_t, profile->threads.count);
    for (size_t i = profile->threads.count; i-- > 0;)
        row_of[i] =
            id_map_intern(&latest, profile->threads.items[i].process, (uint32_t)profile->threads.items[i].tid, i);
    id_map_clear(&latest);
    g_autofree struct cost *self = g_new0(struct cost, profile->threads.count);
    for (size_t thread = 0; thread < view->event->thread_costs.count; thread++)
        cost_add(&self[row_of[thread]], view->event->thread_costs.items[thread]);

    const struct schedule *schedule = view->run->schedule;
    struct id_map scheduled = index_scheduled_threads(view->run);
    ranking rows = view_rank(view, table, self, NULL, profile->threads.count);
    VEC_EACH(row, &rows) {
        const struct profile_thread *thread = &profile->threads.items[row->id];
        const struct profile_process *process = &profile->processes.items[thread->process];
        uint32_t id = id_map_get(&scheduled, (uint32_t)thread->tid, 0);
        const struct sched_thread *runs =
            id != NO_ID && id < schedule->threads.count ? &schedule->threads.items[id] : NULL;
        table_add_row(table, view_event(view), COST_CELLS(view, row), task_id(view, thread->tid),
                      text_value(thread->name), task_id(view, process->pid), text_value(process->name),
                      runs ? NANOSECONDS_VALUE(runs->state_ns[THREAD_RUNNING]) : view_time(view, row->self),
                      runs ? COUNT_VALUE(runs->switches) : NULL_VALUE,
                      runs ? NANOSECONDS_VALUE(runs->longest_run_ns) : NULL_VALUE);
    }
    add_unsampled_threads(view, table, self, rows.count);
    id_map_clear(&scheduled);
    vec_clear(&rows);
}

const struct table_kind threads_table = {"threads", "Threads",
                                         (const struct column[]){EVENT_COLUMN,
                                                                 COST_COLUMNS,
                                                                 {"tid", "TID", COLUMN_PLAIN},
                                                                 {"thread", "Thread", COLUMN_PLAIN},
                                                                 {"pid", "PID", COLUMN_PLAIN},
                                                                 {"process", "Process", COLUMN_PLAIN},
                                                                 {"run_ns", NULL, COLUMN_PLAIN},
                                                                 {"switches", "Switches", COLUMN_PLAIN},
                                                                 {"longest_run_ns", "Longest run", COLUMN_PLAIN},
                                                                 {0}},
                                         .fill = fill_threads, .has_side_events = true};

static void fill_cpus(struct view *view, struct table *table)
{
    const struct profile_event *event = view->event;
    ranking rows = view_rank(view, table, event->cpu_costs.items, NULL, event->cpu_costs.count);
    VEC_EACH(row, &rows) {
        struct cost busy = row->self;
        busy.total -= row->id < event->idle_totals.count ? event->idle_totals.items[row->id] : 0;
        bool has_usage =
            event->counts_time && !event->counts_waiting && !event->is_of_calls && !view->options->is_filtered;
        const struct schedule *schedule = view->run->schedule;
        const struct sched_cpu *runs =
            schedule && row->id < schedule->cpus.count ? &schedule->cpus.items[row->id] : NULL;
        if (runs && runs->has_switches && !schedule->is_partial && !schedule->chooses_threads) {
            table_add_row(table, view_event(view), COST_CELLS(view, row), INTEGER_VALUE(row->id),
                          NANOSECONDS_VALUE(runs->busy_ns), share_value(runs->busy_ns, schedule->length_ns),
                          COUNT_VALUE(runs->switches));
            continue;
        }
        table_add_row(
            table, view_event(view), COST_CELLS(view, row), INTEGER_VALUE(row->id), view_time(view, busy),
            has_usage ? share_value(MIN(busy.total, view->run->duration_ns), view->run->duration_ns) : NULL_VALUE,
            runs && runs->has_switches && !schedule->chooses_threads ? COUNT_VALUE(runs->switches) : NULL_VALUE);
    }
    vec_clear(&rows);
}

const struct table_kind cpus_table = {"cpus", "CPUs",
                                      (const struct column[]){EVENT_COLUMN,
                                                              COST_COLUMNS,
                                                              {"cpu", "CPU", COLUMN_PLAIN},
                                                              {"busy_ns", NULL, COLUMN_PLAIN},
                                                              {"usage", "Usage", COLUMN_PLAIN},
                                                              {"switches", "Switches", COLUMN_PLAIN},
                                                              {0}},
                                      .fill = fill_cpus};

static void fill_events(struct view *view, struct table *table)
{
    VEC_EACH(event, &view->profile->events)
        table_add_row(table, text_value(event->name),
                      event->is_exact || event->is_summed ? NULL_VALUE : COUNT_VALUE(event->cost.samples),
                      event->counts_time ? NANOSECONDS_VALUE(event->cost.total) : COUNT_VALUE(event->cost.total),
                      text_value(event->counts_time ? "ns"
                                 : event->unit      ? event->unit
                                                    : "count"));
    if (!view->run->schedule)
        return;
    VEC_EACH(type, &view->run->schedule->types) {
        bool is_sampled = false;
        VEC_EACH(event, &view->profile->events)
            is_sampled |= strcmp(event->name, type->name) == 0;
        if (type->count && !is_sampled && !type->is_unlisted)
            table_add_row(table, text_value(type->name), COUNT_VALUE(type->count), COUNT_VALUE(type->count),
                          text_value("count"));
    }
}

static bool has_events(const struct run *run)
{
    return run_has_profile(run) || run->schedule;
}

bool events_are_sampled(const struct view *view)
{
    return view->profile->events.count > 1;
}

const struct table_kind events_table = {"events",
                                        "Events",
                                        (const struct column[]){{"event", "Event", COLUMN_PLAIN},
                                                                {"samples", "Samples", COLUMN_PLAIN},
                                                                {"total", "Total", COLUMN_PLAIN},
                                                                {"unit", NULL, COLUMN_PLAIN},
                                                                {0}},
                                        .fill = fill_events,
                                        .applies = has_events,
                                        .is_for_whole_run = true};

/* What each CPU did: its usage, frequencies, idle states and interrupts. */
#include "analysis/sched/core_classes.h"
#include "analysis/sched/rows.h"
#include "analysis/sched/tables.h"

// clang-format off
#define LENGTH_COLUMNS                                                                                             \
    {"share", "Share", COLUMN_BAR}, {"total_ns", "Total", COLUMN_PLAIN}, {"count", "Count", COLUMN_PLAIN},         \
    {"min_ns", "Min", COLUMN_OPTIONAL}, {"avg_ns", "Mean", COLUMN_PLAIN}, {"max_ns", "Max", COLUMN_PLAIN}
// clang-format on
#define LENGTH_CELLS(schedule, lengths)                                                              \
    share_value((lengths)->total_ns, (schedule)->length_ns), NANOSECONDS_VALUE((lengths)->total_ns), \
        COUNT_VALUE((lengths)->count), NANOSECONDS_VALUE((lengths)->min_ns), mean_length(lengths),   \
        NANOSECONDS_VALUE((lengths)->max_ns)

struct cpu_sums {
    uint64_t chosen_ns, chosen_switches;
    double khz_by_ns, busy_ns; /* while the frequency is known */
};

static struct cpu_sums *sum_stays(const struct schedule *schedule)
{
    struct cpu_sums *sums = g_new0(struct cpu_sums, schedule->cpus.count);
    VEC_EACH(stay, &schedule->stays) {
        if (!schedule->threads.items[stay->thread].is_chosen)
            continue;
        const struct sched_level *level = &schedule->levels.items[stay->level];
        struct cpu_sums *sum = &sums[level->cpu];
        sum->chosen_ns += stay->run_ns;
        sum->chosen_switches += stay->switches;
        sum->khz_by_ns += (double)level->khz * (double)stay->run_ns;
        sum->busy_ns += level->khz ? (double)stay->run_ns : 0;
    }
    return sums;
}

/* By number. Where not all fit, the busiest are kept. */
static ordered_rows choose_cpus(struct view *view, struct table *table, const struct cpu_sums *sums)
{
    const struct schedule *schedule = view->run->schedule;
    ordered_rows rows = {0};
    for (uint32_t number = 0; number < schedule->cpus.count; number++)
        if (schedule->cpus.items[number].is_listed)
            vec_push(&rows, (struct ordered_row){0, sums[number].chosen_ns, number, number});
    ordered_rows_rank(&rows, view, table);
    VEC_EACH(row, &rows)
        row->weight = 0;
    ordered_rows_rank(&rows, view, table);
    return rows;
}

static void fill_cpus(struct view *view, struct table *table)
{
    const struct schedule *schedule = view->run->schedule;
    const struct core_classes *classes = view_core_classes(view);
    g_autofree struct cpu_sums *sums = sum_stays(schedule);
    ordered_rows rows = choose_cpus(view, table, sums);
    VEC_EACH(row, &rows) {
        uint32_t number = row->id;
        const struct sched_cpu *cpu = &schedule->cpus.items[number];
        const struct cpu_sums *sum = &sums[number];
        table_add_row(table, INTEGER_VALUE(number), text_value(core_class_names[classes->of_cpu[number]]),
                      measured(cpu->has_switches, share_value(sum->chosen_ns, schedule->length_ns)),
                      NANOSECONDS_VALUE(sum->chosen_ns),
                      measured(!schedule->is_partial, NANOSECONDS_VALUE(cpu->idle_ns)),
                      NANOSECONDS_VALUE(schedule->length_ns - cpu->busy_ns - cpu->idle_ns),
                      measured(schedule_has_irqs(schedule), NANOSECONDS_VALUE(cpu->irq_ns)),
                      COUNT_VALUE(schedule->chooses_threads ? sum->chosen_switches : cpu->switches),
                      khz_value(sum->busy_ns > 0 ? (uint32_t)(sum->khz_by_ns / sum->busy_ns + 0.5) : 0));
    }
    vec_clear(&rows);
}

const struct table_kind sched_cpus_table = {"cpus",
                                            "CPUs",
                                            (const struct column[]){{"cpu", "CPU", COLUMN_PLAIN},
                                                                    {"class", "Class", COLUMN_PLAIN},
                                                                    {"usage", "Usage", COLUMN_BAR},
                                                                    {"busy_ns", "Busy", COLUMN_PLAIN},
                                                                    {"idle_ns", "Idle", COLUMN_PLAIN},
                                                                    {"unknown_ns", "Unknown", COLUMN_PLAIN},
                                                                    {"irq_ns", "Interrupts", COLUMN_PLAIN},
                                                                    {"switches", "Switches", COLUMN_PLAIN},
                                                                    {"busy_khz", "Busy kHz", COLUMN_PLAIN},
                                                                    {0}},
                                            fill_cpus,
                                            run_has_switches,
                                            .is_for_whole_run = true};

static bool has_frequencies(const struct run *run)
{
    return schedule_has(run->schedule, SCHED_EVENT_FREQUENCY);
}

static bool has_idle_states(const struct run *run)
{
    return schedule_has(run->schedule, SCHED_EVENT_IDLE);
}

static bool has_irqs(const struct run *run)
{
    return schedule_has_irqs(run->schedule);
}

static void fill_frequencies(struct view *view, struct table *table)
{
    const struct schedule *schedule = view->run->schedule;
    ordered_rows rows = {0};
    for (uint32_t id = 0; id < schedule->levels.count; id++) {
        const struct sched_level *level = &schedule->levels.items[id];
        if (level->stays.count && schedule->cpus.items[level->cpu].is_listed &&
            (!view->options->khz || level->khz == view->options->khz))
            vec_push(&rows, (struct ordered_row){level->cpu, level->stays.total_ns, level->khz, id});
    }
    ordered_rows_rank(&rows, view, table);
    VEC_EACH(row, &rows) {
        const struct sched_level *level = &schedule->levels.items[row->id];
        table_add_row(table, INTEGER_VALUE(level->cpu), khz_value(level->khz), LENGTH_CELLS(schedule, &level->stays),
                      measured(has_idle_states(view->run), NANOSECONDS_VALUE(level->awake_ns)));
    }
    vec_clear(&rows);
}

const struct table_kind cpu_frequency_table = {"cpu_frequency",
                                               "Time at each frequency",
                                               (const struct column[]){{"cpu", "CPU", COLUMN_PLAIN},
                                                                       {"khz", "kHz", COLUMN_PLAIN},
                                                                       LENGTH_COLUMNS,
                                                                       {"awake_ns", "Awake", COLUMN_PLAIN},
                                                                       {0}},
                                               fill_frequencies,
                                               has_frequencies,
                                               .is_for_whole_run = true};

static void fill_idle_states(struct view *view, struct table *table)
{
    const struct schedule *schedule = view->run->schedule;
    ordered_rows rows = {0};
    for (uint32_t id = 0; id < schedule->idles.count; id++)
        vec_push(&rows, (struct ordered_row){schedule->idles.items[id].cpu, 0, schedule->idles.items[id].state, id});
    ordered_rows_rank(&rows, view, table);
    VEC_EACH(row, &rows) {
        const struct sched_idle *idle = &schedule->idles.items[row->id];
        table_add_row(table, INTEGER_VALUE(idle->cpu), INTEGER_VALUE(idle->state),
                      LENGTH_CELLS(schedule, &idle->stays));
    }
    vec_clear(&rows);
}

const struct table_kind cpu_idle_table = {
    "cpu_idle",
    "Time in each idle state",
    (const struct column[]){{"cpu", "CPU", COLUMN_PLAIN}, {"state", "State", COLUMN_PLAIN}, LENGTH_COLUMNS, {0}},
    fill_idle_states,
    has_idle_states,
    .is_for_whole_run = true};

static void fill_irqs(struct view *view, struct table *table)
{
    const struct schedule *schedule = view->run->schedule;
    /* An overview has room only for the machine's worst. */
    bool is_by_cpu = view->options->tables || view->options->length == REPORT_FULL;
    ordered_rows rows = {0};
    for (uint32_t id = 0; id < schedule->irqs.count; id++) {
        const struct sched_irq *irq = &schedule->irqs.items[id];
        vec_push(&rows, (struct ordered_row){is_by_cpu ? irq->cpu : 0, irq->handlers.total_ns, irq->cpu, id});
    }
    ordered_rows_rank(&rows, view, table);
    VEC_EACH(row, &rows) {
        const struct sched_irq *irq = &schedule->irqs.items[row->id];
        const struct irq_source *source = &schedule->irq_sources.items[irq->source];
        table_add_row(table, INTEGER_VALUE(irq->cpu), LENGTH_CELLS(schedule, &irq->handlers),
                      text_value(irq_kind_names[source->kind]), text_value(source->name));
    }
    vec_clear(&rows);
}

const struct table_kind cpu_irq_table = {"cpu_irq",
                                         "Interrupts",
                                         (const struct column[]){{"cpu", "CPU", COLUMN_PLAIN},
                                                                 LENGTH_COLUMNS,
                                                                 {"kind", "Kind", COLUMN_PLAIN},
                                                                 {"name", "Name", COLUMN_PLAIN},
                                                                 {0}},
                                         fill_irqs,
                                         has_irqs,
                                         .is_for_whole_run = true};

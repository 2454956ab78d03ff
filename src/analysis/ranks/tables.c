#include "analysis/ranks/tables.h"

#include "analysis/diagnosis.h"
#include "analysis/ranks/balance.h"

#include <math.h>

static bool has_ranks(const struct run *run)
{
    return run->job.ranks.count > 0;
}

static bool has_several_ranks(const struct run *run)
{
    return run->job.ranks.count > 1;
}

static bool has_counts_by_rank(const struct run *run)
{
    return has_several_ranks(run) && run->job.counts.count;
}

static struct value cost_value(const struct balance *balance, double cost)
{
    return balance->counts_time ? NANOSECONDS_VALUE(llround(cost)) : COUNT_VALUE(llround(cost));
}

static struct value rank_value(const struct view *view, uint32_t position)
{
    return INTEGER_VALUE(view->run->job.ranks.items[position].tag.rank);
}

/* Of `count` rows of one event, those that there is room for. */
static size_t rows_to_show(const struct view *view, struct table *table, size_t count)
{
    size_t shown = view->top ? MIN(count, view->top) : count;
    table->omitted_rows += count - shown;
    return shown;
}

/* People get the main event and the zones; programs get every event. CPU time only stands in for those. */
static void fill_for_sources(struct view *view, struct table *table,
                             void (*add_rows)(struct view *view, struct table *table, const struct balance *balance))
{
    uint32_t main_source = balance_main_source(view);
    uint32_t count = balance_source_count(view->run);
    for (uint32_t source = 0; source < count && has_ranks(view->run); source++) {
        bool is_shown = view->options->length == REPORT_FULL ? source < count - 1 : source == count - 2;
        g_auto(rank_balance) balance = {0};
        if ((is_shown || source == main_source) && balance_build(&balance, view, source))
            add_rows(view, table, &balance);
    }
}

static int compare_work(const void *left, const void *right, void *context)
{
    const struct rank_cost *ranks = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;
    return rank_work(&ranks[a]) != rank_work(&ranks[b]) ? COMPARE(rank_work(&ranks[b]), rank_work(&ranks[a]))
                                                        : COMPARE(a, b);
}

static void add_rank_rows(struct view *view, struct table *table, const struct balance *balance)
{
    g_autofree uint32_t *order = g_new(uint32_t, balance->rank_count);
    for (uint32_t i = 0; i < balance->rank_count; i++)
        order[i] = i;
    qsort_r(order, balance->rank_count, sizeof *order, compare_work, balance->ranks);
    bool has_mpi = balance->mpi.sum > 0;
    size_t shown = rows_to_show(view, table, balance->rank_count);
    for (size_t i = 0; i < shown; i++) {
        const struct job_rank *rank = &view->run->job.ranks.items[order[i]];
        const struct rank_cost *cost = &balance->ranks[order[i]];
        table_add_row(table, text_value(balance->event), rank_value(view, order[i]),
                      text_value(*rank->tag.host ? rank->tag.host : NULL), cost_value(balance, (double)cost->total),
                      has_mpi ? cost_value(balance, (double)rank_work(cost)) : NULL_VALUE,
                      has_mpi ? cost_value(balance, (double)cost->mpi) : NULL_VALUE,
                      has_mpi ? share_value(cost->mpi, cost->total) : NULL_VALUE,
                      rank->duration_ns ? NANOSECONDS_VALUE(rank->duration_ns) : NULL_VALUE);
    }
}

static void fill_ranks(struct view *view, struct table *table)
{
    fill_for_sources(view, table, add_rank_rows);
}

const struct table_kind ranks_table = {"ranks",
                                       "Ranks",
                                       (const struct column[]){EVENT_COLUMN,
                                                               {"rank", "Rank", COLUMN_PLAIN},
                                                               {"host", "Host", COLUMN_PLAIN},
                                                               {"cost", "Cost", COLUMN_PLAIN},
                                                               {"work", "Outside MPI", COLUMN_PLAIN},
                                                               {"mpi", "In MPI", COLUMN_PLAIN},
                                                               {"mpi_share", "MPI share", COLUMN_BAR},
                                                               {"wall_ns", "Wall", COLUMN_PLAIN},
                                                               {0}},
                                       .fill = fill_ranks,
                                       .applies = has_ranks,
                                       .is_for_whole_run = true};

static void add_imbalance_rows(struct view *view, struct table *table, const struct balance *balance)
{
    size_t shown = rows_to_show(view, table, balance->parts.count);
    for (const struct balance_part *part = balance->parts.items; shown--; part++) {
        const struct rank_spread *spread = &part->spread;
        bool has_gain = !part->is_mpi; /* waiting is the effect of imbalance, and not its cause */
        bool is_function = balance->source == BALANCE_OF_PROFILE;
        table_add_row(table, text_value(balance->event),
                      has_gain ? share_value((uint64_t)llround(spread_gain(spread)), balance->total.max) : NULL_VALUE,
                      has_gain ? cost_value(balance, spread_gain(spread)) : NULL_VALUE,
                      cost_value(balance, spread_mean(spread)), cost_value(balance, (double)spread->min),
                      cost_value(balance, (double)spread->max), rank_value(view, spread->max_rank),
                      text_value(balance_part_name(balance, view, part)),
                      FLAG_VALUE(is_function && view->profile->functions.items[part->id].is_inlined),
                      is_function ? view_module_of(view, part->id) : NULL_VALUE, FLAG_VALUE(part->is_mpi));
    }
}

static void fill_imbalance(struct view *view, struct table *table)
{
    fill_for_sources(view, table, add_imbalance_rows);
}

const struct table_kind imbalance_table = {"imbalance",
                                           "Imbalance across ranks",
                                           (const struct column[]){EVENT_COLUMN,
                                                                   {"gain_share", "Gain if even", COLUMN_BAR},
                                                                   {"gain", NULL, COLUMN_PLAIN},
                                                                   {"mean", "Mean", COLUMN_PLAIN},
                                                                   {"min", "Min", COLUMN_PLAIN},
                                                                   {"max", "Max", COLUMN_PLAIN},
                                                                   {"max_rank", "On rank", COLUMN_PLAIN},
                                                                   {"function", "Function", COLUMN_NAME},
                                                                   {"inlined", NULL, COLUMN_INLINED},
                                                                   {"module", "Module", COLUMN_OPTIONAL},
                                                                   {"mpi", NULL, COLUMN_PLAIN},
                                                                   {0}},
                                           .fill = fill_imbalance,
                                           .applies = has_several_ranks,
                                           .is_for_whole_run = true};

/* A rank that did not count an event is left out of its row: that is not a count of 0. */
static void fill_counter_imbalance(struct view *view, struct table *table)
{
    const struct counters *counters = &view->run->counters;
    g_autofree struct rank_spread *spreads = g_new0(struct rank_spread, counters->series.count);
    VEC_EACH(count, &view->run->job.counts)
        spread_add(&spreads[count->series], count->rank, (uint64_t)llround(count->value));
    for (size_t i = 0; i < counters->series.count; i++) {
        const struct counter_series *series = &counters->series.items[i];
        const struct rank_spread *spread = &spreads[i];
        if (spread->rank_count && view_has_room(view, table))
            table_add_row(table, text_value(series->event), series_value(series, spread_mean(spread)),
                          series_value(series, (double)spread->min), series_value(series, (double)spread->max),
                          rank_value(view, spread->max_rank));
    }
}

const struct table_kind counter_imbalance_table = {"counter_imbalance",
                                                   "Counters across ranks",
                                                   (const struct column[]){{"event", "Event", COLUMN_PLAIN},
                                                                           {"mean", "Mean", COLUMN_PLAIN},
                                                                           {"min", "Min", COLUMN_PLAIN},
                                                                           {"max", "Max", COLUMN_PLAIN},
                                                                           {"max_rank", "On rank", COLUMN_PLAIN},
                                                                           {0}},
                                                   .fill = fill_counter_imbalance,
                                                   .applies = has_counts_by_rank,
                                                   .is_for_whole_run = true};

#include "analysis/ranks/balance.h"

void spread_add(struct rank_spread *spread, uint32_t rank, uint64_t value)
{
    if (!spread->rank_count || value > spread->max) {
        spread->max = value;
        spread->max_rank = rank;
    }
    spread->min = spread->rank_count++ ? MIN(spread->min, value) : value;
    spread->sum += value;
}

struct cell {
    uint32_t part, rank;
    uint64_t cost;
};

struct builder {
    struct balance *balance;
    VEC(struct cell) cells;
    struct id_map part_ids, cell_ids;
};

static void add_cost(struct builder *builder, uint32_t rank, struct balance_part part, uint64_t cost)
{
    struct balance *balance = builder->balance;
    balance->ranks[rank].total += cost;
    balance->ranks[rank].mpi += part.is_mpi ? cost : 0;
    uint32_t part_id = id_map_intern(&builder->part_ids, part.id, part.is_mpi, balance->parts.count);
    if (part_id == balance->parts.count)
        vec_push(&balance->parts, part);
    uint32_t cell = id_map_intern(&builder->cell_ids, part_id, rank, builder->cells.count);
    if (cell >= builder->cells.count)
        vec_push(&builder->cells, (struct cell){part_id, rank, cost});
    else
        builder->cells.items[cell].cost += cost;
}

static bool has_any_prefix(const char *name, const char *const *prefixes)
{
    while (*prefixes && !g_str_has_prefix(name, *prefixes))
        prefixes++;
    return *prefixes;
}

/* In a library that is linked statically, or a zone. */
static bool is_mpi_name(const char *name)
{
    return has_any_prefix(name, (const char *const[]){"MPI_", "PMPI_", "MPIR_", "MPID", "ompi_", "opal_", NULL});
}

/* The libraries below MPI matter where there are no stacks. */
static bool is_mpi_function(const struct profile *profile, const struct function *function)
{
    static const char *const libraries[] = {"libmpi", "libopen-pal",   "libopen-rte", "libpmi",
                                            "mca_",   "libmca_common", "libucp",      "libuct",
                                            "libucs", "libfabric",     "libpsm",      NULL};
    return function->module != NO_ID && (is_mpi_name(function->linkage_name) ||
                                         has_any_prefix(profile_module(profile, function->module)->name, libraries));
}

/* For each node, the outermost function of MPI on its path, or NO_ID. */
static uint32_t *find_mpi_calls(const struct view *view)
{
    const struct profile *profile = view->profile;
    g_autofree bool *is_mpi = g_new(bool, profile->functions.count);
    for (size_t i = 0; i < profile->functions.count; i++)
        is_mpi[i] = is_mpi_function(profile, &profile->functions.items[i]);
    const struct path_tree *tree = &view->stacks.tree;
    uint32_t *calls = g_new(uint32_t, tree->nodes.count);
    calls[0] = NO_ID;
    for (size_t i = 1; i < tree->nodes.count; i++) {
        const struct path_node *node = &tree->nodes.items[i];
        calls[i] = calls[node->parent] == NO_ID && is_mpi[node->label] ? node->label : calls[node->parent];
    }
    return calls;
}

static void add_profile(struct builder *builder, const struct view *view, uint32_t event_id)
{
    const struct profile *profile = view->profile;
    const struct profile_event *event = &profile->events.items[event_id];
    struct balance *balance = builder->balance;
    balance->event = event->name;
    balance->counts_time = event->counts_time;
    balance->counts_waiting = event->counts_waiting;
    balance->is_exact = event->is_exact;
    if (!event->cost.total || !profile->keeps_threads_apart)
        return;
    if (!event->is_exact && !event->is_summed)
        balance->sample_cost = (double)event->cost.total / (double)event->cost.samples;
    g_autofree uint32_t *mpi_calls = find_mpi_calls(view);
    VEC_EACH(cost, &profile->costs) {
        const struct profile_process *process = &profile->processes.items[profile->threads.items[cost->thread].process];
        uint32_t node = view->stacks.of_node[cost->stack].call_node;
        if (cost->event != event_id || !process->has_rank || !node)
            continue;
        bool is_mpi = mpi_calls[node] != NO_ID;
        uint32_t function = is_mpi ? mpi_calls[node] : view->stacks.tree.nodes.items[node].label;
        add_cost(builder, job_position(&view->run->job, process->rank),
                 (struct balance_part){function, .is_mpi = is_mpi}, cost->cost.total);
    }
}

static void add_zones(struct builder *builder, const struct run *run)
{
    const struct zones *zones = &run->timeline.zones;
    builder->balance->event = "zones";
    for (size_t i = 1; i < zones->nodes.count; i++) {
        const struct path_node *path = &zones->tree.nodes.items[i];
        const struct zone_node *node = &zones->nodes.items[i];
        if (path->parent && node->lane < run->job.lane_ranks.count)
            add_cost(
                builder, run->job.lane_ranks.items[node->lane],
                (struct balance_part){path->label, .is_mpi = is_mpi_name(string_pool_text(&zones->names, path->label))},
                node->self_ns);
    }
}

uint32_t balance_source_count(const struct run *run)
{
    return (uint32_t)run->profile.events.count + 2;
}

uint32_t balance_main_source(const struct view *view)
{
    const struct run *run = view->run;
    uint32_t events = (uint32_t)run->profile.events.count;
    return run->profile.costs.count ? view_main_event(view) : run->timeline.zones.list.count ? events : events + 1;
}

static int compare_parts(const void *left, const void *right)
{
    const struct balance_part *a = left;
    const struct balance_part *b = right;
    int by_gain = COMPARE(spread_gain(&b->spread), spread_gain(&a->spread));
    return a->is_mpi != b->is_mpi ? COMPARE(a->is_mpi, b->is_mpi) : by_gain ? by_gain : COMPARE(a->id, b->id);
}

static void sum_up(struct builder *builder)
{
    struct balance *balance = builder->balance;
    VEC_EACH(cell, &builder->cells)
        spread_add(&balance->parts.items[cell->part].spread, cell->rank, cell->cost);
    VEC_EACH(part, &balance->parts) {
        if (part->spread.rank_count < balance->rank_count)
            part->spread.min = 0;
        part->spread.rank_count = (uint32_t)balance->rank_count;
    }
    vec_sort(&balance->parts, compare_parts);
    for (uint32_t rank = 0; rank < balance->rank_count; rank++) {
        spread_add(&balance->total, rank, balance->ranks[rank].total);
        spread_add(&balance->work, rank, rank_work(&balance->ranks[rank]));
        spread_add(&balance->mpi, rank, balance->ranks[rank].mpi);
    }
}

bool balance_build(struct balance *balance, const struct view *view, uint32_t source)
{
    const struct run *run = view->run;
    size_t events = run->profile.events.count;
    *balance = (struct balance){.source = source < events ? BALANCE_OF_PROFILE : source - events + BALANCE_OF_ZONES,
                                .event = "cpu_time",
                                .counts_time = true,
                                .rank_count = run->job.ranks.count,
                                .ranks = g_new0(struct rank_cost, run->job.ranks.count)};
    struct builder builder = {.balance = balance};
    if (balance->source == BALANCE_OF_PROFILE)
        add_profile(&builder, view, source);
    else if (balance->source == BALANCE_OF_ZONES)
        add_zones(&builder, run);
    else
        for (size_t i = 0; i < balance->rank_count; i++)
            balance->ranks[i].total = run->job.ranks.items[i].user_ns + run->job.ranks.items[i].system_ns;
    sum_up(&builder);
    vec_clear(&builder.cells);
    id_map_clear(&builder.part_ids);
    id_map_clear(&builder.cell_ids);
    return balance->total.sum > 0;
}

void balance_clear(struct balance *balance)
{
    g_free(balance->ranks);
    vec_clear(&balance->parts);
}

const char *balance_part_name(const struct balance *balance, const struct view *view, const struct balance_part *part)
{
    return balance->source == BALANCE_OF_ZONES ? string_pool_text(&view->run->timeline.zones.names, part->id)
                                               : profile_function_name(view->profile, part->id);
}

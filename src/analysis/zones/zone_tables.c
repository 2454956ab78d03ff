/* Where the time of zones went: by name, by call path, and by the functions that were sampled inside them. */
#include "analysis/tree_tables.h"
#include "analysis/zones/tables.h"
#include "base/whole.h"

#include <math.h>

static const char *const lane_kind_names[LANE_KIND_COUNT] = {"thread", "async", "gpu"};

/* The name of each node of the tree; NO_ID for the root and for threads. */
static uint32_t *names_of_nodes(const struct zones *zones)
{
    uint32_t *names = g_new(uint32_t, zones->tree.nodes.count);
    for (size_t node = 0; node < zones->tree.nodes.count; node++)
        names[node] = node && zones->tree.nodes.items[node].parent ? zones->tree.nodes.items[node].label : NO_ID;
    return names;
}

enum node_measure {
    NODE_TIME,
    NODE_RUNNABLE,
    NODE_BLOCKED,
};

static void weigh_tree(struct weighed_tree *weighed, const struct zones *zones, enum node_measure measure)
{
    weighed_tree_init(weighed, &zones->tree);
    for (size_t i = 1; i < zones->nodes.count; i++) {
        const struct zone_node *node = &zones->nodes.items[i];
        weighed->self[i] = (struct cost){node->count, measure == NODE_TIME       ? node->self_ns
                                                      : measure == NODE_RUNNABLE ? node->off_cpu.runnable_ns
                                                                                 : node->off_cpu.blocked_ns};
    }
    weighed_tree_sum(weighed);
}

/* For each name, with the zones inside it; NULL unless a schedule covers the zones. */
static struct cost *waits_by_name(const struct zones *zones, enum node_measure measure)
{
    bool knows_waits = false;
    VEC_EACH(lane, &zones->lanes)
        knows_waits |= lane->knows_waits;
    if (!knows_waits)
        return NULL;
    struct weighed_tree weighed;
    weigh_tree(&weighed, zones, measure);
    g_autofree uint32_t *names = names_of_nodes(zones);
    struct cost *waits = weighed_tree_inclusive_by(&weighed, names, zones->names.strings.count);
    weighed_tree_clear(&weighed);
    return waits;
}

static struct value wait_value(const struct cost *waits, const struct zone *zone)
{
    return waits && zone->kind == LANE_THREAD ? NANOSECONDS_VALUE(waits[zone->name].total) : NULL_VALUE;
}

static void fill_zones(struct view *view, struct table *table)
{
    const struct zones *zones = &view->run->timeline.zones;
    uint64_t all_ns[LANE_KIND_COUNT] = {0};
    ordered_rows rows = {0};
    for (uint32_t id = 0; id < zones->list.count; id++) {
        const struct zone *zone = &zones->list.items[id];
        all_ns[zone->kind] += zone->self_ns;
        if (zone->durations.count || view->options->length == REPORT_FULL)
            vec_push(&rows,
                     (struct ordered_row){zone->kind, view->options->by_inclusive ? zone->total_ns : zone->self_ns,
                                          zone->name, id});
    }
    ordered_rows_rank(&rows, view, table);
    g_autofree struct cost *runnable = waits_by_name(zones, NODE_RUNNABLE);
    g_autofree struct cost *blocked = waits_by_name(zones, NODE_BLOCKED);
    VEC_EACH(row, &rows) {
        const struct zone *zone = &zones->list.items[row->id];
        const struct durations *durations = &zone->durations;
        struct per_frame per_frame = zones->frame_count ? zone_per_frame(zones, zone) : (struct per_frame){0};
        table_add_row(table, text_value(lane_kind_names[zone->kind]),
                      measured(zone->kind == LANE_THREAD, share_value(zone->self_ns, all_ns[LANE_THREAD])),
                      NANOSECONDS_VALUE(zone->self_ns), NANOSECONDS_VALUE(zone->total_ns),
                      COUNT_VALUE(durations->count), mean_nanoseconds(durations->ns.sum, durations->count),
                      percentile_value(durations, 0.5), percentile_value(durations, 0.99),
                      measured(durations->count, NANOSECONDS_VALUE(durations->max_ns)),
                      rate_value((double)durations->count, zones->length_ns),
                      measured(zones->frame_count, REAL_VALUE(per_frame.calls)),
                      measured(zones->frame_count, NANOSECONDS_VALUE((uint64_t)llround(per_frame.total_ns))),
                      wait_value(runnable, zone), wait_value(blocked, zone), COUNT_VALUE(zone->unmatched_begins),
                      COUNT_VALUE(zone->unmatched_ends), text_value(zones_text(zones, zone->name)));
    }
    if (zones->frame_count)
        table_hide_column(table, "per_second");
    vec_clear(&rows);
}

const struct table_kind zones_table = {"zones",
                                       "Zones",
                                       (const struct column[]){{"kind", NULL, COLUMN_GROUP},
                                                               {"self_share", "Share", COLUMN_PLAIN},
                                                               {"self_ns", "Self", COLUMN_PLAIN},
                                                               {"total_ns", "Total", COLUMN_PLAIN},
                                                               {"count", "Count", COLUMN_PLAIN},
                                                               {"mean_ns", "Mean", COLUMN_OPTIONAL},
                                                               {"p50_ns", "p50", COLUMN_PLAIN},
                                                               {"p99_ns", "p99", COLUMN_PLAIN},
                                                               {"max_ns", "Max", COLUMN_OPTIONAL},
                                                               {"per_second", "A second", COLUMN_OPTIONAL},
                                                               {"per_frame", "A frame", COLUMN_OPTIONAL},
                                                               {"frame_ns", "Time a frame", COLUMN_OPTIONAL},
                                                               {"runnable_ns", "Runnable", COLUMN_OPTIONAL},
                                                               {"blocked_ns", "Asleep", COLUMN_PLAIN},
                                                               {"unmatched_begins", NULL, COLUMN_PLAIN},
                                                               {"unmatched_ends", NULL, COLUMN_PLAIN},
                                                               {"zone", "Zone", COLUMN_NAME},
                                                               {0}},
                                       fill_zones,
                                       run_has_zones,
                                       .is_for_whole_run = true};

static bool has_tree(const struct run *run)
{
    return run_has_zones(run) && run->timeline.zones.tree.nodes.count;
}

bool zones_are_nested(const struct view *view)
{
    const struct zones *zones = &view->run->timeline.zones;
    const struct path_node *nodes = zones->tree.nodes.items;
    if (zones_are_markers(view->run) && !view->run->schedule->chooses_threads)
        return false;
    for (size_t node = 1; node < zones->tree.nodes.count; node++)
        if (nodes[node].parent && nodes[nodes[node].parent].parent)
            return true;
    return false;
}

static void fill_tree(struct view *view, struct table *table)
{
    const struct zones *zones = &view->run->timeline.zones;
    struct weighed_tree weighed;
    weigh_tree(&weighed, zones, NODE_TIME);
    tree_rows rows = {0};
    tree_collect_rows(&weighed, whole_part(view->options->least_share * (double)weighed.inclusive[0].total), false,
                      &rows);
    tree_keep_top(&weighed, view->top, table, &rows);
    VEC_EACH(row, &rows) {
        const struct zone_node *node = &zones->nodes.items[row->node];
        const struct zone_lane *lane = &zones->lanes.items[node->lane];
        const char *name = row->depth ? zones_text(zones, zones->tree.nodes.items[row->node].label)
                                      : document_text(view->document, lane->tid < 0 ? "%s" : "%s (%d)",
                                                      lane->name ? lane->name : "thread", lane->tid);
        table_add_row(table, INTEGER_VALUE(row->depth), share_value(node->total_ns, weighed.inclusive[0].total),
                      NANOSECONDS_VALUE(node->total_ns), measured(row->depth, NANOSECONDS_VALUE(node->self_ns)),
                      measured(row->depth, COUNT_VALUE(node->count)), task_value(lane->tid), text_value(lane->name),
                      text_value(name));
    }
    vec_clear(&rows);
    weighed_tree_clear(&weighed);
}

const struct table_kind zone_tree_table = {"zone_tree",
                                           "Zones by thread and caller",
                                           (const struct column[]){{"depth", NULL, COLUMN_INDENT},
                                                                   {"total_share", "Share", COLUMN_BAR},
                                                                   {"total_ns", "Total", COLUMN_PLAIN},
                                                                   {"self_ns", "Self", COLUMN_PLAIN},
                                                                   {"count", "Count", COLUMN_PLAIN},
                                                                   {"tid", NULL, COLUMN_PLAIN},
                                                                   {"thread", NULL, COLUMN_PLAIN},
                                                                   {"zone", "Zone", COLUMN_NAME},
                                                                   {0}},
                                           fill_tree,
                                           has_tree,
                                           .is_for_whole_run = true};

struct zone_function {
    uint32_t name, function;
    struct cost cost;
};

static void fill_functions(struct view *view, struct table *table)
{
    const struct zones *zones = &view->run->timeline.zones;
    g_autofree uint32_t *names = names_of_nodes(zones);
    g_autofree uint64_t *totals = g_new0(uint64_t, zones->names.strings.count + 1);
    VEC(struct zone_function) cells = {0};
    vec_reserve(&cells, 1);
    struct id_map ids = {0};
    VEC_EACH(samples, &zones->samples) {
        uint32_t name = names[samples->node];
        if (samples->event != view->event_id || name == NO_ID || samples->stack < ROOT_COUNT)
            continue;
        uint32_t function = location_frames(view->profile, stack_leaf(view->profile, samples->stack))->function;
        uint32_t id = id_map_intern(&ids, name, function, cells.count);
        if (id == cells.count)
            vec_push(&cells, (struct zone_function){name, .function = function});
        cost_add(&cells.items[id].cost, samples->cost);
        totals[name] += samples->cost.total;
    }
    ordered_rows rows = {0};
    for (uint32_t id = 0; id < cells.count; id++)
        vec_push(&rows, (struct ordered_row){0, cells.items[id].cost.total, cells.items[id].name, id});
    ordered_rows_rank(&rows, view, table);
    VEC_EACH(row, &rows) {
        const struct zone_function *cell = &cells.items[row->id];
        table_add_row(table, view_event(view), view_cost(view, cell->cost), view_samples(view, cell->cost),
                      share_value(cell->cost.total, totals[cell->name]), text_value(zones_text(zones, cell->name)),
                      view_function(view, cell->function),
                      FLAG_VALUE(view->profile->functions.items[cell->function].is_inlined),
                      view_module_of(view, cell->function));
    }
    vec_clear(&rows);
    vec_clear(&cells);
    id_map_clear(&ids);
}

static bool has_samples(const struct run *run)
{
    return run->timeline.zones.samples.count;
}

const struct table_kind zone_functions_table = {"zone_functions", "What ran in each zone itself",
                                                (const struct column[]){EVENT_COLUMN,
                                                                        {"self", "Cost", COLUMN_PLAIN},
                                                                        {"samples", "Samples", COLUMN_PLAIN},
                                                                        {"zone_share", "Of zone", COLUMN_PLAIN},
                                                                        {"zone", "Zone", COLUMN_PLAIN},
                                                                        {"function", "Function", COLUMN_NAME},
                                                                        {"inlined", NULL, COLUMN_INLINED},
                                                                        {"module", "Module", COLUMN_PATH},
                                                                        {0}},
                                                fill_functions, .applies = has_samples};

/* Whole numbers, such as bytes, keep all their digits. */
static struct value amount_value(double amount)
{
    if (amount != floor(amount) || fabs(amount) >= 0x1p63)
        return REAL_VALUE(amount);
    return amount < 0 ? INTEGER_VALUE((int64_t)amount) : COUNT_VALUE((uint64_t)amount);
}

static struct value in_unit(struct value value, bool is_bytes)
{
    value.is_bytes = is_bytes;
    return value;
}

static void fill_values(struct view *view, struct table *table)
{
    const struct zones *zones = &view->run->timeline.zones;
    g_autoptr(GRegex) bytes = g_regex_new("(?<![a-z])bytes(?![a-z])", G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    VEC_EACH(value, &zones->values) {
        if (!value->count || !view_has_room(view, table))
            continue;
        const char *name = zones_text(zones, value->name);
        bool is_bytes = g_regex_match(bytes, name, 0, NULL);
        table_add_row(table, in_unit(amount_value(value->total), is_bytes), COUNT_VALUE(value->count),
                      in_unit(REAL_VALUE(value->total / (double)value->count), is_bytes),
                      in_unit(amount_value(value->min), is_bytes), in_unit(amount_value(value->max), is_bytes),
                      in_unit(rate_value(value->total, zones->length_ns), is_bytes),
                      zones->frame_marks ? in_unit(REAL_VALUE(value->total / (double)zones->frame_marks), is_bytes)
                                         : NULL_VALUE,
                      text_value(name));
    }
}

static bool has_values(const struct run *run)
{
    return run->timeline.zones.values.count;
}

const struct table_kind zone_values_table = {"zone_values",
                                             "Values",
                                             (const struct column[]){{"total", "Total", COLUMN_PLAIN},
                                                                     {"count", "Count", COLUMN_PLAIN},
                                                                     {"mean", "Mean", COLUMN_PLAIN},
                                                                     {"min", NULL, COLUMN_PLAIN},
                                                                     {"max", "Max", COLUMN_OPTIONAL},
                                                                     {"per_second", "A second", COLUMN_PLAIN},
                                                                     {"per_frame", "A frame", COLUMN_PLAIN},
                                                                     {"value", "Value", COLUMN_PLAIN},
                                                                     {0}},
                                             fill_values,
                                             has_values,
                                             .is_for_whole_run = true};

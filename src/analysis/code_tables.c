#include "analysis/code_tables.h"

#include "model/exact_counts.h"

const char *const layer_names[MODULE_KIND_COUNT] = {"application", "library", "kernel", "generated", "unknown"};

typedef uint32_t key_of_function(const struct profile *profile, uint32_t function);

static uint32_t function_key(const struct profile *profile, uint32_t function)
{
    return profile->functions.items[function].module == NO_ID ? NO_ID : function;
}

static uint32_t module_key(const struct profile *profile, uint32_t function)
{
    return profile->functions.items[function].module;
}

static uint32_t layer_key(const struct profile *profile, uint32_t function)
{
    uint32_t module = module_key(profile, function);
    return module == NO_ID ? NO_ID : profile_module(profile, module)->kind;
}

static struct cost *self_by(const struct view *view, key_of_function *key_of, size_t key_count)
{
    struct cost *self = g_new0(struct cost, MAX(key_count, 1));
    const struct path_tree *tree = view->calls.tree;
    for (size_t node = 1; node < tree->nodes.count; node++)
        if (view->calls.self[node].samples)
            cost_add(&self[key_of(view->profile, tree->nodes.items[node].label)], view->calls.self[node]);
    return self;
}

uint32_t hottest_function(const struct view *view, struct cost *self)
{
    g_autofree struct cost *costs = self_by(view, function_key, view->profile->functions.count);
    uint32_t hottest = 0;
    for (uint32_t function = 1; function < view->profile->functions.count; function++)
        if (costs[function].total > costs[hottest].total)
            hottest = function;
    *self = costs[hottest];
    return hottest;
}

struct cost *self_by_layer(const struct view *view)
{
    return self_by(view, layer_key, MODULE_KIND_COUNT);
}

static struct cost *inclusive_of_exact_functions(const struct view *view)
{
    struct cost *inclusive = g_new0(struct cost, MAX(view->profile->functions.count, 1));
    for (size_t function = 0; function < view->graph.function_count; function++)
        inclusive[function] = exact_cost(view->graph.inclusive[function]);
    return inclusive;
}

static ranking rank_by(const struct view *view, struct table *table, key_of_function *key_of, size_t key_count)
{
    const struct path_tree *tree = view->calls.tree;
    g_autofree uint32_t *keys = g_new(uint32_t, tree->nodes.count);
    for (size_t node = 1; node < tree->nodes.count; node++)
        keys[node] = key_of(view->profile, tree->nodes.items[node].label);
    g_autofree struct cost *self = self_by(view, key_of, key_count);
    g_autofree struct cost *inclusive =
        !view->event->is_exact                              ? weighed_tree_inclusive_by(&view->calls, keys, key_count)
        : key_of == function_key && view->event->has_stacks ? inclusive_of_exact_functions(view)
                                                            : NULL;
    return view_rank(view, table, self, inclusive, key_count);
}

// clang-format off
#define INCLUSIVE_COLUMNS {"inclusive_share", "Inclusive", COLUMN_PLAIN}, {"inclusive", NULL, COLUMN_PLAIN}
// clang-format on
#define INCLUSIVE_CELLS(view, row) \
    view_if_stacks(view, view_share(view, (row)->inclusive)), view_if_stacks(view, view_cost(view, (row)->inclusive))

/* Call arcs do not tell how much of a call into a module lies within another call into it. */
#define GROUP_INCLUSIVE_CELLS(view, row)                         \
    if_sampled_stacks(view, view_share(view, (row)->inclusive)), \
        if_sampled_stacks(view, view_cost(view, (row)->inclusive))

static struct value if_sampled_stacks(const struct view *view, struct value value)
{
    return view->event->is_exact ? NULL_VALUE : view_if_stacks(view, value);
}

ranking rank_functions(const struct view *view, struct table *table)
{
    return rank_by(view, table, function_key, view->profile->functions.count);
}

static void fill_functions(struct view *view, struct table *table)
{
    ranking rows = rank_functions(view, table);
    if (view->event->is_exact && view->event->has_stacks && view->options->by_inclusive) {
        table_hide_column(table, "self");
        table_change_column(table, (struct column){"self_share", "Self", COLUMN_PLAIN});
        table_change_column(table, (struct column){"inclusive_share", "Inclusive", COLUMN_BAR});
        table_change_column(table, (struct column){"inclusive", "Cost", COLUMN_PLAIN});
    }
    VEC_EACH(row, &rows) {
        const struct function *function = &view->profile->functions.items[row->id];
        table_add_row(table, view_event(view), COST_CELLS(view, row), INCLUSIVE_CELLS(view, row),
                      view_function(view, row->id), FLAG_VALUE(function->is_inlined), view_module_of(view, row->id),
                      text_value(function->file),
                      view_calls(view, view->event->is_exact ? view->graph.calls[row->id] : 0));
    }
    vec_clear(&rows);
}

const struct table_kind functions_table = {"functions", "Functions",
                                           (const struct column[]){EVENT_COLUMN,
                                                                   COST_COLUMNS,
                                                                   INCLUSIVE_COLUMNS,
                                                                   {"function", "Function", COLUMN_NAME},
                                                                   {"inlined", NULL, COLUMN_INLINED},
                                                                   {"module", "Module", COLUMN_PATH},
                                                                   {"file", NULL, COLUMN_PATH},
                                                                   {"calls", "Calls", COLUMN_PLAIN},
                                                                   {0}},
                                           .fill = fill_functions, .has_side_events = true};

static void fill_modules(struct view *view, struct table *table)
{
    ranking rows = rank_by(view, table, module_key, view->profile->modules.count);
    VEC_EACH(row, &rows) {
        const struct module *module = profile_module(view->profile, row->id);
        const struct build_id *id =
            module == module->set->kernel ? &module->set->kernel_identity.build_id : &module->identity.build_id;
        table_add_row(table, view_event(view), COST_CELLS(view, row), GROUP_INCLUSIVE_CELLS(view, row),
                      text_value(module->name), text_value(layer_names[module->kind]),
                      text_value(module->identity.path),
                      text_value(id->size ? document_text(view->document, "%s", build_id_text(id).hex) : NULL));
    }
    vec_clear(&rows);
}

const struct table_kind modules_table = {"modules", "Modules",
                                         (const struct column[]){EVENT_COLUMN,
                                                                 COST_COLUMNS,
                                                                 INCLUSIVE_COLUMNS,
                                                                 {"module", "Module", COLUMN_PATH},
                                                                 {"layer", "Layer", COLUMN_PLAIN},
                                                                 {"path", NULL, COLUMN_PATH},
                                                                 {"build_id", NULL, COLUMN_PLAIN},
                                                                 {0}},
                                         .fill = fill_modules, .has_side_events = true};

static void fill_layers(struct view *view, struct table *table)
{
    ranking rows = rank_by(view, table, layer_key, MODULE_KIND_COUNT);
    VEC_EACH(row, &rows)
        table_add_row(table, view_event(view), COST_CELLS(view, row), GROUP_INCLUSIVE_CELLS(view, row),
                      text_value(layer_names[row->id]));
    vec_clear(&rows);
}

const struct table_kind layers_table = {
    "layers", "Application, libraries and kernel",
    (const struct column[]){EVENT_COLUMN, COST_COLUMNS, INCLUSIVE_COLUMNS, {"layer", "Layer", COLUMN_PLAIN}, {0}},
    .fill = fill_layers, .has_side_events = true};

/* Self cost by the source of the sampled instruction. Code without a source file is left out. */
struct source_costs {
    VEC(struct frame) places; /* the function is that of the first sample there */
    VEC(struct cost) costs;
};

static struct source_costs sum_by_source(const struct view *view, bool by_line, uint32_t only_function)
{
    struct source_costs sums = {0};
    struct id_map ids = {0};
    VEC_EACH(cost, &view->profile->costs) {
        /* Exact events may share a table, so they must number the places alike. */
        if (cost->event != view->event_id && !view->profile->events.items[view->event_id].is_exact)
            continue;
        const struct frame *frame = location_frames(view->profile, stack_leaf(view->profile, cost->stack));
        if (frame->file == NO_ID || (by_line && !frame->line) ||
            (only_function != NO_ID && frame->function != only_function) ||
            !view_has_location(view, view->profile->stacks.nodes.items[cost->stack].label))
            continue;
        uint32_t id = id_map_intern(&ids, frame->file, by_line ? frame->line : 0, sums.places.count);
        if (id == sums.places.count)
            vec_push(&sums.places, *frame);
        vec_extend_to(&sums.costs, (size_t)id + 1);
        if (cost->event == view->event_id)
            cost_add(&sums.costs.items[id], cost->cost);
    }
    id_map_clear(&ids);
    return sums;
}

static void source_costs_clear(struct source_costs *sums)
{
    vec_clear(&sums->places);
    vec_clear(&sums->costs);
}

static void fill_source_table(struct view *view, struct table *table, bool by_line)
{
    struct source_costs sums = sum_by_source(view, by_line, NO_ID);
    ranking rows = view_rank(view, table, sums.costs.items, NULL, sums.costs.count);
    VEC_EACH(row, &rows) {
        g_assert(row->id < sums.places.count);
        const struct frame *place = &sums.places.items[row->id];
        struct value file = text_value(string_pool_text(&view->profile->strings, place->file));
        if (by_line)
            table_add_row(table, view_event(view), COST_CELLS(view, row), file, INTEGER_VALUE(place->line),
                          view_function(view, place->function));
        else
            table_add_row(table, view_event(view), COST_CELLS(view, row), file);
    }
    vec_clear(&rows);
    source_costs_clear(&sums);
}

static void fill_lines(struct view *view, struct table *table)
{
    fill_source_table(view, table, true);
}

static void fill_files(struct view *view, struct table *table)
{
    fill_source_table(view, table, false);
}

const struct table_kind lines_table = {"lines", "Source lines",
                                       (const struct column[]){EVENT_COLUMN,
                                                               COST_COLUMNS,
                                                               {"file", "File", COLUMN_PATH},
                                                               {"line", "Line", COLUMN_PLAIN},
                                                               {"function", "Function", COLUMN_NAME},
                                                               {0}},
                                       .fill = fill_lines, .has_side_events = true};

const struct table_kind files_table = {
    "files", "Source files", (const struct column[]){EVENT_COLUMN, COST_COLUMNS, {"file", "File", COLUMN_PATH}, {0}},
    .fill = fill_files, .has_side_events = true};

const char *hottest_line_of(const struct view *view, uint32_t function)
{
    struct source_costs sums = sum_by_source(view, true, function);
    size_t hottest = 0;
    for (size_t i = 1; i < sums.costs.count; i++)
        if (sums.costs.items[i].total > sums.costs.items[hottest].total)
            hottest = i;
    const struct frame *place = sums.places.count ? &sums.places.items[hottest] : NULL;
    const char *text = place ? document_text(view->document, "%s:%u",
                                             string_pool_text(&view->profile->strings, place->file), place->line)
                             : NULL;
    source_costs_clear(&sums);
    return text;
}

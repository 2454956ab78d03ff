/* The figures of samples, exact counts and memory samples: by function, and by call path. */
#include "analysis/access_totals.h"
#include "analysis/diff/comparison.h"
#include "analysis/diff/names.h"
#include "base/clock.h"
#include "symbols/demangle.h"

#include <linux/perf_event.h>

/* Symbol tables have a name mangled, but text has not, and neither has the debug information of a static function. */
static uint32_t first_spelling(struct comparison *comparison, const char *name)
{
    uint32_t id = string_pool_id(&comparison->names, name);
    uint32_t first = id_map_get(&comparison->spellings, id, 0);
    g_autofree char *plain = first == NO_ID ? demangle(name) : NULL;
    if (plain)
        first = id_map_intern(&comparison->spellings, string_pool_id(&comparison->names, plain), 0, id);
    return id_map_intern(&comparison->spellings, id, 0, first == NO_ID ? id : first);
}

uint32_t gather_function_name(struct gatherer *gatherer, uint32_t function)
{
    if (!gatherer->name_of_function[function]) {
        const char *name = gatherer->view.profile->functions.items[function].linkage_name;
        g_autofree char *stable = stable_name(name);
        gatherer->name_of_function[function] = first_spelling(gatherer->comparison, stable ? stable : name) + 1;
    }
    return gatherer->name_of_function[function] - 1;
}

/* A JIT's module is named after its process. */
static const char *stable_module_name(const struct module *module)
{
    return module->kind == MODULE_GENERATED ? "[generated]" : module->name;
}

static uint32_t module_name_of(struct gatherer *gatherer, uint32_t function)
{
    uint32_t module = gatherer->view.profile->functions.items[function].module;
    return string_pool_id(&gatherer->comparison->names,
                          module == NO_ID ? NULL : stable_module_name(profile_module(gatherer->view.profile, module)));
}

static bool is_named_by_address(const struct function *function)
{
    return strstr(function->linkage_name, "+0x") || g_str_has_prefix(function->linkage_name, "0x");
}

/* `host` is what it is inlined into, or itself. */
static void add_function(struct gatherer *gatherer, uint32_t measure, uint32_t id, uint32_t host, double value)
{
    if (value <= 0 || measure == NO_ID)
        return;
    const struct function *function = &gatherer->view.profile->functions.items[id];
    struct entry entry = {measure,
                          gather_function_name(gatherer, id),
                          module_name_of(gatherer, id),
                          is_named_by_address(function),
                          value,
                          .host = function->is_inlined ? gather_function_name(gatherer, host) + 1 : 0};
    if (function->file || function->is_inlined)
        id_map_intern(&gatherer->side->described, entry.module, 0, 0);
    if (function->file && gatherer->comparison->measures.items[measure].subject == SUBJECT_FUNCTION) {
        const char *slash = strrchr(function->file, '/');
        entry.file = string_pool_id(&gatherer->comparison->names, slash ? slash + 1 : function->file) + 1;
    }
    vec_push(&gatherer->figures->entries, entry);
}

struct placed_cost {
    uint32_t function, host;
    double cost;
};

/* `costs` is by location. */
static void add_locations(struct gatherer *gatherer, uint32_t measure, const double *costs)
{
    const struct profile *profile = gatherer->view.profile;
    VEC(struct placed_cost) sums = {0};
    struct id_map ids = {0};
    VEC_EACH(location, &profile->locations) {
        double cost = costs[location - profile->locations.items];
        if (cost == 0)
            continue;
        const struct frame *frames = location_frames(profile, location);
        struct placed_cost own = {frames->function, frames[location->frame_count - 1].function, 0};
        uint32_t id = id_map_intern(&ids, own.function, own.host, sums.count);
        if (id >= sums.count)
            vec_push(&sums, own);
        sums.items[id].cost += cost;
    }
    VEC_EACH(sum, &sums)
        add_function(gatherer, measure, sum->function, sum->host, sum->cost);
    id_map_clear(&ids);
    vec_clear(&sums);
}

static void keep_builds(struct gatherer *gatherer)
{
    struct string_pool *names = &gatherer->comparison->names;
    VEC_EACH(entry, &gatherer->view.profile->modules) {
        const struct module *module = entry->module;
        const struct build_id *id =
            module == module->set->kernel ? &module->set->kernel_identity.build_id : &module->identity.build_id;
        if (id->size)
            id_map_intern(&gatherer->side->builds, string_pool_id(names, stable_module_name(module)), 0,
                          string_pool_id(names, build_id_text(id).hex));
    }
}

static void gather_self(struct gatherer *gatherer, uint32_t measure, uint32_t event)
{
    const struct profile *profile = gatherer->view.profile;
    g_autofree double *self = g_new0(double, profile->locations.count);
    VEC_EACH(cost, &profile->costs)
        if (cost->event == event)
            self[stack_leaf(profile, cost->stack) - profile->locations.items] += (double)cost->cost.total;
    add_locations(gatherer, measure, self);
}

/* For each function, the first one that has its stable name and module. */
static uint32_t *first_copies(struct gatherer *gatherer)
{
    size_t count = gatherer->view.profile->functions.count;
    uint32_t *first = g_new0(uint32_t, count);
    struct id_map ids = {0};
    for (uint32_t function = 0; function < count; function++)
        first[function] =
            id_map_intern(&ids, gather_function_name(gatherer, function), module_name_of(gatherer, function), function);
    id_map_clear(&ids);
    return first;
}

static struct cost *inclusive_of_samples(const struct view *view, const uint32_t *first_copy)
{
    const struct path_tree *tree = view->calls.tree;
    g_autofree uint32_t *keys = g_new(uint32_t, tree->nodes.count);
    for (size_t node = 1; node < tree->nodes.count; node++) {
        uint32_t function = tree->nodes.items[node].label;
        keys[node] = view->profile->functions.items[function].module == NO_ID ? NO_ID : first_copy[function];
    }
    return weighed_tree_inclusive_by(&view->calls, keys, view->profile->functions.count);
}

/* The copies of a function call each other, so their costs do not add up: theirs is their own and their other calls'.
 */
static struct cost *inclusive_of_counts(const struct view *view, const uint32_t *first_copy)
{
    const struct arc_graph *graph = &view->graph;
    struct cost *inclusive = g_new0(struct cost, view->profile->functions.count);
    g_autofree bool *has_copies = g_new0(bool, view->profile->functions.count);
    for (size_t function = 0; function < graph->function_count; function++) {
        has_copies[first_copy[function]] |= first_copy[function] != function;
        inclusive[first_copy[function]].total += graph->self[function];
    }
    VEC_EACH(edge, &graph->edges)
        if (first_copy[edge->caller] != first_copy[edge->callee])
            inclusive[first_copy[edge->caller]].total += edge->cost;
    for (size_t function = 0; function < graph->function_count; function++)
        if (first_copy[function] == function)
            inclusive[function].total =
                has_copies[function] ? MIN(inclusive[function].total, graph->total) : graph->inclusive[function];
    return inclusive;
}

static void gather_inclusive(struct gatherer *gatherer, uint32_t measure)
{
    const struct view *view = &gatherer->view;
    g_autofree uint32_t *first_copy = first_copies(gatherer);
    g_autofree struct cost *inclusive =
        view->event->is_exact ? inclusive_of_counts(view, first_copy) : inclusive_of_samples(view, first_copy);
    for (uint32_t function = 0; function < view->profile->functions.count; function++)
        add_function(gatherer, measure, function, function, (double)inclusive[function].total);
}

static void gather_paths(struct gatherer *gatherer)
{
    struct comparison *comparison = gatherer->comparison;
    const struct weighed_tree *calls = view_call_tree(&gatherer->view);
    const struct path_node *nodes = calls->tree->nodes.items;
    ptrdiff_t side = gatherer->side - comparison->sides;
    g_autofree uint32_t *paths = g_new0(uint32_t, calls->tree->nodes.count);
    for (size_t node = 1; node < calls->tree->nodes.count; node++) {
        if (!calls->inclusive[node].samples)
            continue;
        paths[node] = path_tree_child(&comparison->paths, paths[nodes[node].parent],
                                      gather_function_name(gatherer, nodes[node].label));
        vec_extend_to(&comparison->path_costs, comparison->paths.nodes.count);
        struct path_cost *cost = &comparison->path_costs.items[paths[node]];
        cost->module = string_pool_text(&comparison->names, module_name_of(gatherer, nodes[node].label));
        cost->self[side] += (double)calls->self[node].total;
        cost->per_frame[side] += (double)calls->self[node].total / MAX(gatherer->figures->frames, 1);
    }
}

/* How precisely an event was sampled does not change what it counts. */
static char *comparable_event_name(const char *name)
{
    const char *colon = strrchr(name, ':');
    bool has_modifiers = colon && !colon[1 + strspn(colon + 1, "ukhHGpP")];
    GString *text = g_string_new_len(name, has_modifiers ? colon - name : -1);
    for (const char *letter = has_modifiers ? colon + 1 : ""; *letter; letter++)
        if (strchr("ukhG", *letter))
            g_string_append_printf(text, "%s%c", (gssize)text->len == colon - name ? ":" : "", *letter);
    return g_string_free(text, FALSE);
}

static int compare_costs(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* What one sample adds. Where a file has totals alone, at most the median stack, since a stack has one at least. */
static double grain_of(const struct profile *profile, uint32_t id)
{
    const struct profile_event *event = &profile->events.items[id];
    double grain = event->is_exact ? 0 : (double)event->cost.total / (double)MAX(event->cost.samples, 1);
    /* Every wait or call is recorded, so their number is no matter of chance. */
    if (event->counts_waiting || (event->is_of_calls && event->counts_time))
        return MIN(grain, (double)NS_PER_MS);
    VEC(uint64_t) totals = {0};
    VEC_EACH(cost, &profile->costs)
        if (event->is_summed && cost->event == id && cost->cost.total)
            vec_push(&totals, cost->cost.total);
    vec_sort(&totals, compare_costs);
    size_t middle = (totals.count - 1) / 2;
    grain = totals.count ? MIN(grain, (double)totals.items[middle]) : grain;
    vec_clear(&totals);
    return grain;
}

static void gather_event(struct gatherer *gatherer, uint32_t id, bool is_main)
{
    struct comparison *comparison = gatherer->comparison;
    const struct diff_options *options = comparison->options;
    struct view *view = &gatherer->view;
    const struct profile_event *event = &view->profile->events.items[id];
    g_autofree char *name = comparable_event_name(event->name);
    struct measure measure = {SUBJECT_TOTAL,
                              name,
                              event->counts_time ? VALUE_NANOSECONDS : VALUE_COUNT,
                              .steadiness = event->is_exact         ? EXACT
                                            : event->counts_waiting ? ERRATIC
                                                                    : STEADY,
                              .is_main = is_main || options->filter->events,
                              .is_of_profile = true};
    double total = (double)event->cost.total;
    struct reading reading = {.grain = grain_of(view->profile, id)};
    gather_total(gatherer, measure, reading, total);

    reading.whole = total;
    measure.subject = SUBJECT_FUNCTION;
    uint32_t functions = gather_measure(gatherer, measure, reading);
    gather_self(gatherer, functions, id);
    if (!measure.is_main || functions == NO_ID)
        return;
    view_select_event(view, id);
    measure.subject = SUBJECT_INCLUSIVE;
    if (event->has_stacks && diff_needs_stacks(options))
        gather_inclusive(gatherer, gather_measure(gatherer, measure, reading));
    if (!is_main)
        return;
    if (report_asks_for_table(options->report, DIFF_PATHS_TABLE) &&
        (comparison->path_measure == NO_ID || comparison->path_measure == functions)) {
        comparison->path_measure = functions;
        gather_paths(gatherer);
    }
    gather_shape(gatherer);
    if (options->report->function)
        gather_code(gatherer, measure, reading);
}

/* Misses are scaled up by the sampling period, so that files of different rates compare. */
static void gather_misses(struct gatherer *gatherer, const char *event, enum access_trait trait, double period)
{
    const struct profile *profile = gatherer->view.profile;
    const struct access_cells *cells = &gatherer->view.run->memory.by_location;
    g_autofree double *misses = g_new0(double, profile->locations.count);
    double total = 0;
    VEC_EACH(cell, &cells->list) {
        double count = cell->kind.traits & 1U << trait ? (double)cell->samples * period : 0;
        misses[cell->owner] += count;
        total += count;
    }
    struct measure measure = {SUBJECT_TOTAL, event, VALUE_COUNT, .steadiness = STEADY};
    gather_total(gatherer, measure, (struct reading){.grain = period}, total);
    measure.subject = SUBJECT_FUNCTION;
    uint32_t id = gather_measure(gatherer, measure, (struct reading){.whole = total, .grain = period});
    add_locations(gatherer, id, misses);
}

static void gather_accesses(struct gatherer *gatherer)
{
    static const struct {
        const char *event;
        enum access_trait trait, known;
    } kinds[] = {{"l1_misses", ACCESS_L1_MISS, ACCESS_L1_KNOWN},
                 {"llc_misses", ACCESS_LLC_MISS, ACCESS_LLC_KNOWN},
                 {"tlb_misses", ACCESS_TLB_MISS, ACCESS_TLB_KNOWN}};
    const struct run *run = gatherer->view.run;
    struct cost sampled = {0};
    VEC_EACH(event, &run->profile.events)
        if (event->has_accesses)
            cost_add(&sampled, event->cost);
    g_auto(access_totals) totals = totals_of_memory_accesses(&run->memory);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (totals.by_trait[kinds[i].known])
            gather_misses(gatherer, kinds[i].event, kinds[i].trait, (double)sampled.total / (double)sampled.samples);
    double timed = (double)totals.by_trait[ACCESS_TIMED];
    /* A few slow accesses make up most of a mean latency, so its grain is that of a miss to memory. */
    if (timed > 0)
        gather_total(gatherer, (struct measure){SUBJECT_METRIC, "mean_latency", VALUE_REAL, .is_level = true},
                     (struct reading){.grain = 300 / timed}, (double)totals.latency / timed);
}

/* A schedule says more than the numbers of the tracepoints that it is made from. */
bool gather_takes_event(const struct gatherer *gatherer, const struct profile_event *event)
{
    const struct sample_filter *filter = gatherer->comparison->options->filter;
    return filter->events ? filter_takes_event(filter, event->name)
                          : !gatherer->view.run->schedule || event->perf_type != PERF_TYPE_TRACEPOINT;
}

/* As view_main_event(), among those that are taken. */
static uint32_t main_event_of(const struct gatherer *gatherer)
{
    const struct profile *profile = gatherer->view.profile;
    uint32_t usual = view_main_event(&gatherer->view);
    for (uint32_t i = 0; i < profile->events.count; i++)
        if (gather_takes_event(gatherer, &profile->events.items[(usual + i) % profile->events.count]))
            return (usual + i) % profile->events.count;
    return NO_ID;
}

void gather_profile(struct gatherer *gatherer)
{
    struct view *view = &gatherer->view;
    uint32_t main_event = main_event_of(gatherer);
    if (main_event == NO_ID)
        return;
    named_stacks_build(&view->stacks, view->profile);
    g_autofree uint32_t *names = gatherer->name_of_function = g_new0(uint32_t, view->profile->functions.count);
    keep_builds(gatherer);
    if (run_has_accesses(view->run))
        gather_accesses(gatherer);
    /* The main one comes last, because naming its instructions adds functions. */
    for (uint32_t event = 0; event < view->profile->events.count; event++)
        if (event != main_event && gather_takes_event(gatherer, &view->profile->events.items[event]))
            gather_event(gatherer, event, false);
    gather_event(gatherer, main_event, true);
}

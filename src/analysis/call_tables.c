#include "analysis/call_tables.h"

#include "analysis/code_tables.h"
#include "base/error.h"
#include "model/exact_counts.h"

enum match {
    NO_MATCH,
    PART_MATCH,
    NAME_MATCH, /* all but its parameters */
    WHOLE_MATCH,
};

static enum match match_function(struct profile *profile, uint32_t function, const char *wanted)
{
    const char *name = profile_function_name(profile, function);
    if (strcmp(name, wanted) == 0 || strcmp(profile->functions.items[function].linkage_name, wanted) == 0)
        return WHOLE_MATCH;
    const char *found = strstr(name, wanted);
    if (found && (found == name || strchr(" :", found[-1])) && strchr("(<", found[strlen(wanted)]))
        return NAME_MATCH;
    return found ? PART_MATCH : NO_MATCH;
}

/* Mangled names hold identifiers as they are, so one that lacks the word need not be demangled. */
static bool may_be_chosen(const struct view *view, uint32_t function)
{
    return !view->chosen_word || strstr(view->profile->functions.items[function].linkage_name, view->chosen_word);
}

bool view_is_chosen(const struct view *view, uint32_t function)
{
    return may_be_chosen(view, function) && profile_function_name(view->profile, function) == view->chosen_name;
}

static enum match find_best_matches(const struct view *view, GPtrArray *names)
{
    enum {
        CANDIDATES_TOLD = 8
    };
    struct profile *profile = view->profile;
    enum match best = PART_MATCH;
    g_ptr_array_set_size(names, 0);
    for (uint32_t function = 0; function < profile->functions.count; function++) {
        if (!may_be_chosen(view, function))
            continue;
        enum match match = match_function(profile, function, view->options->function);
        if (match > best)
            g_ptr_array_set_size(names, 0);
        best = MAX(best, match);
        const char *name = profile_function_name(profile, function);
        if (match == best && names->len < CANDIDATES_TOLD && !g_ptr_array_find(names, name, NULL))
            g_ptr_array_add(names, (char *)name);
    }
    return best;
}

bool view_choose_function(struct view *view, GError **error)
{
    struct profile *profile = view->profile;
    const char *wanted = view->options->function;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    int word_length = (int)strspn(wanted, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_");
    view->chosen_word = document_text(view->document, "%.*s", word_length, wanted);
    /* A return type or std is the demangler's own word, and other copies of a function are mangled otherwise. */
    if (g_str_has_prefix(wanted, "_Z") || g_str_has_prefix(wanted, "_R") || wanted[word_length] == ' ' ||
        g_str_has_prefix(wanted, "std:") || find_best_matches(view, names) < NAME_MATCH) {
        view->chosen_word = NULL;
        find_best_matches(view, names);
    }
    if (!names->len)
        return fail(error, "no %s function is called '%s'", profile_is_exact(profile) ? "counted" : "sampled", wanted);
    view->chosen_name = names->pdata[0];
    if (names->len == 1)
        return true;
    g_ptr_array_add(names, NULL);
    g_autofree char *list = g_strjoinv("\n  ", (char **)names->pdata);
    return fail(error, "'%s' could be several functions, such as:\n  %s", wanted, list);
}

/* A neighbour's cost is that of the stacks in which it calls, or is called by, the function at least once. Inlined and
 * ordinary copies of the function count alike. */
static struct cost *neighbours_on_stacks(const struct view *view, const bool *is_chosen, bool wants_callers)
{
    const struct path_tree *tree = view->calls.tree;
    g_autofree uint32_t *neighbours = g_new(uint32_t, tree->nodes.count);
    for (size_t node = 1; node < tree->nodes.count; node++) {
        uint32_t callee = tree->nodes.items[node].label;
        uint32_t caller = tree->nodes.items[tree->nodes.items[node].parent].label;
        bool is_edge = caller != NO_ID && is_chosen[wants_callers ? callee : caller];
        neighbours[node] = !is_edge ? NO_ID : wants_callers ? caller : callee;
    }
    return weighed_tree_inclusive_by(&view->calls, neighbours, view->profile->functions.count);
}

struct neighbour_calls {
    uint64_t calls;
    bool has_cost; /* a recursive call's is in the outer one */
};

static struct cost *neighbours_on_arcs(const struct view *view, const bool *is_chosen, bool wants_callers,
                                       struct neighbour_calls *calls)
{
    struct cost *costs = g_new0(struct cost, view->profile->functions.count);
    VEC_EACH(edge, &view->graph.edges) {
        if (!is_chosen[wants_callers ? edge->callee : edge->caller])
            continue;
        uint32_t neighbour = wants_callers ? edge->caller : edge->callee;
        cost_add(&costs[neighbour], (struct cost){1, edge->cost});
        calls[neighbour].calls += edge->calls;
        calls[neighbour].has_cost |= !arc_graph_hides_cost(&view->graph, edge, edge->cost);
    }
    return costs;
}

static void fill_neighbours(struct view *view, struct table *table, bool wants_callers)
{
    struct profile *profile = view->profile;
    if (!view->chosen_name)
        view->chosen_name = profile_function_name(profile, hottest_function(view, &(struct cost){0}));
    g_autofree bool *is_chosen = g_new(bool, profile->functions.count);
    for (uint32_t function = 0; function < profile->functions.count; function++)
        is_chosen[function] = view_is_chosen(view, function);

    g_autofree struct neighbour_calls *calls = g_new0(struct neighbour_calls, profile->functions.count);
    g_autofree struct cost *costs = view->event->is_exact ? neighbours_on_arcs(view, is_chosen, wants_callers, calls)
                                                          : neighbours_on_stacks(view, is_chosen, wants_callers);
    ranking rows = view_rank(view, table, costs, NULL, profile->functions.count);
    VEC_EACH(row, &rows) {
        bool has_cost = !view->event->is_exact || calls[row->id].has_cost;
        table_add_row(table, view_event(view), text_value(view->chosen_name),
                      has_cost ? view_share(view, row->inclusive) : NULL_VALUE,
                      has_cost ? view_cost(view, row->inclusive) : NULL_VALUE, view_samples(view, row->inclusive),
                      view_function(view, row->id), FLAG_VALUE(profile->functions.items[row->id].is_inlined),
                      view_module_of(view, row->id), view_calls(view, calls[row->id].calls));
    }
    vec_clear(&rows);
    table->title = document_text(view->document, "%s of %s", wants_callers ? "Callers" : "Callees", view->chosen_name);
}

static void fill_callers(struct view *view, struct table *table)
{
    fill_neighbours(view, table, true);
}

static void fill_callees(struct view *view, struct table *table)
{
    fill_neighbours(view, table, false);
}

static const struct column neighbour_columns[] = {
    EVENT_COLUMN,
    {"of", NULL, COLUMN_PLAIN},
    {"inclusive_share", "Share", COLUMN_BAR},
    {"inclusive", "Cost", COLUMN_PLAIN},
    {"samples", "Samples", COLUMN_PLAIN},
    {"function", "Function", COLUMN_NAME},
    {"inlined", NULL, COLUMN_INLINED},
    {"module", "Module", COLUMN_PATH},
    {"calls", "Calls", COLUMN_PLAIN},
    {0},
};

const struct table_kind callers_table = {
    "callers", "Callers", neighbour_columns, fill_callers, .needs_stacks = true, .has_side_events = true};
const struct table_kind callees_table = {
    "callees", "Callees", neighbour_columns, fill_callees, .needs_stacks = true, .has_side_events = true};

static int compare_depths(const void *left, const void *right)
{
    return COMPARE(((const struct ranked *)left)->id, ((const struct ranked *)right)->id);
}

static void fill_call_depth(struct view *view, struct table *table)
{
    const struct profile *profile = view->profile;
    g_autofree uint32_t *depths = g_new0(uint32_t, profile->stacks.nodes.count);
    for (size_t node = ROOT_COUNT; node < profile->stacks.nodes.count; node++)
        depths[node] = depths[profile->stacks.nodes.items[node].parent] + 1;
    VEC(struct cost) costs = {0};
    EACH_COST_OF_EVENT(cost, view) {
        vec_extend_to(&costs, (size_t)depths[cost->stack] + 1);
        cost_add(&costs.items[depths[cost->stack]], cost->cost);
    }
    ranking rows = view_rank(view, table, costs.items, NULL, costs.count);
    vec_sort(&rows, compare_depths);
    VEC_EACH(row, &rows)
        table_add_row(table, view_event(view), COST_CELLS(view, row), INTEGER_VALUE(row->id));
    vec_clear(&rows);
    vec_clear(&costs);
}

const struct table_kind call_depth_table = {
    "call_depth",
    "Call depth",
    (const struct column[]){EVENT_COLUMN, COST_COLUMNS, {"depth", "Frames", COLUMN_PLAIN}, {0}},
    fill_call_depth,
    .needs_stacks = true,
    .needs_samples = true};

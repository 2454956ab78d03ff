#include "analysis/page/page.h"

#include "analysis/access_totals.h"
#include "analysis/code_tables.h"
#include "analysis/page/lanes.h"
#include "analysis/page/latencies.h"
#include "analysis/page/neighbours.h"
#include "analysis/page/trees.h"
#include "analysis/side_events.h"
#include "model/exact_counts.h"

enum {
    ANNOTATED_FUNCTIONS = 40,
    SVG_FRAMES = 10000,
    LONGEST_LISTING = 3000,     /* rows of one function, since a browser is slow to lay out more */
    WHOLE_LISTING_ROWS = 30000, /* after so many, functions are cut down to their hot parts */
};

static const double ANNOTATED_LEAST_SHARE = 0.002;

static size_t rows_in(const struct document *document)
{
    size_t rows = 0;
    for (unsigned i = 0; i < document->tables->len; i++)
        rows += table_row_count(document->tables->pdata[i]);
    return rows;
}

typedef typeof((struct profile){0}.costs) cost_list;

/* Each annotation goes through the profile's costs, of which it needs only its own function's, and not their callers.
 */
static cost_list costs_by_location(const struct profile *profile, const ranking *functions)
{
    g_autofree bool *is_wanted = g_new0(bool, profile->functions.count);
    VEC_EACH(row, functions)
        is_wanted[row->id] = true;
    cost_list costs = {0};
    vec_reserve(&costs, 1);
    struct id_map ids = {0};
    VEC_EACH(cost, &profile->costs) {
        const struct location *leaf = stack_leaf(profile, cost->stack);
        bool is_kept = false;
        for (uint32_t i = 0; i < leaf->frame_count; i++)
            is_kept |= is_wanted[location_frames(profile, leaf)[i].function];
        if (!is_kept)
            continue;
        uint32_t id = id_map_intern(&ids, (uintptr_t)leaf, cost->event, costs.count);
        if (id == costs.count)
            vec_push(&costs, (struct stack_cost){cost->event, .stack = cost->stack});
        cost_add(&costs.items[id].cost, cost->cost);
    }
    id_map_clear(&ids);
    return costs;
}

/* Listings are for reading, so they take text's choice of columns. This adds to the profile's functions. */
static void annotate_hottest(struct page *page, struct view *view, const struct annotate_options *code)
{
    const struct report_options *given = view->options;
    struct report_options options = {.length = REPORT_BRIEF, .syntax = given->syntax, .hides_inclusive = true};
    view->options = &options;
    view->top = ANNOTATED_FUNCTIONS;
    side_events_choose(view, NULL);
    view_select_event(view, profile_is_exact(view->profile) ? side_events_main(view->side) : view_main_event(view));
    options.least_share = ANNOTATED_LEAST_SHARE;
    ranking hottest = rank_functions(view, &(struct table){.column_count = 1});
    options.least_share = 0;

    cost_list all_costs = view->profile->costs;
    view->profile->costs = costs_by_location(view->profile, &hottest);
    size_t rows = 0;
    VEC_EACH(row, &hottest) {
        struct annotate_options how = *code;
        how.search.roots = how.search.roots ? how.search.roots : given->source_roots;
        how.is_whole = rows < WHOLE_LISTING_ROWS;
        struct document *annotation = annotate_function(view, row->id, &how);
        if (annotation && how.is_whole && rows_in(annotation) > LONGEST_LISTING) {
            document_free(annotation);
            how.is_whole = false;
            annotation = annotate_function(view, row->id, &how);
        }
        if (annotation) {
            rows += rows_in(annotation);
            g_ptr_array_add(page->annotations, annotation);
        }
    }
    vec_clear(&view->profile->costs);
    view->profile->costs = all_costs;
    vec_clear(&hottest);
    view->options = given;
}

static void draw_profile(struct page *page, struct run *run, const struct report_options *options,
                         const struct annotate_options *code)
{
    struct view view = {.document = page->drawings, .run = run, .profile = &run->profile, .options = options};
    named_stacks_build(&view.stacks, view.profile);
    struct tree_tables trees = tree_tables_begin(&view);
    struct table *neighbours = neighbours_begin(&view);
    size_t event_count = 0;
    VEC_EACH(event, &view.profile->events)
        event_count += event->cost.samples > 0;
    for (uint32_t event = 0; event < view.profile->events.count; event++) {
        if (!view.profile->events.items[event].cost.samples)
            continue;
        view_select_event(&view, event);
        trees_add_event(&trees, event_count);
        if (view.event->has_stacks)
            neighbours_add_event(&view, neighbours, event_count);
    }
    if (event_count)
        annotate_hottest(page, &view, code);
    view_clear(&view);
}

void page_draw_run(struct page *page, struct run *run, const struct report_options *options,
                   const struct annotate_options *code)
{
    if (run->profile.costs.count)
        draw_profile(page, run, options, code);
    if (run_has_accesses(run))
        latencies_draw(page->drawings, run);
    lanes_draw(page->drawings, run);
}

struct document *page_draw_flame(struct run *run, uint32_t event)
{
    struct view view = {
        .document = document_new(), .run = run, .profile = &run->profile, .options = &(struct report_options){0}};
    named_stacks_build(&view.stacks, view.profile);
    view_select_event(&view, event);
    struct tree_tables trees = tree_tables_begin(&view);
    trees_add(&trees, view_call_tree(&view), NULL, false, SVG_FRAMES);
    view_clear(&view);
    return view.document;
}

static bool has_source(const struct document *document)
{
    for (unsigned i = 0; i < document->tables->len; i++) {
        const struct table *table = document->tables->pdata[i];
        size_t text = table_column_position(table, "text");
        for (size_t row = 0; strcmp(table->id, "source") == 0 && row < table_row_count(table); row++)
            if (table_row(table, row)->text == row_kind_names[ROW_SOURCE] &&
                table_row(table, row)[text].kind == VALUE_TEXT)
                return true;
    }
    return false;
}

bool page_has_source(const struct page *page)
{
    bool is_found = has_source(page->report);
    for (unsigned i = 0; i < page->annotations->len; i++)
        is_found |= has_source(page->annotations->pdata[i]);
    return is_found;
}

bool page_has_code(const struct page *page)
{
    bool is_found = page->annotations->len || page_has_source(page);
    for (unsigned i = 0; i < page->drawings->tables->len; i++) {
        const struct table *table = page->drawings->tables->pdata[i];
        is_found |= strcmp(table->id, "nodes") == 0 && table_row_count(table);
    }
    return is_found;
}

#include "analysis/tree_tables.h"

#include "base/whole.h"

enum {
    CHAIN_ROWS = 4 /* that a brief tree keeps of a run of calls without a branch */
};

#define ESTIMATE_MARK " (estimate)"

static const double BRIEF_LEAST_SHARE = 0.005;
static const double HOT_PATH_LEAST_SHARE = 0.02;

void tree_collect_rows(const struct weighed_tree *weighed, uint64_t least, bool hottest_only, tree_rows *rows)
{
    rows->count = 0;
    uint32_t depth = 0;
    for (uint32_t node = weighed->first_child[0]; node && weighed->inclusive[node].total >= least;) {
        vec_push(rows, (struct tree_row){.node = node, .depth = depth++});
        uint32_t next = weighed->first_child[node];
        while ((!next || weighed->inclusive[next].total < least) && node && !hottest_only) {
            next = weighed->next_sibling[node];
            node = weighed->tree->nodes.items[node].parent;
            depth--;
        }
        node = next;
    }
}

/* What a row tells that the next one does not. A direct recursion tells least, and a function with no name little. */
static double news_of(const struct view *view, const struct weighed_tree *weighed, const struct tree_row *row)
{
    const struct path_node *nodes = weighed->tree->nodes.items;
    uint32_t function = nodes[row->node].label;
    double drop = (double)(weighed->inclusive[row->node].total - weighed->inclusive[row[1].node].total);
    if (function == nodes[row[1].node].label)
        return drop - 1;
    if (!view->profile->functions.items[function].is_named)
        return drop / 8;
    return drop + 0.02 * (double)weighed->inclusive[row->node].total;
}

struct candidate {
    double news;
    size_t index;
};

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    return a->news != b->news ? COMPARE(a->news, b->news) : COMPARE(a->index, b->index);
}

/* Keeps the ends of a run of rows without a branch, and between them those where most changes. */
static void shorten_chain(const struct view *view, const struct weighed_tree *weighed, struct tree_row *chain,
                          size_t length, size_t keep)
{
    if (length <= MAX(keep, 2))
        return;
    g_autofree struct candidate *middle = g_new(struct candidate, length - 2);
    for (size_t i = 1; i + 1 < length; i++)
        middle[i - 1] = (struct candidate){news_of(view, weighed, &chain[i]), i};
    qsort(middle, length - 2, sizeof *middle, compare_candidates);
    for (size_t i = 0; i < length - MAX(keep, 2); i++)
        chain[middle[i].index].is_dropped = chain[middle[i].index + 1].follows_gap = true;
}

static void shorten_chains(const struct view *view, const struct weighed_tree *weighed, uint64_t least, size_t keep,
                           bool hottest_only, tree_rows *rows)
{
    const struct path_node *nodes = weighed->tree->nodes.items;
    for (size_t first = 0, end; first < rows->count; first = end) {
        for (end = first + 1; end < rows->count && rows->items[end].depth > rows->items[end - 1].depth; end++) {
            uint32_t sibling = weighed->next_sibling[rows->items[end].node];
            if (!hottest_only && sibling && weighed->inclusive[sibling].total >= least)
                break;
        }
        /* Nobody needs telling that _start calls main. */
        size_t start = first;
        while ((weighed == &view->calls || weighed == &view->estimated_calls) && start + 1 < end &&
               function_is_startup(&view->profile->functions.items[nodes[rows->items[start].node].label]))
            rows->items[start++].is_dropped = true;
        shorten_chain(view, weighed, rows->items + start, end - start, keep);
    }

    VEC(uint32_t) kept_depths = {0};
    size_t kept = 0;
    VEC_EACH(row, rows) {
        while (kept_depths.count && kept_depths.items[kept_depths.count - 1] >= row->depth)
            kept_depths.count--;
        if (row->is_dropped)
            continue;
        vec_push(&kept_depths, row->depth);
        rows->items[kept] = *row;
        rows->items[kept++].depth = (uint32_t)kept_depths.count - 1;
    }
    rows->count = kept;
    vec_clear(&kept_depths);
}

static int compare_totals(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* A parent costs at least as much as its child and comes first, so it is never lost. */
void tree_keep_top(const struct weighed_tree *weighed, size_t top, struct table *table, tree_rows *rows)
{
    if (!top || rows->count <= top)
        return;
    table->omitted_rows += rows->count - top;
    g_autofree uint64_t *totals = g_new(uint64_t, rows->count);
    for (size_t i = 0; i < rows->count; i++)
        totals[i] = weighed->inclusive[rows->items[i].node].total;
    qsort(totals, rows->count, sizeof *totals, compare_totals);
    uint64_t least = totals[top - 1];
    size_t ties = 0;
    for (size_t i = 0; i < top; i++)
        ties += totals[i] == least;
    size_t kept = 0;
    VEC_EACH(row, rows) {
        uint64_t total = weighed->inclusive[row->node].total;
        if (total > least || (total == least && ties && ties--))
            rows->items[kept++] = *row;
    }
    rows->count = kept;
}

static void add_rows(struct view *view, struct table *table, const struct weighed_tree *weighed, tree_rows *rows)
{
    VEC_EACH(row, rows) {
        uint32_t function = weighed->tree->nodes.items[row->node].label;
        struct value name = view_function(view, function);
        if (row->follows_gap)
            name.text = document_text(view->document, "… %s", name.text);
        struct cost inclusive = weighed->inclusive[row->node];
        struct cost self = weighed->self[row->node];
        table_add_row(table, view_event(view), INTEGER_VALUE(row->depth), view_share(view, inclusive),
                      view_cost(view, inclusive), view_share(view, self), view_cost(view, self),
                      view_samples(view, inclusive), name,
                      FLAG_VALUE(view->profile->functions.items[function].is_inlined), view_module_of(view, function),
                      FLAG_VALUE(view->event->is_exact));
    }
    if (view->event->is_exact && !g_str_has_suffix(table->title, ESTIMATE_MARK))
        table->title = document_text(view->document, "%s" ESTIMATE_MARK, table->title);
    vec_clear(rows);
}

static uint64_t least_cost(const struct view *view, double share)
{
    return whole_part(MAX(share, view->options->least_share) * (double)view->event->cost.total);
}

static bool is_pruned(const struct view *view)
{
    return view->options->length != REPORT_FULL && !view->options->top;
}

static void fill_tree(struct view *view, struct table *table, const struct weighed_tree *weighed)
{
    tree_rows rows = {0};
    if (!is_pruned(view)) {
        tree_collect_rows(weighed, least_cost(view, 0), false, &rows);
    } else {
        double share = BRIEF_LEAST_SHARE;
        do {
            tree_collect_rows(weighed, least_cost(view, share), false, &rows);
            shorten_chains(view, weighed, least_cost(view, share), CHAIN_ROWS, false, &rows);
            share *= 1.2;
        } while (rows.count > view->top && share < 1);
    }
    tree_keep_top(weighed, view->top, table, &rows);
    add_rows(view, table, weighed, &rows);
}

static void fill_call_tree(struct view *view, struct table *table)
{
    fill_tree(view, table, view_call_tree(view));
}

static void fill_inverted_tree(struct view *view, struct table *table)
{
    struct path_tree inverted;
    struct weighed_tree weighed;
    uint64_t least = least_cost(view, is_pruned(view) ? BRIEF_LEAST_SHARE : 0);
    weighed_tree_invert(view_call_tree(view), least, &inverted, &weighed);
    fill_tree(view, table, &weighed);
    table_hide_column(table, "self_share");
    weighed_tree_clear(&weighed);
    path_tree_clear(&inverted);
}

static void fill_hot_path(struct view *view, struct table *table)
{
    tree_rows rows = {0};
    const struct weighed_tree *calls = view_call_tree(view);
    uint64_t top_cost = calls->inclusive[calls->first_child[0]].total;
    tree_collect_rows(calls, whole_part(HOT_PATH_LEAST_SHARE * (double)top_cost), true, &rows);
    /* The path ends where a function spends more itself than in any one callee. */
    size_t length = 1;
    while (length < rows.count &&
           calls->inclusive[rows.items[length].node].total >= calls->self[rows.items[length - 1].node].total)
        length++;
    rows.count = MIN(length, rows.count);
    if (view->options->length != REPORT_FULL)
        shorten_chains(view, calls, 0, view->top, true, &rows);
    else if (view->top)
        rows.count = MIN(rows.count, view->top);
    add_rows(view, table, calls, &rows);
}

static const struct column tree_columns[] = {
    EVENT_COLUMN,
    {"depth", NULL, COLUMN_INDENT},
    {"inclusive_share", "Inclusive", COLUMN_BAR},
    {"inclusive", NULL, COLUMN_PLAIN},
    {"self_share", "Self", COLUMN_PLAIN},
    {"self", NULL, COLUMN_PLAIN},
    {"samples", "Samples", COLUMN_PLAIN},
    {"function", "Function", COLUMN_NAME},
    {"inlined", NULL, COLUMN_INLINED},
    {"module", "Module", COLUMN_PATH},
    {"estimate", NULL, COLUMN_PLAIN},
    {0},
};

const struct table_kind call_tree_table = {"call_tree", "Call tree", tree_columns, fill_call_tree,
                                           .needs_stacks = true};
const struct table_kind inverted_tree_table = {"inverted_tree", "Hot functions and their callers", tree_columns,
                                               fill_inverted_tree, .needs_stacks = true};
const struct table_kind hot_path_table = {"hot_path", "Hot path", tree_columns, fill_hot_path, .needs_stacks = true};

/* The table of changes, whole for programs and brief for people, and the table of call paths. */
#include "analysis/diff/comparison.h"
#include "base/whole.h"

#include <math.h>

enum {
    BRIEF_ROWS = 12,
    BRIEF_SIDE_ROWS = 5, /* of a measure that is not the main one */
    BRIEF_CODE_ROWS = 25,
};

static const double BRIEF_LEAST_SHARE = 0.005;

static const char *const verdict_names[] = {"worse", "better", "same", "unclear"};
static const char *const subject_names[SUBJECT_COUNT] = {"total",  "metric", "function", "inclusive",  "zone",
                                                         "thread", "gauge",  "line",     "instruction"};
static const char *const subject_titles[SUBJECT_COUNT] = {
    "totals", "metrics", "functions",   "functions with their calls", "zones", "threads",
    "gauges", "lines",   "instructions"};

double row_relative(const struct row *row, double change)
{
    return change == 0 ? 0 : change / fabs(row->cost.typical[BEFORE]);
}

struct short_text relative_text(double relative)
{
    struct short_text out;
    double size = fabs(relative);
    if (!isfinite(relative))
        return (struct short_text){"new"};
    relative = relative > -1 ? MAX(relative, -0.999) : relative;
    if (relative >= 9.995)
        g_snprintf(out.text, sizeof out.text, "%.*fx", size < 99 ? 1 : 0, 1 + relative);
    else if (size > 0 && size < 0.00005)
        g_snprintf(out.text, sizeof out.text, "%c<0.01%%", relative > 0 ? '+' : '-');
    else
        g_snprintf(out.text, sizeof out.text, size > 0 ? "%+.*f%%" : "%.*f%%",
                   size == 0 || size >= 1 ? 0
                   : size < 0.001         ? 2
                                          : 1,
                   100 * relative);
    return out;
}

/* Whole units stay integers, so that large exact counts keep every digit. */
static struct value amount(enum value_kind unit, double value)
{
    if (!isfinite(value))
        return NULL_VALUE;
    bool is_whole = unit == VALUE_COUNT || unit == VALUE_NANOSECONDS;
    if (!is_whole || fabs(value) >= 0x1p63 || (fabs(value) < 100 && value != round(value) && unit == VALUE_COUNT))
        return (struct value){is_whole ? VALUE_REAL : unit, .real = value};
    return value < 0 ? INTEGER_VALUE(llround(value)) : (struct value){unit, .number = (uint64_t)llround(value)};
}

static struct value share_of(const struct row *row, double share)
{
    return row->has_share ? amount(VALUE_SHARE, share) : NULL_VALUE;
}

static const char *presence(const struct row *row)
{
    return !row->is_present[BEFORE] ? "new" : !row->is_present[AFTER] ? "vanished" : NULL;
}

static const char *direction_name(const struct row *row)
{
    int direction = row->verdict == CHANGE_SAME ? 0 : estimate_direction(&row->cost);
    return direction > 0 ? "higher" : direction < 0 ? "lower" : NULL;
}

static const struct column full_columns[] = {{"event", "Event", COLUMN_PLAIN},
                                             {"name", "Name", COLUMN_NAME},
                                             {"before", "Before", COLUMN_PLAIN},
                                             {"after", "After", COLUMN_PLAIN},
                                             {"low", NULL, COLUMN_PLAIN},
                                             {"high", NULL, COLUMN_PLAIN},
                                             {"verdict", "Verdict", COLUMN_PLAIN},
                                             {"kind", "Kind", COLUMN_PLAIN},
                                             {"module", "Module", COLUMN_PATH},
                                             {"change", NULL, COLUMN_PLAIN},
                                             {"relative", "Change", COLUMN_PLAIN},
                                             {"relative_low", "At least", COLUMN_PLAIN},
                                             {"relative_high", "At most", COLUMN_PLAIN},
                                             {"direction", NULL, COLUMN_PLAIN},
                                             {"presence", "Presence", COLUMN_PLAIN},
                                             {"share_before", "Share before", COLUMN_PLAIN},
                                             {"share_after", "Share after", COLUMN_PLAIN},
                                             {"share_low", NULL, COLUMN_PLAIN},
                                             {"share_high", NULL, COLUMN_PLAIN},
                                             {"earlier_name", NULL, COLUMN_PLAIN},
                                             {"file", "File", COLUMN_PATH},
                                             {0}};

static void add_full_row(struct comparison *comparison, struct table *table, const struct row *row)
{
    const struct estimate *cost = &row->cost;
    enum value_kind unit = row->measure->unit;
    double change = estimated_change(cost);
    table_add_row(table, text_value(row->measure->event), text_value(row_name(comparison, row)),
                  amount(unit, cost->typical[BEFORE]), amount(unit, cost->typical[AFTER]), amount(unit, cost->low),
                  amount(unit, cost->high), text_value(verdict_names[row->verdict]),
                  text_value(subject_names[row->measure->subject]), text_value(row->module), amount(unit, change),
                  amount(VALUE_SHARE, row_relative(row, change)), amount(VALUE_SHARE, row_relative(row, cost->low)),
                  amount(VALUE_SHARE, row_relative(row, cost->high)), text_value(direction_name(row)),
                  text_value(presence(row)), share_of(row, row->share.typical[BEFORE]),
                  share_of(row, row->share.typical[AFTER]), share_of(row, row->share.low),
                  share_of(row, row->share.high), text_value(row->earlier_name), text_value(row->file));
}

static const struct column brief_columns[] = {{"group", NULL, COLUMN_GROUP},
                                              {"verdict", "Verdict", COLUMN_PLAIN},
                                              {"relative", " Change", COLUMN_PLAIN},
                                              {"relative_low", "   From", COLUMN_PLAIN},
                                              {"relative_high", "     To", COLUMN_PLAIN},
                                              {"change", "By", COLUMN_OPTIONAL},
                                              {"before", "Before", COLUMN_PLAIN},
                                              {"after", "After", COLUMN_PLAIN},
                                              {"share_before", "Share", COLUMN_OPTIONAL},
                                              {"share_after", "Now", COLUMN_OPTIONAL},
                                              {"name", "Name", COLUMN_NAME},
                                              {"earlier_name", "Was", COLUMN_OPTIONAL},
                                              {"module", "In", COLUMN_OPTIONAL},
                                              {0}};

static struct value aligned(struct document *document, const char *text)
{
    return text_value(document_text(document, "%7s", text));
}

static struct value bound_cell(struct document *document, const struct row *row, double bound)
{
    double relative = row_relative(row, bound);
    if (row->cost.low == row->cost.high)
        return NULL_VALUE;
    return aligned(document, isfinite(relative) ? relative_text(relative).text : "");
}

static void add_brief_row(struct comparison *comparison, struct document *document, struct table *table,
                          const struct row *row)
{
    const struct measure *measure = row->measure;
    const struct estimate *cost = &row->cost;
    bool is_single = measure->subject <= SUBJECT_METRIC;
    const char *group = document_text(
        document, "%s%s%s%s", subject_titles[measure->subject], is_single ? "" : ", ", is_single ? "" : measure->event,
        comparison->is_per_frame && (measure->subject == SUBJECT_TOTAL || !measure->is_level) ? ", per frame" : "");
    const char *moved = measure->sense == MORE_IS_NEITHER ? direction_name(row) : NULL;
    double change = estimated_change(cost);
    bool is_counted = measure->steadiness == EXACT && measure->unit == VALUE_COUNT;
    table_add_row(table, text_value(group), text_value(moved ? moved : verdict_names[row->verdict]),
                  aligned(document, row->is_present[AFTER] ? relative_text(row_relative(row, change)).text : "gone"),
                  bound_cell(document, row, cost->low), bound_cell(document, row, cost->high),
                  is_counted ? amount(VALUE_COUNT, fabs(change)) : NULL_VALUE,
                  amount(measure->unit, cost->typical[BEFORE]), amount(measure->unit, cost->typical[AFTER]),
                  share_of(row, row->share.typical[BEFORE]), share_of(row, row->share.typical[AFTER]),
                  text_value(is_single ? measure->event : row_name(comparison, row)), text_value(row->earlier_name),
                  text_value(row->file ? row->file : row->module));
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    if (a->measure->subject != b->measure->subject)
        return COMPARE(a->measure->subject, b->measure->subject);
    if (a->measure != b->measure)
        return a->measure->is_main != b->measure->is_main ? COMPARE(b->measure->is_main, a->measure->is_main)
                                                          : COMPARE(a->measure, b->measure);
    int order = COMPARE(direction_name(b) != NULL, direction_name(a) != NULL);
    order = order ? order : COMPARE(b->gate != NULL, a->gate != NULL);
    order = order ? order : COMPARE(fabs(estimated_change(&b->cost)), fabs(estimated_change(&a->cost)));
    order = order ? order : COMPARE(b->cost.typical[AFTER], a->cost.typical[AFTER]);
    return order ? order : COMPARE(a->values, b->values);
}

static int compare_listed(const void *left, const void *right)
{
    return COMPARE(((const struct row *)left)->order, ((const struct row *)right)->order);
}

static bool is_worth_reading(const struct diff_options *options, const struct row *row)
{
    const struct measure *measure = row->measure;
    const struct estimate *cost = &row->cost;
    double share = row->has_share ? MAX(row->share.typical[BEFORE], row->share.typical[AFTER]) : 1;
    double size = MAX(fabs(cost->typical[BEFORE]), fabs(cost->typical[AFTER]));
    if (row->gate || row_is_main_total(row))
        return true;
    if (share < options->report->least_share)
        return false;
    if (options->report->length == REPORT_FULL || options->report->top)
        return true;
    if (measure->subject == SUBJECT_METRIC && measure->sense == MORE_IS_NEITHER)
        return direction_name(row) && fabs(estimated_change(cost)) >= BRIEF_LEAST_SHARE;
    bool is_beside = !measure->is_main && !measure->is_level && measure->subject < SUBJECT_LINE;
    if (is_beside)
        return direction_name(row) && share * fabs(estimated_change(cost)) / size >= BRIEF_LEAST_SHARE * row->has_share;
    if (direction_name(row) || measure->subject == SUBJECT_METRIC)
        return true;
    /* An interval that is much wider than the cost says nothing. */
    return cost->low < cost->high && cost->high - cost->low < 2 * size && share >= BRIEF_LEAST_SHARE &&
           measure->subject != SUBJECT_TOTAL;
}

static size_t row_limit(const struct report_options *report, const struct measure *measure)
{
    if (report->top || report->length == REPORT_FULL)
        return report->top ? report->top : SIZE_MAX;
    if (measure->subject >= SUBJECT_LINE)
        return BRIEF_CODE_ROWS;
    return !report->function && (measure->is_main || measure->is_level) ? BRIEF_ROWS : BRIEF_SIDE_ROWS;
}

void add_changes_table(struct comparison *comparison, struct document *document)
{
    const struct report_options *report = comparison->options->report;
    bool is_full = report->length == REPORT_FULL;
    struct table *table = document_add_table(document, "changes", "Changes", is_full ? full_columns : brief_columns);
    vec_sort(&comparison->rows, compare_rows);
    VEC(struct row) kept = {0};
    for (size_t first = 0, end = 0; first < comparison->rows.count; first = end) {
        const struct row *rows = comparison->rows.items;
        for (kept.count = 0; end < comparison->rows.count && rows[end].measure == rows[first].measure; end++)
            if (kept.count < row_limit(report, rows[first].measure) &&
                is_worth_reading(comparison->options, &rows[end]))
                vec_push(&kept, rows[end]);
            else
                table->omitted_rows++;
        if (rows[first].measure->subject >= SUBJECT_LINE)
            vec_sort(&kept, compare_listed);
        VEC_EACH(row, &kept)
            if (is_full)
                add_full_row(comparison, table, row);
            else
                add_brief_row(comparison, document, table, row);
    }
    vec_clear(&kept);
}

static const struct column path_columns[] = {EVENT_COLUMN,
                                             {"depth", NULL, COLUMN_INDENT},
                                             {"before", "Before", COLUMN_PLAIN},
                                             {"after", "After", COLUMN_PLAIN},
                                             {"self_before", "Self before", COLUMN_OPTIONAL},
                                             {"self_after", "Self after", COLUMN_OPTIONAL},
                                             {"function", "Function", COLUMN_NAME},
                                             {"module", "Module", COLUMN_PATH},
                                             {0}};

static double path_self(const struct comparison *comparison, size_t node, enum side side)
{
    const struct path_cost *cost = &comparison->path_costs.items[node];
    return (comparison->is_per_frame ? cost->per_frame : cost->self)[side] / (double)side_run_count(comparison, side);
}

static void add_path_row(struct comparison *comparison, struct table *table, uint32_t node, int depth,
                         const double *inclusive)
{
    const struct measure *measure = &comparison->measures.items[comparison->path_measure];
    struct row named = {measure,
                        .name = string_pool_text(&comparison->names, comparison->paths.nodes.items[node].label)};
    table_add_row(table, text_value(measure->event), INTEGER_VALUE(depth), amount(measure->unit, inclusive[BEFORE]),
                  amount(measure->unit, inclusive[AFTER]), amount(measure->unit, path_self(comparison, node, BEFORE)),
                  amount(measure->unit, path_self(comparison, node, AFTER)), text_value(row_name(comparison, &named)),
                  text_value(comparison->path_costs.items[node].module));
}

void add_paths_table(struct comparison *comparison, struct document *document)
{
    const struct report_options *report = comparison->options->report;
    struct table *table = document_add_table(document, DIFF_PATHS_TABLE, "Call paths", path_columns);
    if (!comparison->path_costs.count)
        return;
    const struct path_node *nodes = comparison->paths.nodes.items;
    g_autofree double *inclusive = g_new0(double, comparison->path_costs.count *SIDE_COUNT);
    struct weighed_tree both;
    weighed_tree_init(&both, &comparison->paths);
    for (size_t node = comparison->path_costs.count; node-- > 1;) {
        EACH_SIDE(side) {
            inclusive[node * SIDE_COUNT + side] += path_self(comparison, node, side);
            inclusive[nodes[node].parent * SIDE_COUNT + side] += inclusive[node * SIDE_COUNT + side];
            cost_add(&both.self[node], (struct cost){1, whole_part(ceil(path_self(comparison, node, side)))});
        }
    }
    weighed_tree_sum(&both);
    double least = (double)both.inclusive[0].total *
                   (report->least_share > 0 || report->length == REPORT_FULL ? report->least_share : BRIEF_LEAST_SHARE);
    size_t most_rows = report->top && !comparison->options->draws_paths ? report->top : SIZE_MAX;
    int depth = 0;
    for (uint32_t node = both.first_child[0]; node;) {
        bool is_kept = (double)both.inclusive[node].total >= least && table_row_count(table) < most_rows;
        if (is_kept)
            add_path_row(comparison, table, node, depth, inclusive + (size_t)node * SIDE_COUNT);
        uint32_t next = is_kept ? both.first_child[node] : 0;
        for (depth++; !next && node; node = nodes[node].parent, depth--)
            next = both.next_sibling[node];
        node = next;
    }
    weighed_tree_clear(&both);
}

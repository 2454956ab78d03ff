#include "analysis/side_events.h"

#include "base/error.h"
#include "model/exact_counts.h"

enum {
    USUAL_COLUMNS = 3,
    MAX_SIDE_COLUMNS = 16,
};

/* The sums that say most of a simulation, under KCachegrind's names. */
static const struct usual_sum {
    const char *heading;
    const char *terms[MAX_TERMS];
} usual_sums[USUAL_COLUMNS] = {
    {"L1m", {"I1mr", "D1mr", "D1mw"}},
    {"LLm", {"ILmr", "DLmr", "DLmw"}},
    {"Bm", {"Bcm", "Bim"}},
};

struct sort_key {
    uint32_t event;
    double threshold; /* 0 for none */
};

typedef VEC(uint64_t) total_list;

struct table_side {
    VEC(total_list) totals; /* by event, then by id */
    size_t first_row;
    VEC(uint32_t) row_ids;
};

struct side_events {
    uint32_t main_event;
    VEC(struct side_column) columns;
    VEC(struct sort_key) keys;
    bool keys_have_thresholds;
    enum event_use *uses;
    GHashTable *tables; /* a struct table_side for each table */
};

uint32_t exact_event_named(const struct profile *profile, const char *name)
{
    uint32_t found = NO_ID;
    for (uint32_t id = 0; id < profile->events.count; id++) {
        const struct profile_event *event = &profile->events.items[id];
        if (event->is_exact && g_ascii_strcasecmp(event->name, name) == 0 &&
            (found == NO_ID || strcmp(event->name, name) == 0))
            found = id;
    }
    return found;
}

static bool find_event(const struct profile *profile, const char *option, const char *name, uint32_t *id,
                       GError **error)
{
    if ((*id = exact_event_named(profile, name)) != NO_ID)
        return true;
    g_autoptr(GString) known = g_string_new(NULL);
    VEC_EACH(event, &profile->events)
        if (event->is_exact)
            g_string_append_printf(known, "%s%s", known->len ? ", " : "which are ", event->name);
    if (!known->len)
        return fail_as(error, ERROR_USAGE, "%s: '%s' is not known; only exact counts take events here", option, name);
    return fail_as(error, ERROR_USAGE, "%s: '%s' is not one of the events, %s", option, name, known->str);
}

static bool choose_keys(struct side_events *side, const struct view *view, GError **error)
{
    VEC_EACH(wanted, &view->options->sort_events) {
        struct sort_key key = {.threshold = wanted->threshold};
        if (!find_event(view->profile, "--sort", wanted->name, &key.event, error))
            return false;
        vec_push(&side->keys, key);
        side->keys_have_thresholds |= key.threshold > 0;
    }
    return true;
}

static void add_column(struct side_events *side, const struct profile *profile, uint32_t event)
{
    if (event != side->main_event)
        vec_push(&side->columns, (struct side_column){profile->events.items[event].name, {event}, 1});
}

static void choose_usual_columns(struct side_events *side, const struct profile *profile)
{
    for (const struct usual_sum *sum = usual_sums; sum < usual_sums + USUAL_COLUMNS; sum++) {
        struct side_column column = {.heading = sum->heading};
        bool is_whole = true;
        for (; column.event_count < MAX_TERMS && sum->terms[column.event_count]; column.event_count++) {
            column.events[column.event_count] = exact_event_named(profile, sum->terms[column.event_count]);
            is_whole &= column.events[column.event_count] != NO_ID;
        }
        if (is_whole)
            vec_push(&side->columns, column);
    }
    bool has_sums = side->columns.count;
    for (uint32_t event = 0; !has_sums && event < profile->events.count && side->columns.count < USUAL_COLUMNS; event++)
        if (profile->events.items[event].is_exact)
            add_column(side, profile, event);
}

static bool choose_columns(struct side_events *side, const struct view *view, GError **error)
{
    const struct report_options *options = view->options;
    for (char **name = options->shown_events; name && *name; name++) {
        uint32_t event;
        if (!find_event(view->profile, "--show", *name, &event, error))
            return false;
        side->uses[event] = EVENT_TABULATED;
        add_column(side, view->profile, event);
    }
    if (options->length == REPORT_FULL) {
        side->columns.count = 0;
        return true;
    }
    if (side->columns.count > MAX_SIDE_COLUMNS)
        return fail_as(error, ERROR_USAGE, "--show: text has room for %d events; use --format csv", MAX_SIDE_COLUMNS);
    for (size_t i = 1; i < side->keys.count && !options->shown_events && i <= MAX_SIDE_COLUMNS; i++)
        add_column(side, view->profile, side->keys.items[i].event);
    if (!options->shown_events && !side->columns.count)
        choose_usual_columns(side, view->profile);
    return true;
}

static void settle_uses(struct side_events *side, const struct view *view)
{
    bool is_text = view->options->length != REPORT_FULL;
    for (uint32_t event = 0; event < view->profile->events.count; event++) {
        if (!view->profile->events.items[event].is_exact || (!is_text && !view->options->shown_events))
            side->uses[event] = EVENT_TABULATED;
        else if (is_text)
            side->uses[event] = EVENT_UNUSED;
    }
    if (!is_text || side->main_event == NO_ID)
        return;
    VEC_EACH(column, &side->columns)
        for (size_t i = 0; i < column->event_count; i++)
            side->uses[column->events[i]] = EVENT_BESIDE;
    VEC_EACH(key, &side->keys)
        side->uses[key->event] = EVENT_BESIDE;
    side->uses[side->main_event] = EVENT_TABULATED;
}

static void table_side_free(void *pointer)
{
    struct table_side *table = pointer;
    VEC_EACH(totals, &table->totals)
        vec_clear(totals);
    vec_clear(&table->totals);
    vec_clear(&table->row_ids);
    g_free(table);
}

bool side_events_choose(struct view *view, GError **error)
{
    const struct profile *profile = view->profile;
    struct side_events *side = view->side = g_new0(struct side_events, 1);
    side->uses = g_new0(enum event_use, profile->events.count);
    side->tables = g_hash_table_new_full(NULL, NULL, NULL, table_side_free);
    if (!choose_keys(side, view, error))
        return false;
    side->main_event = side->keys.count ? side->keys.items[0].event : NO_ID;
    for (uint32_t event = 0; event < profile->events.count && side->main_event == NO_ID; event++)
        if (profile->events.items[event].is_exact && profile->events.items[event].cost.total)
            side->main_event = event;
    if (!choose_columns(side, view, error))
        return false;
    settle_uses(side, view);
    return true;
}

void side_events_free(struct side_events *side)
{
    if (!side)
        return;
    vec_clear(&side->columns);
    vec_clear(&side->keys);
    g_free(side->uses);
    g_hash_table_unref(side->tables);
    g_free(side);
}

enum event_use side_events_use(const struct side_events *side, uint32_t event)
{
    return side->uses[event];
}

const struct side_column *side_events_columns(const struct side_events *side, size_t *count)
{
    *count = side->columns.count;
    return side->columns.items;
}

struct column side_column_spec(const struct view *view, const struct side_column *column)
{
    return (struct column){column->heading, column->heading,
                           view->options->shown_events ? COLUMN_PLAIN : COLUMN_OPTIONAL};
}

uint64_t side_column_total(const struct side_column *column, const struct cost *costs)
{
    uint64_t sum = 0;
    for (size_t term = 0; term < column->event_count; term++)
        sum += costs[column->events[term]].total;
    return sum;
}

uint32_t side_events_main(const struct side_events *side)
{
    return side->main_event;
}

static struct table_side *side_of(const struct view *view, const struct table *table)
{
    struct table_side *side = g_hash_table_lookup(view->side->tables, table);
    if (!side)
        g_hash_table_insert(view->side->tables, (void *)table, side = g_new0(struct table_side, 1));
    return side;
}

static uint64_t kept_total(const struct table_side *side, uint32_t event, uint32_t id)
{
    return event < side->totals.count && id < side->totals.items[event].count ? side->totals.items[event].items[id] : 0;
}

void side_events_keep(const struct view *view, const struct table *table, size_t first_id, const struct cost *costs,
                      size_t count)
{
    struct table_side *side = side_of(view, table);
    vec_extend_to(&side->totals, (size_t)view->event_id + 1);
    total_list *totals = &side->totals.items[view->event_id];
    vec_extend_to(totals, first_id + count);
    for (size_t i = 0; i < count; i++)
        totals->items[first_id + i] = costs[i].total;
}

int side_events_compare(const struct view *view, const struct table *table, uint32_t a, uint32_t b)
{
    int order = 0;
    for (size_t i = 1; view->side && i < view->side->keys.count && !order; i++) {
        const struct table_side *side = side_of(view, table);
        uint32_t event = view->side->keys.items[i].event;
        order = COMPARE(kept_total(side, event, b), kept_total(side, event, a));
    }
    return order;
}

/* As in callgrind_annotate: by inclusive cost, the list ends with the first row that leaves the threshold to others. */
static size_t rows_to_reach(const struct view *view, const struct table *table, const ranking *rows, bool by_inclusive,
                            struct sort_key key)
{
    uint64_t total = view->profile->events.items[key.event].cost.total;
    uint64_t reached = 0;
    size_t count = 0;
    for (; count < rows->count && (key.threshold >= 1 || (double)reached < key.threshold * (double)total); count++) {
        const struct ranked *row = &rows->items[count];
        uint64_t cost = key.event != view->event_id ? kept_total(side_of(view, table), key.event, row->id)
                        : by_inclusive              ? row->inclusive.total
                                                    : row->self.total;
        reached = by_inclusive ? total - MIN(cost, total) : reached + cost;
    }
    return count;
}

size_t side_events_rows_to_threshold(const struct view *view, const struct table *table, const ranking *rows,
                                     bool by_inclusive)
{
    if (!view->side || !view->options->has_threshold)
        return rows->count;
    if (!view->side->keys_have_thresholds)
        return rows_to_reach(view, table, rows, by_inclusive,
                             (struct sort_key){view->event_id, view->options->threshold});
    size_t count = 0;
    VEC_EACH(key, &view->side->keys) {
        if (key->threshold > 0 && (key->event == view->event_id || view->side->uses[key->event] == EVENT_BESIDE)) {
            size_t needed = rows_to_reach(view, table, rows, by_inclusive, *key);
            count = MAX(count, needed);
        }
    }
    return count ? count : rows->count;
}

void side_events_set_rows(const struct view *view, const struct table *table, size_t first_row, const ranking *rows)
{
    if (!view->side || view->event_id != view->side->main_event || !view->side->columns.count)
        return;
    struct table_side *side = side_of(view, table);
    side->first_row = first_row;
    side->row_ids.count = 0;
    VEC_EACH(row, rows)
        vec_push(&side->row_ids, row->id);
}

void side_events_add_columns(const struct view *view, struct table *table)
{
    const struct table_side *side = side_of(view, table);
    size_t position = table->column_count;
    while (position && g_strcmp0(table->columns[position - 1].heading, "Cost") != 0)
        position--;
    if (!side->row_ids.count || !side->totals.count || !position)
        return;
    size_t cost_position = position - 1;
    struct column cost_column = table->columns[cost_position];
    cost_column.heading = view->profile->events.items[view->side->main_event].name;
    if (profile_is_exact(view->profile))
        table_change_column(table, cost_column);

    g_autofree struct value *cells = g_new0(struct value, table_row_count(table));
    VEC_EACH(column, &view->side->columns) {
        for (size_t i = 0, row = side->first_row; i < side->row_ids.count; i++, row++) {
            uint64_t sum = 0;
            for (size_t term = 0; term < column->event_count; term++)
                sum += kept_total(side, column->events[term], side->row_ids.items[i]);
            cells[row] = table_row(table, row)[cost_position].kind == VALUE_NULL ? NULL_VALUE : COUNT_VALUE(sum);
        }
        table_insert_column(table, position++, side_column_spec(view, column), cells);
    }
}

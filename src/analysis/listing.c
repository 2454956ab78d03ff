#include "analysis/listing.h"

#include "analysis/branch_table.h"
#include "analysis/memory_listing.h"
#include "analysis/side_events.h"
#include "base/text.h"

static const struct listing_extra *const extras[] = {&memory_listing_extra, &branch_extra};

static const struct column last_columns[] = {
    {"loop_depth", NULL, COLUMN_INDENT}, {"place", NULL, COLUMN_LABEL},  {"mark", NULL, COLUMN_MARK},
    {"text", NULL, COLUMN_CODE},         {"source", NULL, COLUMN_ASIDE}, {0},
};

static bool has_column(const struct view *view, uint32_t event)
{
    return view->profile->events.items[event].cost.samples && side_events_use(view->side, event) == EVENT_TABULATED;
}

static bool has_calls(const struct view *view)
{
    VEC_EACH(event, &view->profile->events)
        if (event->has_stacks && !view->options->hides_inclusive)
            return true;
    return view->profile->arcs.list.count > 0;
}

void listing_begin(struct listing *listing, struct view *view, const char *id, const char *title,
                   const struct cost *whole)
{
    *listing = (struct listing){view, .whole = whole};
    VEC(struct column) columns = {0};
    vec_push(&columns, (struct column){"kind", NULL, COLUMN_ROW_KIND});
    if (side_events_main(view->side) != NO_ID)
        vec_push(&columns, (struct column){"share", "Share", COLUMN_HEAT});
    for (uint32_t i = 0; i < view->profile->events.count; i++) {
        const struct profile_event *event = &view->profile->events.items[i];
        if (has_column(view, i))
            vec_push(&columns, (struct column){event->name, event->name, event->is_exact ? COLUMN_PLAIN : COLUMN_HEAT});
    }
    size_t side_count;
    const struct side_column *side_columns = side_events_columns(view->side, &side_count);
    for (size_t i = 0; i < side_count; i++)
        vec_push(&columns, side_column_spec(view, &side_columns[i]));
    if (has_calls(view)) {
        vec_push(&columns, (struct column){"callee", NULL, COLUMN_PLAIN});
        vec_push(&columns, (struct column){"calls", NULL, COLUMN_PLAIN});
    }
    for (size_t i = 0; i < G_N_ELEMENTS(extras); i++) {
        void *state = extras[i]->open(view);
        vec_push(&listing->extra_states, state);
        for (const struct column *column = extras[i]->columns; state && column && column->id; column++)
            vec_push(&columns, *column);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(last_columns); i++)
        vec_push(&columns, last_columns[i]);
    listing->table = document_add_table(view->document, id, title, NULL);
    table_take_columns(listing->table, columns.items);
}

void listing_end(struct listing *listing)
{
    for (size_t i = 0; i < G_N_ELEMENTS(extras); i++)
        if (listing->extra_states.items[i] && extras[i]->close)
            extras[i]->close(listing->extra_states.items[i]);
    vec_clear(&listing->extra_states);
}

/* Text reads better without its zeros. */
static struct value count_cell(const struct view *view, uint64_t count)
{
    return count || view->options->length == REPORT_FULL ? COUNT_VALUE(count) : NULL_VALUE;
}

/* Returns the cell after them. */
static struct value *fill_costs(const struct listing *listing, const struct cost *costs, struct value *cell)
{
    const struct view *view = listing->view;
    uint32_t main_event = side_events_main(view->side);
    if (main_event != NO_ID)
        *cell++ = costs ? share_value(costs[main_event].total, listing->whole[main_event].total) : NULL_VALUE;
    for (uint32_t event = 0; event < view->profile->events.count; event++)
        if (has_column(view, event))
            *cell++ = !costs ? NULL_VALUE
                      : view->profile->events.items[event].is_exact
                          ? count_cell(view, costs[event].total)
                          : share_value(costs[event].total, listing->whole[event].total);
    size_t side_count;
    const struct side_column *side_columns = side_events_columns(view->side, &side_count);
    for (size_t i = 0; i < side_count; i++)
        *cell++ = costs ? count_cell(view, side_column_total(&side_columns[i], costs)) : NULL_VALUE;
    return cell;
}

void listing_add(struct listing *listing, const struct listing_row *row)
{
    g_autofree struct value *cells = g_new0(struct value, listing->table->column_count);
    struct value *cell = cells;
    *cell++ = text_value(row_kind_names[row->kind]);
    cell = fill_costs(listing, row->costs, cell);
    if (has_calls(listing->view)) {
        *cell++ = row->callee;
        *cell++ = row->calls;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(extras); i++) {
        void *state = listing->extra_states.items[i];
        if (state && row->place && extras[i]->fill)
            extras[i]->fill(state, row->place, cell);
        for (const struct column *column = extras[i]->columns; state && column && column->id; column++)
            cell++;
    }
    *cell++ = INTEGER_VALUE(row->loop_depth);
    *cell++ = row->label;
    *cell++ = text_value(row_mark_names[row->mark]);
    *cell++ = text_value(row->text);
    *cell = text_value(row->aside);
    table_add_cells(listing->table, cells, listing->table->column_count);

    for (size_t i = 0; row->place && i < G_N_ELEMENTS(extras); i++)
        if (listing->extra_states.items[i] && extras[i]->add_beneath)
            extras[i]->add_beneath(listing->extra_states.items[i], row->place, listing);
}

double listing_heat(const struct listing *listing, const struct cost *costs)
{
    double most = 0;
    for (uint32_t event = 0; event < listing->view->profile->events.count; event++)
        if (listing->whole[event].total && has_column(listing->view, event))
            most = MAX(most, (double)costs[event].total / (double)listing->whole[event].total);
    return most;
}

void listing_add_gap(struct listing *listing, size_t *count, const char *noun, struct cost *costs, uint32_t loop_depth)
{
    if (!*count)
        return;
    const char *text =
        document_text(listing->view->document, "%s %s%s", text_with_commas(*count).text, noun, *count > 1 ? "s" : "");
    listing_add(listing, &(struct listing_row){ROW_GAP, costs, loop_depth, .text = text});
    *count = 0;
    memset(costs, 0, listing->view->profile->events.count * sizeof *costs);
}

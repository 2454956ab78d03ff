/* Exact counts can have a dozen events, too many to read a table of each. So text has the tables of one, and the others
 * stand beside its cost as columns. Tables need not know: they are filled for each side event first, and view_rank()
 * then hands their costs to side_events_keep() and gives them no rows. */
#pragma once

#include "analysis/view.h"

/* Sets `view->side`, by --show and --sort. Fails with ERROR_USAGE if they name an event that was not counted. */
bool side_events_choose(struct view *view, GError **error);
void side_events_free(struct side_events *side); /* accepts NULL */

enum {
    MAX_TERMS = 3
};

/* An event, or a sum of some. */
struct side_column {
    const char *heading;
    uint32_t events[MAX_TERMS];
    size_t event_count;
};

const struct side_column *side_events_columns(const struct side_events *side, size_t *count);
struct column side_column_spec(const struct view *view, const struct side_column *column);
uint64_t side_column_total(const struct side_column *column, const struct cost *costs); /* `costs` by event */

enum event_use {
    EVENT_UNUSED,
    EVENT_BESIDE,
    EVENT_TABULATED,
};

enum event_use side_events_use(const struct side_events *side, uint32_t event);

/* The exact event that has the tables in text, or NO_ID. */
uint32_t side_events_main(const struct side_events *side);

/* The selected event's `costs`, under the ids from `first_id` on. The ids must be the same for every event. */
void side_events_keep(const struct view *view, const struct table *table, size_t first_id, const struct cost *costs,
                      size_t count);

/* Orders two ids by the further events of --sort. */
int side_events_compare(const struct view *view, const struct table *table, uint32_t a, uint32_t b);

/* How many of the rows it takes to reach the thresholds. */
size_t side_events_rows_to_threshold(const struct view *view, const struct table *table, const ranking *rows,
                                     bool by_inclusive);

/* Says which id each row has, from `first_row` on. */
void side_events_set_rows(const struct view *view, const struct table *table, size_t first_row, const ranking *rows);

/* Once the table has all its rows. */
void side_events_add_columns(const struct view *view, struct table *table);

/* The exact event of that name, in any letter case if need be, or NO_ID. */
uint32_t exact_event_named(const struct profile *profile, const char *name);

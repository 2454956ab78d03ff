/* Adds rows to a table, many to a statement. */
#pragma once

#include "model/document.h"

#include <sqlite3.h>

typedef VEC(struct value) value_list;

struct row_sink {
    sqlite3 *connection;
    const char *table;
    size_t column_count;
    value_list cells; /* not yet inserted */
    value_list bound; /* to the statement */
    sqlite3_stmt *full_statement;
    int status; /* of the first failure */
};

/* Text must last until the sink is closed. */
void row_sink_add(struct row_sink *sink, const struct value *cells, size_t count);
#define add_row(sink, ...) \
    row_sink_add(sink, (struct value[]){__VA_ARGS__}, G_N_ELEMENTS(((struct value[]){__VA_ARGS__})))

int row_sink_close(struct row_sink *sink); /* gives SQLite's status */

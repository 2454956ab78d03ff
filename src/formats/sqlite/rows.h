/* Adds rows to a table, many to a statement. */
#pragma once

#include "model/document.h"

#include <sqlite3.h>

struct row_sink {
    sqlite3 *connection;
    const char *table;
    size_t column_count;
    VEC(struct value) cells; /* not yet inserted */
    sqlite3_stmt *full_statement;
    int status; /* of the first failure */
};

/* Text must last until the sink is closed. */
void row_sink_add(struct row_sink *sink, const struct value *cells, size_t count);
#define add_row(sink, ...) \
    row_sink_add(sink, (struct value[]){__VA_ARGS__}, G_N_ELEMENTS(((struct value[]){__VA_ARGS__})))

int row_sink_close(struct row_sink *sink); /* gives SQLite's status */

#include "formats/sqlite/rows.h"

#include <inttypes.h>

enum {
    CELLS_A_STATEMENT = 512
};

static void bind_text(sqlite3_stmt *statement, int position, const char *text)
{
    if (g_utf8_validate(text, -1, NULL))
        sqlite3_bind_text(statement, position, text, -1, SQLITE_STATIC);
    else
        sqlite3_bind_text(statement, position, g_utf8_make_valid(text, -1), -1, g_free);
}

static void bind_value(sqlite3_stmt *statement, int position, const struct value *value)
{
    char address[24];
    switch (value->kind) {
    case VALUE_NULL:
        sqlite3_bind_null(statement, position);
        break;
    case VALUE_TEXT:
        bind_text(statement, position, value->text);
        break;
    case VALUE_ADDRESS: /* as in JSON; SQLite's integers are signed */
        sqlite3_bind_text(statement, position, address,
                          g_snprintf(address, sizeof address, "0x%" PRIx64, value->number),
                          SQLITE_TRANSIENT); // NOLINT(performance-no-int-to-ptr): SQLite's own constant
        break;
    case VALUE_SHARE:
    case VALUE_REAL:
        sqlite3_bind_double(statement, position, value->real);
        break;
    case VALUE_FLAG:
        sqlite3_bind_int(statement, position, value->flag);
        break;
    default:
        if (value->kind == VALUE_INTEGER || value->number <= INT64_MAX)
            sqlite3_bind_int64(statement, position, value->integer);
        else
            sqlite3_bind_double(statement, position, (double)value->number);
    }
}

static sqlite3_stmt *prepare(struct row_sink *sink)
{
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendf(text, "INSERT INTO main.\"%w\" VALUES (?", sink->table);
    for (size_t i = 1; i < sink->cells.count; i++)
        sqlite3_str_appendall(text, i % sink->column_count ? ",?" : "),(?");
    sqlite3_str_appendall(text, ")");
    char *sql = sqlite3_str_finish(text);
    sqlite3_stmt *statement = NULL;
    sink->status = sqlite3_prepare_v2(sink->connection, sql, -1, &statement, NULL);
    sqlite3_free(sql);
    return statement;
}

/* A statement keeps what is bound to it, and most columns seldom change. */
static bool is_bound_already(const struct row_sink *sink, size_t cell)
{
    const struct value *now = &sink->cells.items[cell];
    const struct value *before = cell < sink->bound.count ? &sink->bound.items[cell] : &NULL_VALUE;
    return now->kind == before->kind && now->kind != VALUE_FLAG &&
           (now->kind == VALUE_NULL || now->number == before->number);
}

static void insert(struct row_sink *sink, sqlite3_stmt **statement)
{
    if (sink->status == SQLITE_OK && !*statement)
        *statement = prepare(sink);
    if (sink->status == SQLITE_OK) {
        for (size_t i = 0; i < sink->cells.count; i++)
            if (!is_bound_already(sink, i))
                bind_value(*statement, (int)i + 1, &sink->cells.items[i]);
        sqlite3_step(*statement);
        sink->status = sqlite3_reset(*statement);
    }
    value_list spare = sink->bound;
    sink->bound = sink->cells;
    sink->cells = spare;
    sink->cells.count = 0;
}

void row_sink_add(struct row_sink *sink, const struct value *cells, size_t count)
{
    sink->column_count = count;
    for (size_t i = 0; i < count; i++)
        vec_push(&sink->cells, cells[i]);
    if (sink->cells.count >= CELLS_A_STATEMENT)
        insert(sink, &sink->full_statement);
}

int row_sink_close(struct row_sink *sink)
{
    sqlite3_finalize(sink->full_statement);
    sqlite3_stmt *last = NULL;
    sink->bound.count = 0;
    if (sink->cells.count)
        insert(sink, &last);
    sqlite3_finalize(last);
    vec_clear(&sink->cells);
    vec_clear(&sink->bound);
    return sink->status;
}

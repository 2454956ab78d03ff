#include "formats/sqlite/query.h"

#include "base/error.h"

#include <sqlite3.h>

struct query {
    struct database *database;
    sqlite3 *connection;
    struct document *results;
    GPtrArray *used_tables;
};

char **query_words(const char *sql)
{
    g_autofree char *plain = g_strcanon(g_ascii_strdown(sql, -1), G_CSET_a_2_z G_CSET_DIGITS "_", ' ');
    return g_strsplit(plain, " ", -1);
}

/* Notes the tables that a statement uses, and refuses the pragmas that are not about the schema: some name files. */
static int authorize(void *context, int action, const char *first, const char *second, G_GNUC_UNUSED const char *schema,
                     G_GNUC_UNUSED const char *view)
{
    static const char *const pragmas[] = {"table_info", "table_xinfo", "table_list", "function_list", NULL};
    struct query *query = context;
    g_autofree char *name = g_ascii_strdown(action == SQLITE_CREATE_INDEX || action == SQLITE_ALTER_TABLE ? second
                                            : first                                                       ? first
                                                                                                          : "",
                                            -1);
    if (action == SQLITE_PRAGMA)
        return g_strv_contains(pragmas, name) ? SQLITE_OK : SQLITE_DENY;
    bool is_of_table = action == SQLITE_READ || action == SQLITE_INSERT || action == SQLITE_UPDATE ||
                       action == SQLITE_DELETE || action == SQLITE_DROP_TABLE || action == SQLITE_CREATE_INDEX ||
                       action == SQLITE_ALTER_TABLE;
    if (is_of_table)
        g_ptr_array_add(query->used_tables, g_steal_pointer(&name));
    return action == SQLITE_ATTACH ? SQLITE_DENY : SQLITE_OK;
}

static bool fail_in_sql(const struct query *query, GError **error)
{
    const char *message = sqlite3_errmsg(query->connection);
    if (sqlite3_errcode(query->connection) == SQLITE_AUTH)
        return fail(error, "a query reaches no file and changes no setting; export --to sqlite writes a database");
    return fail(error, "%s%s", message,
                g_str_has_prefix(message, "no such") ? "; --schema lists the tables and their columns" : "");
}

/* SQLite knows integers and reals; the column's name says how people should see them. */
static struct value cell_value(struct query *query, sqlite3_stmt *statement, int column, const char *name)
{
    static const char *const identifiers[] = {"id",  "parent", "stack", "sample", "pid", "tid",
                                              "cpu", "line",   "rank",  "khz",    NULL};
    int type = sqlite3_column_type(statement, column);
    int64_t integer = type == SQLITE_INTEGER ? sqlite3_column_int64(statement, column) : 0;
    if (type == SQLITE_NULL)
        return NULL_VALUE;
    if (type == SQLITE_FLOAT)
        return (struct value){g_str_has_suffix(name, "share") ? VALUE_SHARE : VALUE_REAL,
                              .real = sqlite3_column_double(statement, column)};
    if (type != SQLITE_INTEGER) {
        const char *text = (const char *)sqlite3_column_text(statement, column);
        return text_value(g_string_chunk_insert(query->results->strings, text ? text : ""));
    }
    return integer < 0 || g_strv_contains(identifiers, name) ? INTEGER_VALUE(integer)
           : g_str_has_suffix(name, "_ns")                   ? NANOSECONDS_VALUE((uint64_t)integer)
                                                             : COUNT_VALUE((uint64_t)integer);
}

static struct table *add_table(struct document *results, sqlite3_stmt *statement)
{
    unsigned number = results->tables->len + 1;
    const char *id = number == 1 ? "query" : document_text(results, "query_%u", number);
    const char *title = number == 1 ? "Query" : document_text(results, "Query %u", number);
    static const struct column no_columns[] = {{0}};
    struct table *table = document_add_table(results, id, title, no_columns);
    int count = sqlite3_column_count(statement);
    struct column *columns = g_new0(struct column, count + 1);
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (int i = 0; i < count; i++) {
        const char *name = document_text(results, "%s", sqlite3_column_name(statement, i));
        while (!g_hash_table_add(taken, (char *)name))
            name = document_text(results, "%s_%d", name, i + 1);
        columns[i] = (struct column){name, name, COLUMN_PLAIN};
    }
    table_take_columns(table, columns);
    return table;
}

static bool run_statement(struct query *query, sqlite3_stmt *statement, GError **error)
{
    sqlite3_set_authorizer(query->connection, NULL, NULL);
    for (unsigned i = 0; i < query->used_tables->len; i++)
        if (!database_fill(query->database, query->used_tables->pdata[i], error))
            return false;
    sqlite3_set_authorizer(query->connection, authorize, query);
    struct table *table = sqlite3_column_count(statement) ? add_table(query->results, statement) : NULL;
    int status;
    while ((status = sqlite3_step(statement)) == SQLITE_ROW)
        for (size_t i = 0; table && i < table->column_count; i++)
            vec_push(&table->cells, cell_value(query, statement, (int)i, table->columns[i].id));
    return status == SQLITE_DONE || fail_in_sql(query, error);
}

bool query_run(struct database *database, const char *sql, struct document *results, GError **error)
{
    g_autoptr(GPtrArray) used_tables = g_ptr_array_new_with_free_func(g_free);
    struct query query = {database, database_connection(database), results, used_tables};
    sqlite3_limit(query.connection, SQLITE_LIMIT_ATTACHED, 0);
    const int turned_off[] = {SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER,
                              SQLITE_DBCONFIG_DQS_DML}; /* by which a misspelt "column" would be a string */
    for (size_t i = 0; i < G_N_ELEMENTS(turned_off); i++)
        sqlite3_db_config(query.connection, turned_off[i], false, NULL);
    sqlite3_db_config(query.connection, SQLITE_DBCONFIG_DEFENSIVE, true, NULL);
    sqlite3_set_authorizer(query.connection, authorize, &query);
    bool is_fine = true;
    while (is_fine && *sql) {
        sqlite3_stmt *statement = NULL;
        g_ptr_array_set_size(used_tables, 0);
        is_fine = sqlite3_prepare_v2(query.connection, sql, -1, &statement, &sql) == SQLITE_OK
                      ? !statement || run_statement(&query, statement, error)
                      : fail_in_sql(&query, error);
        sqlite3_finalize(statement);
    }
    sqlite3_set_authorizer(query.connection, NULL, NULL);
    return is_fine;
}

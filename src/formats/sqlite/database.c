#include "formats/sqlite/database.h"

#include "base/error.h"
#include "base/file.h"
#include "base/janitor.h"
#include "formats/sqlite/raw_tables.h"

#include <fcntl.h>
#include <unistd.h>

struct database {
    sqlite3 *connection;
    struct raw_source source;
    GHashTable *filled;
};

static const struct raw_table *raw_table_named(const char *name)
{
    for (const struct raw_table *table = raw_tables; table->name; table++)
        if (strcmp(table->name, name) == 0)
            return table;
    return NULL;
}

unsigned database_needs_of(const char *table)
{
    return raw_table_named(table) ? raw_table_named(table)->needs : 0;
}

static bool check(const struct database *database, int status, GError **error)
{
    return status == SQLITE_OK ||
           fail(error, "SQLite: %s",
                sqlite3_errcode(database->connection) == status ? sqlite3_errmsg(database->connection)
                                                                : sqlite3_errstr(status));
}

/* SQL takes no notice of letter case, which tells some events apart. */
static void append_report_table(sqlite3_str *sql, const struct table *table)
{
    sqlite3_str_appendf(sql, "CREATE TABLE \"%w\"(", table->id);
    for (size_t i = 0; i < table->column_count; i++) {
        bool is_taken = false;
        for (size_t earlier = 0; earlier < i; earlier++)
            is_taken |= g_ascii_strcasecmp(table->columns[earlier].id, table->columns[i].id) == 0;
        sqlite3_str_appendf(sql, is_taken ? "%s\"%w_%d\"" : "%s\"%w\"", i ? ", " : "", table->columns[i].id,
                            (int)i + 1);
    }
    sqlite3_str_appendall(sql, ");");
}

static int create_tables(struct database *database)
{
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendall(text, "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                                "PRAGMA temp_store = MEMORY; BEGIN;");
    for (const struct raw_table *table = raw_tables; table->name; table++)
        sqlite3_str_appendf(text, "CREATE TABLE %s(%s);", table->name, table->columns);
    const GPtrArray *tables = database->source.report->tables;
    for (unsigned i = 0; i < tables->len; i++)
        append_report_table(text, tables->pdata[i]);
    sqlite3_str_appendf(text, "%s; COMMIT", raw_views);
    char *sql = sqlite3_str_finish(text);
    int status = sqlite3_exec(database->connection, sql, NULL, NULL, NULL);
    sqlite3_free(sql);
    return status;
}

struct database *database_open(const char *path, struct run *run, const struct document *report, GError **error)
{
    g_autoptr(run_database) database = g_new0(struct database, 1);
    database->source = (struct raw_source){run, .report = report};
    database->filled = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, false);
    int status = sqlite3_open_v2(path ? path : ":memory:", &database->connection,
                                 SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL);
    return check(database, status, error) && check(database, create_tables(database), error)
               ? g_steal_pointer(&database)
               : NULL;
}

void database_close(struct database *database)
{
    if (!database)
        return;
    sqlite3_close(database->connection);
    g_free(database->source.stack_ids);
    g_hash_table_unref(database->filled);
    g_free(database);
}

struct sqlite3 *database_connection(struct database *database)
{
    return database->connection;
}

bool database_fill(struct database *database, const char *name, GError **error)
{
    if (!g_hash_table_add(database->filled, g_strdup(name)))
        return true;
    struct row_sink sink = {database->connection, .table = name};
    sink.status = sqlite3_exec(database->connection, "SAVEPOINT filling", NULL, NULL, NULL);
    if (raw_table_named(name))
        raw_table_named(name)->fill(&database->source, &sink);
    const GPtrArray *tables = database->source.report->tables;
    for (unsigned i = 0; i < tables->len; i++) {
        const struct table *table = tables->pdata[i];
        for (size_t row = 0; strcmp(table->id, name) == 0 && row < table_row_count(table); row++)
            row_sink_add(&sink, table_row(table, row), table->column_count);
    }
    return check(database, row_sink_close(&sink), error) &&
           check(database, sqlite3_exec(database->connection, "RELEASE filling", NULL, NULL, NULL), error);
}

static bool write_database(const char *path, struct run *run, const struct document *report, GError **error)
{
    g_autoptr(run_database) database = database_open(path, run, report, error);
    bool is_written = database;
    for (const struct raw_table *table = raw_tables; is_written && table->name; table++)
        is_written = database_fill(database, table->name, error);
    for (unsigned i = 0; is_written && i < report->tables->len; i++)
        is_written = database_fill(database, ((const struct table *)report->tables->pdata[i])->id, error);
    return is_written;
}

/* SQLite needs a path and a file that it can seek in, which the output need not be. */
bool database_export(struct run *run, const struct document *report, FILE *out, GError **error)
{
    AUTO_JANITOR struct janitor janitor;
    g_autofree char *path = janitor_choose_path(&janitor, g_get_tmp_dir(), "hotlens-");
    AUTO_FD int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(error, "cannot create %s", path);
    bool is_written = write_database(path, run, report, error);
    unlink(path);
    char block[1 << 16];
    for (ssize_t size; is_written && (size = TEMP_FAILURE_RETRY(read(fd, block, sizeof block)));) {
        is_written = size > 0 || fail_errno(error, "cannot read the database back");
        fwrite(block, 1, (size_t)MAX(size, 0), out);
    }
    return is_written;
}

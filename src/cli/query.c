#include "formats/sqlite/query.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/page_output.h"
#include "cli/progress.h"

enum {
    MOST_SHOWN_COLUMNS = 32 /* of a table for reading */
};

#define SCHEMA_SQL                                                                                \
    "SELECT t.name AS \"table\", group_concat(c.name, ', ') AS columns FROM sqlite_schema AS t, " \
    "pragma_table_info(t.name) AS c GROUP BY t.rowid"

struct request {
    struct input_settings input;
    struct presentation presentation;
    const char *sql;
    bool lists_schema;
    uint64_t top;
};

static const struct option_spec query_options[] = {
    {"schema", 0, NULL, take_flag, offsetof(struct request, lists_schema),
     .help = "list the tables and columns, in place of SQL"},
    {"top", 0, "N", take_count, offsetof(struct request, top), .help = "at most N rows of each result"},
    {"function", 0, "NAME", take_text, offsetof(struct request, presentation.report.function),
     .help = "the function that the tables callers and callees are about"},
    {0},
};

static bool take_operands(struct request *request, char **operands, GError **error)
{
    unsigned count = g_strv_length(operands);
    g_auto(GStrv) files = g_strdupv(operands);
    request->sql = request->lists_schema ? SCHEMA_SQL : count ? operands[count - 1] : NULL;
    if (!request->sql || (!request->lists_schema && g_file_test(request->sql, G_FILE_TEST_EXISTS)))
        return fail_as(error, ERROR_USAGE, "give the SQL last, as in 'SELECT * FROM functions LIMIT 5', or --schema");
    if (!request->lists_schema)
        g_free(g_steal_pointer(&files[count - 1]));
    return input_choose_files(&request->input, files, error);
}

/* Only what the SQL names is kept while reading, and only those of the report's tables are made. */
static void choose_tables(struct request *request)
{
    struct report_options *report = &request->presentation.report;
    g_auto(GStrv) words = query_words(request->sql);
    unsigned needs = 0;
    bool lists_tables = false;
    report->tables = g_new0(char *, 1);
    for (char **word = words; *word; word++) {
        needs |= database_needs_of(*word);
        lists_tables |= g_str_has_prefix(*word, "sqlite_") || g_str_has_suffix(*word, "table_list");
        if (strcmp(*word, "all") != 0 && report_check_tables((char *[]){*word, NULL}, NULL))
            append_word(&report->tables, *word);
    }
    if (lists_tables)
        append_word(&report->tables, "all");
    report->top = request->lists_schema;
    struct input_settings *input = &request->input;
    input->keeps_samples = needs & NEEDS_SAMPLES;
    input->keeps_tracks = needs & NEEDS_TRACKS;
    input->keeps_threads_apart = needs & NEEDS_THREADS;
    input->read.drops_addresses = !report_needs_addresses(report) && !g_strv_contains((const char **)words, "stacks");
    report->is_filtered = filter_narrows_run(&input->read.filter);
    report->cpu_model = input->cpu_model;
}

static bool fit_results(const struct request *request, struct document *results, GError **error)
{
    for (unsigned i = 0; i < results->tables->len; i++) {
        struct table *table = results->tables->pdata[i];
        if (format_is_brief(request->presentation.format) && table->column_count > MOST_SHOWN_COLUMNS)
            return fail(error, "%zu columns are too many to show; choose at most %d, or use --format csv",
                        table->column_count, MOST_SHOWN_COLUMNS);
        if (request->top && table_row_count(table) > request->top) {
            table->omitted_rows = table_row_count(table) - request->top;
            table->cells.count = request->top * table->column_count;
        }
        if (request->lists_schema)
            table_change_column(table, (struct column){"columns", "columns", COLUMN_PROSE});
    }
    return results->tables->len || fail(error, "the SQL gives no result; end it with a SELECT");
}

static void answer(struct request *request, GError **error)
{
    choose_tables(request);
    g_autoptr(recorded_run) run = input_read(&request->input, error);
    g_autoptr(report_document) report = run ? report_build(run, &request->presentation.report, error) : NULL;
    g_autoptr(run_database) database = report ? database_open(NULL, run, report, error) : NULL;
    if (!database)
        return;
    g_autoptr(report_document) results = document_new();
    VEC_EACH(fact, &report->meta)
        vec_push(&results->meta, *fact);
    progress_start();
    progress_set("Querying", -1);
    bool is_answered = query_run(database, request->sql, results, error);
    progress_stop();
    if (is_answered && fit_results(request, results, error) &&
        report_deliver(results, NULL, &request->presentation, request->input.output, stdout, error))
        input_warn_of_damage(run);
}

int cmd_query(int argc, char **argv, GError **error)
{
    static const struct usage usage = {
        "hotlens query [OPTION...] [FILE...] SQL",
        .description = "Runs SQL, in SQLite's dialect, over the tables of a report and over the raw samples, stacks,\n"
                       "stack_costs, arcs, accesses, slices and readings. It changes no file."};
    struct request request = {0};
    const struct option_group groups[] = {{query_options, &request},
                                          {format_options, &request.presentation.format},
                                          {input_options, &request.input},
                                          {0}};
    char **operands = options_parse(&usage, groups, argc, argv, error);
    if (operands && take_operands(&request, operands, error))
        answer(&request, error);
    presentation_clear(&request.presentation);
    input_settings_clear(&request.input);
    return 0;
}

#include "formats/sunway/lwpf.h"

#include "formats/sunway/lwpf_columns.h"

#include <math.h>

enum {
    MOST_CELLS = 1 + 3 * MOST_COLUMNS,
    LWPF_NUMBER_WIDTH = 7,
    RED_G = '\1', /* 10^9 in lwpf2, and 10^18 in lwpf3 */
};

struct lwpf_table {
    unsigned version;
    const char *titles[MOST_CELLS]; /* of the names' column too */
    size_t title_count;
    unsigned title_lines;
    bool has_core_column;
    bool has_rows;
    GHashTable *cut_names; /* how often each has come */
    struct reading reading;
};

struct cells {
    char *texts[MOST_CELLS];
    size_t count;
};

struct number {
    double value, unit;
};

char lwpf_suffix_of_colour(unsigned colour)
{
    return (char)(colour == 33 ? 'T' : colour == 35 ? 'P' : colour == 31 ? RED_G : 'G');
}

/* 0 if `suffix` is none of `suffixes`, which go up by thousands from 1. */
static double unit_of(char suffix, const char *suffixes)
{
    const char *found = suffix ? strchr(suffixes, suffix) : NULL;
    return found ? pow(1000, (double)(found - suffixes)) : 0;
}

/* A whole number and a suffix: "123." or "12M". */
static bool parse_number(const struct lwpf_table *table, const char *cell, struct number *number)
{
    char *end;
    double digits = (double)g_ascii_strtoll(cell, &end, 10);
    number->unit = unit_of((char)(*end != RED_G ? *end : table->version == 2 ? 'G' : 'E'), ".KMGTPE");
    number->value = digits * number->unit;
    return end != cell && number->unit && !end[1 + strspn(end + 1, " \t")];
}

/* The first lwpf's three numbers, which touch where one fills its width. */
static bool parse_triple(const char *cell, double values[3])
{
    bool is_aligned = strlen(cell) == 3 * LWPF_NUMBER_WIDTH && !strchr(cell, '\t');
    for (size_t i = 0; i < 3; i++) {
        g_autofree char *field = g_strndup(cell, is_aligned ? LWPF_NUMBER_WIDTH : strlen(cell));
        char *end;
        values[i] = (double)g_ascii_strtoll(field, &end, 10);
        if (end == field || (is_aligned && *end))
            return false;
        cell += end - field;
    }
    return !cell[strspn(cell, " \t")];
}

static bool has_count(const struct lwpf_table *table, const struct cells *cells)
{
    for (size_t i = 1; i < cells->count; i++)
        if (table->version == 1 ? parse_triple(cells->texts[i], (double[3]){0})
                                : parse_number(table, cells->texts[i], &(struct number){0}))
            return true;
    return false;
}

/* lwpf3 wraps titles over three lines, and prints their underscores as spaces. */
static void take_titles(struct lwpf_table *table, struct sunway_log *log, const struct cells *cells)
{
    if (table->title_lines == (table->version == 3 ? 3 : 1) || cells->count < 2 ||
        (table->title_lines && cells->count != table->title_count))
        return;
    table->title_lines++;
    table->title_count = cells->count;
    for (size_t i = 0; i < cells->count; i++) {
        const char *words = g_strdelimit(g_strstrip(cells->texts[i]), " ", '_');
        const char *above = table->titles[i] ? table->titles[i] : "";
        table->titles[i] = log_text(log, "%s%s%s", above, *above && *words ? "_" : "", words);
    }
}

static bool name_columns(struct lwpf_parser *parser, struct lwpf_table *table, struct sunway_log *log)
{
    if (!table->title_count || !names_match(table->titles[0], "kernel"))
        return false;
    struct reading *reading = &table->reading;
    table->has_core_column = reading->prints_32_bits = table->version == 2 && names_match(table->titles[1], "PE");
    const char *const *titles = table->titles + 1 + table->has_core_column;
    reading->column_count = (unsigned)table->title_count - 1 - table->has_core_column;
    if (table->version == 3 ? reading->column_count > MOST_COLUMNS : reading->column_count != HL_SW_VALUES)
        return false;
    if (table->version == 1)
        lwpf_name_columns(log, reading, parser->log_number);
    else if (table->version == 2)
        lwpf2_name_columns(reading, titles);
    else
        lwpf3_name_columns(log, reading, titles);
    return true;
}

/* lwpf3 cuts long names, so that two regions may come to look alike. */
static void name_region(struct lwpf_table *table, struct sunway_log *log, char *name)
{
    g_strstrip(name);
    const char *region = string_pool_intern(&log->strings, table->version == 3 ? g_strdelimit(name, " ", '_') : name);
    if (table->version == 3 && strchr(region, '.')) {
        unsigned seen = GPOINTER_TO_UINT(g_hash_table_lookup(table->cut_names, region)) + 1;
        g_hash_table_insert(table->cut_names, (void *)region, GUINT_TO_POINTER(seen));
        if (seen > 1)
            region = log_text(log, "%s#%u", region, seen);
    }
    table->reading.region = region;
}

static void set_summary(struct reading_column *column, double mean, double least, double most, double error)
{
    column->total = mean * HL_SW_CORES;
    column->least = least;
    column->most = most;
    column->rounding = !error ? 0 : mean ? error / mean : INFINITY;
}

/* "rpcc(avg/max/min)(K)": the values are truncated to the unit at the end. */
static bool take_lwpf_row(struct lwpf_table *table, struct sunway_log *log, const struct cells *cells)
{
    if (cells->count != 1 + HL_SW_VALUES)
        return false;
    for (size_t i = 1; i < cells->count; i++) {
        const char *bracket = strrchr(table->titles[i], '(');
        double unit = bracket ? unit_of(bracket[1], "1KMGT") : 0;
        double values[3];
        if (!unit || !parse_triple(cells->texts[i], values))
            return false;
        set_summary(&table->reading.columns[i - 1], values[0] * unit, values[2] * unit, values[1] * unit,
                    unit > 1 ? unit : 0);
        if (unit >= 1e6)
            run_add_caveat(log->run,
                           (struct caveat){"sunway_uncertain_scale", "Counts in M, G and T may be a tenth of the truth",
                                           "some copies of the first lwpf divide them by ten times too much",
                                           "check that calc_unit() in your lwpf.h divides M by 1000000"});
    }
    name_region(table, log, cells->texts[0]);
    log_add_reading(log, &table->reading);
    return true;
}

/* lwpf3 appends the core's number to the region's name, with nothing between. */
static unsigned core_in_name(const struct reading *reading, char *name)
{
    g_strstrip(name);
    size_t length = strlen(name);
    if (!reading->core_count) {
        if (length && name[length - 1] == '0')
            name[length - 1] = '\0';
        return 0;
    }
    char number[16];
    snprintf(number, sizeof number, "%u", reading->core_count);
    return strchr(name, '.') || g_str_has_suffix(name, number) ? reading->core_count : HL_SW_CORES;
}

static bool take_row(struct lwpf_table *table, struct sunway_log *log, const struct cells *cells)
{
    struct reading *reading = &table->reading;
    size_t first = 1 + table->has_core_column;
    bool is_summary = !table->has_core_column && cells->count == 1 + 3 * reading->column_count;
    bool is_detail = (table->has_core_column || table->version == 3) && cells->count == first + reading->column_count;
    struct number numbers[MOST_CELLS] = {0};
    double values[MOST_CELLS] = {0};
    for (size_t i = first; i < cells->count; i++) {
        if (!parse_number(table, cells->texts[i], &numbers[i - first]))
            return false;
        values[i - first] = numbers[i - first].value;
    }
    if (is_summary) {
        for (size_t i = 0; i < reading->column_count; i++)
            set_summary(&reading->columns[i], values[3 * i], values[3 * i + 1], values[3 * i + 2],
                        numbers[3 * i].unit > 1 ? numbers[3 * i].unit / 2 : 0);
        log_end_cores(log, reading);
        name_region(table, log, cells->texts[0]);
        log_add_reading(log, reading);
    } else if (is_detail) {
        unsigned core = table->has_core_column ? (unsigned)g_ascii_strtoull(cells->texts[1], NULL, 10)
                                               : core_in_name(reading, cells->texts[0]);
        if (!core)
            name_region(table, log, cells->texts[0]);
        log_add_core(log, reading, core, values);
    }
    return is_summary || is_detail;
}

static void free_table(void *pointer)
{
    struct lwpf_table *table = pointer;
    g_hash_table_unref(table->cut_names);
    g_free(table);
}

static void end_table(G_GNUC_UNUSED void *prefix, void *pointer, void *log)
{
    struct lwpf_table *table = pointer;
    log_end_cores(log, &table->reading);
    if (!table->has_rows)
        log_note_damage(log);
}

static void note_unnamed_table(struct lwpf_parser *parser, struct sunway_log *log, const char *unit)
{
    if (!parser->unnamed_units) {
        parser->unnamed_units = g_hash_table_new(NULL, NULL);
        parser->log_number = log->run->regions.unnamed_logs++;
    }
    if (!g_hash_table_add(parser->unnamed_units, (void *)unit))
        run_add_caveat(log->run, (struct caveat){
                                     "sunway_repeated_reports",
                                     log_text(log, "%s: all its reports are taken to count the same", log->input->name),
                                     "the first lwpf prints no names of events",
                                     "keep runs that count other events in files of their own"});
}

static bool take_heading(struct lwpf_parser *parser, struct sunway_log *log, char *line)
{
    static const char *const headings[] = {LWPF_MARK, LWPF2_MARK "summary for unit ", LWPF2_MARK "details for unit "};
    for (size_t i = 0; i < G_N_ELEMENTS(headings); i++) {
        char *heading = strstr(line, headings[i]);
        if (!heading)
            continue;
        char *unit = heading + strlen(headings[i]);
        size_t length = strcspn(unit, ": \t");
        struct lwpf_table *table = g_new0(struct lwpf_table, 1);
        table->version = i == 0 ? 1 : unit[length] == ':' ? 2 : 3;
        table->cut_names = g_hash_table_new(NULL, NULL);
        table->reading.unit = log_text(log, "%.*s", (int)length, unit);
        table->reading.calls = NAN;
        if (table->version == 1)
            note_unnamed_table(parser, log, table->reading.unit);

        *heading = '\0';
        if (!parser->tables)
            parser->tables = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_table);
        struct lwpf_table *earlier = g_hash_table_lookup(parser->tables, line);
        if (earlier)
            end_table(NULL, earlier, log);
        g_hash_table_insert(parser->tables, g_strdup(line), parser->latest = table);
        return true;
    }
    return false;
}

/* Ranks that share a log are told apart by their tags. Any other prefix, such as a time, means nothing. */
static struct lwpf_table *table_of_line(const struct lwpf_parser *parser, const char *prefix)
{
    struct lwpf_table *tagged = *prefix ? g_hash_table_lookup(parser->tables, prefix) : NULL;
    return tagged ? tagged : parser->latest;
}

/* Titles after rows start another table, whose heading is lost. Its rows must not pass for this one's. */
static void disown_rows(struct lwpf_table *table)
{
    table->has_rows = false;
    table->title_count = 0;
}

void lwpf_parser_take(struct lwpf_parser *parser, struct sunway_log *log, char *line)
{
    if (take_heading(parser, log, line) || !parser->latest)
        return;
    char *rule = strstr(line, "+---");
    char *rest = line;
    strsep(&rest, "|");
    if (!rest && !rule)
        return;
    if (!rest)
        *rule = '\0';
    struct lwpf_table *table = table_of_line(parser, line);
    if (rule) {
        log_end_cores(log, &table->reading);
        return;
    }
    struct cells cells = {.count = 0};
    for (char *cell; cells.count < MOST_CELLS && (cell = strsep(&rest, "|")) && rest;)
        cells.texts[cells.count++] = cell;
    if (!has_count(table, &cells)) {
        if (!table->has_rows)
            take_titles(table, log, &cells);
        else if (cells.count && names_match(g_strstrip(cells.texts[0]), "kernel"))
            disown_rows(table);
        return;
    }
    table->has_rows = table->has_rows || name_columns(parser, table, log);
    if (!table->has_rows || !(table->version == 1 ? take_lwpf_row : take_row)(table, log, &cells))
        log_note_damage(log);
}

void lwpf_parser_finish(struct lwpf_parser *parser, struct sunway_log *log)
{
    if (parser->tables)
        g_hash_table_foreach(parser->tables, end_table, log);
    g_clear_pointer(&parser->tables, g_hash_table_unref);
    g_clear_pointer(&parser->unnamed_units, g_hash_table_unref);
}

#include "model/document.h"

const char *const row_kind_names[ROW_KIND_COUNT] = {"source", "instruction", "heading", "loop", "note", "gap"};
const char *const row_mark_names[MARK_COUNT] = {NULL,     "up",        "down",        "leaves",
                                                "target", "target up", "target down", "target leaves"};

static void table_free(void *pointer)
{
    struct table *table = pointer;
    vec_clear(&table->cells);
    g_free(table->own_columns);
    g_free(table);
}

struct document *document_new(void)
{
    struct document *document = g_new0(struct document, 1);
    document->tables = g_ptr_array_new_with_free_func(table_free);
    document->strings = g_string_chunk_new(4096);
    return document;
}

void document_free(struct document *document)
{
    if (!document)
        return;
    vec_clear(&document->meta);
    vec_clear(&document->headlines);
    vec_clear(&document->findings);
    g_ptr_array_unref(document->tables);
    g_string_chunk_free(document->strings);
    g_free(document);
}

const char *document_text(struct document *document, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert(document->strings, text);
}

void document_add_fact(struct document *document, const char *id, struct value value)
{
    vec_push(&document->meta, (struct fact){id, value});
}

struct finding *document_add_finding(struct document *document, const char *id, enum severity severity,
                                     const char *message, const char *evidence, const char *advice)
{
    vec_push(&document->findings, (struct finding){id, severity, message, evidence, advice, NULL});
    return &document->findings.items[document->findings.count - 1];
}

static int compare_findings(const void *left, const void *right, G_GNUC_UNUSED void *unused)
{
    return COMPARE(((const struct finding *)right)->severity, ((const struct finding *)left)->severity);
}

void document_sort_findings(struct document *document)
{
    g_qsort_with_data(document->findings.items, (int)document->findings.count, sizeof(struct finding), compare_findings,
                      NULL);
}

static void set_columns(struct table *table, const struct column *columns)
{
    table->columns = columns;
    for (table->column_count = 0; columns && columns[table->column_count].id;)
        table->column_count++;
}

void table_take_columns(struct table *table, struct column *columns)
{
    set_columns(table, table->own_columns = columns);
}

struct table *document_add_table(struct document *document, const char *id, const char *title,
                                 const struct column *columns)
{
    struct table *table = g_new(struct table, 1);
    *table = (struct table){.id = id, .title = title};
    set_columns(table, columns);
    g_ptr_array_add(document->tables, table);
    return table;
}

size_t table_column_position(const struct table *table, const char *id)
{
    size_t position = 0;
    while (position < table->column_count && strcmp(table->columns[position].id, id) != 0)
        position++;
    return position;
}

void table_hide_column(struct table *table, const char *id)
{
    size_t position = table_column_position(table, id);
    if (position < table->column_count)
        table->hidden_columns |= 1U << position;
}

/* A copy that may be changed, with room for one more. */
static struct column *copy_columns(struct table *table)
{
    struct column *columns = g_new0(struct column, table->column_count + 2);
    memcpy(columns, table->columns, table->column_count * sizeof *columns);
    g_free(table->own_columns);
    table->columns = table->own_columns = columns;
    return columns;
}

void table_change_column(struct table *table, struct column column)
{
    size_t position = table_column_position(table, column.id);
    if (position < table->column_count)
        copy_columns(table)[position] = column;
}

void table_insert_column(struct table *table, size_t position, struct column column, const struct value *cells)
{
    size_t row_count = table_row_count(table);
    struct column *columns = copy_columns(table);
    size_t count = table->column_count++;
    memmove(columns + position + 1, columns + position, (count - position) * sizeof *columns);
    columns[position] = column;
    uint32_t before = (1U << position) - 1;
    table->hidden_columns = (table->hidden_columns & before) | (table->hidden_columns & ~before) << 1;

    vec_extend_to(&table->cells, row_count * table->column_count);
    for (size_t row = row_count; row-- > 0;) {
        const struct value *from = table->cells.items + row * count;
        struct value *to = table->cells.items + row * table->column_count;
        memmove(to + position + 1, from + position, (count - position) * sizeof *to);
        memmove(to, from, position * sizeof *to);
        to[position] = cells[row];
    }
}

void table_add_cells(struct table *table, const struct value *cells, size_t count)
{
    g_assert(count == table->column_count);
    for (size_t i = 0; i < count; i++)
        vec_push(&table->cells, cells[i]);
}

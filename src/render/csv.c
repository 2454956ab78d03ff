#include "render/render.h"
#include "render/value.h"

static void append_text(GString *line, const char *text)
{
    g_autoptr(GString) field = g_string_new(NULL);
    text_append_printable(field, text);
    /* A spreadsheet would run these as a formula. */
    char first = field->str[strspn(field->str, " ")];
    if (first && strchr("=+-@", first))
        g_string_prepend_c(field, '\'');
    if (strpbrk(field->str, "\",;")) {
        g_string_replace(field, "\"", "\"\"", 0);
        g_string_append_c(g_string_prepend_c(field, '"'), '"');
    }
    g_string_append_len(line, field->str, (gssize)field->len);
}

static void put_table(const struct table *table, FILE *out)
{
    for (size_t column = 0; column < table->column_count; column++)
        fprintf(out, "%s%c", table->columns[column].id, column + 1 < table->column_count ? ',' : '\n');
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t row = 0; row < table_row_count(table); row++) {
        g_string_truncate(line, 0);
        for (size_t column = 0; column < table->column_count; column++) {
            struct value value = table_row(table, row)[column];
            if (value.kind == VALUE_TEXT)
                append_text(line, value.text);
            else
                g_string_append(line, value_exact(value).text);
            g_string_append_c(line, column + 1 < table->column_count ? ',' : '\n');
        }
        fwrite(line->str, 1, line->len, out);
    }
}

void render_csv(const struct document *document, FILE *out)
{
    for (unsigned i = 0; i < document->tables->len; i++) {
        if (i)
            fputc('\n', out);
        put_table(document->tables->pdata[i], out);
    }
}

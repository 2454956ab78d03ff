/* GitHub's Markdown, for a pull request. A backslash stops neither a mention nor a link there, so whatever could be
 * taken for either, or for markup, goes in a code span. */
#include "render/terminal.h"
#include "render/value.h"

enum {
    NAME_WIDTH = 100,
    BLOCK_WIDTH = 120,
};

/* One backtick more than any run of them in `text`, and at least `least`. */
static char *fence_for(const char *text, size_t least)
{
    for (const char *run = text; (run = strchr(run, '`')); run += strspn(run, "`"))
        least = MAX(least, strspn(run, "`") + 1);
    return g_strnfill(least, '`');
}

static void put_code(const char *text, bool is_in_table, FILE *out)
{
    g_autofree char *fence = fence_for(text, 1);
    const char *padding = fence[1] ? " " : "";
    fprintf(out, "%s%s", fence, padding);
    for (const char *next = text; *next; next++) {
        if (is_in_table && *next == '|')
            fputs("\\|", out);
        else if (is_in_table && *next == '\\' && next[1] == '|') /* parsers disagree about that pair */
            fputs("\\x5c", out);
        else
            fputc(*next, out);
    }
    fprintf(out, "%s%s", padding, fence);
}

static bool is_plain(const char *word)
{
    const char *colon = strchr(word, ':');
    return !strpbrk(word, "\\`*_[]<>&~|@#$") && !(colon && colon[1]) && !strcasestr(word, "www.");
}

static void put_words(const char *text, bool is_in_table, FILE *out)
{
    g_autofree char *printable = text_cut_end(text, SIZE_MAX);
    g_auto(GStrv) words = g_strsplit(g_strstrip(printable), " ", -1);
    for (char **word = words; *word; word++) {
        fputs(word == words ? "" : " ", out);
        if (is_plain(*word))
            fputs(*word, out);
        else
            put_code(*word, is_in_table, out);
    }
}

static void put_item(const char *label, const char *text, FILE *out)
{
    fprintf(out, "- **%s** ", label);
    put_words(text, false, out);
    fputc('\n', out);
}

static size_t column_of(const struct table *table, enum column_role role)
{
    size_t column = 0;
    while (column < table->column_count && table->columns[column].role != role)
        column++;
    return column;
}

static bool has_role(const struct table *table, enum column_role role)
{
    return column_of(table, role) < table->column_count;
}

/* Trees and listings live by their layout. */
static void put_as_block(const struct table *table, FILE *out)
{
    char *text = NULL;
    size_t size;
    FILE *block = open_memstream(&text, &size);
    render_text_table(table, &(struct text_style){.width = BLOCK_WIDTH}, block);
    fclose(block);
    g_autofree char *fence = fence_for(text, 3);
    fprintf(out, "\n%stext\n%s%s\n", fence, text, fence);
    free(text);
}

static void put_cell(const struct table *table, size_t row, size_t column, FILE *out)
{
    const struct value *cells = table_row(table, row);
    enum column_role role = table->columns[column].role;
    if (cells[column].kind != VALUE_TEXT) {
        fputs(value_readable(cells[column]).text, out);
    } else if ((role == COLUMN_NAME || role == COLUMN_PATH) && *cells[column].text) {
        g_autofree char *name = role == COLUMN_NAME ? text_shorten_name(cells[column].text, NAME_WIDTH)
                                                    : text_cut_start(cells[column].text, NAME_WIDTH);
        put_code(name, true, out);
        if (role == COLUMN_NAME && has_role(table, COLUMN_INLINED) && cells[column_of(table, COLUMN_INLINED)].flag)
            fputs(INLINED_MARK, out);
    } else {
        put_words(cells[column].text, true, out);
    }
}

static void put_rows(const struct table *table, size_t first, size_t end, FILE *out)
{
    VEC(size_t) shown = {0};
    g_autoptr(GString) rule = g_string_new("|");
    for (size_t column = 0; column < table->column_count; column++) {
        size_t row = first;
        while (row < end && table_row(table, row)[column].kind == VALUE_NULL)
            row++;
        if (row == end || !table->columns[column].heading || table->hidden_columns >> column & 1)
            continue;
        vec_push(&shown, column);
        g_string_append(rule, table_row(table, row)[column].kind == VALUE_TEXT ? "---|" : "--:|");
        fputs("| ", out);
        put_words(table->columns[column].heading, true, out);
        fputc(' ', out);
    }
    if (shown.count)
        fprintf(out, "|\n%s\n", rule->str);
    else
        fputs("(none)\n", out);
    for (size_t row = first; row < end && shown.count; row++) {
        VEC_EACH(column, &shown) {
            fputs("| ", out);
            put_cell(table, row, *column, out);
            fputc(' ', out);
        }
        fputs("|\n", out);
    }
    vec_clear(&shown);
}

static const char *group_of(const struct table *table, size_t row)
{
    bool has_group = row < table_row_count(table) && has_role(table, COLUMN_GROUP);
    return has_group ? table_row(table, row)[column_of(table, COLUMN_GROUP)].text : NULL;
}

static void put_table(const struct table *table, FILE *out)
{
    size_t first = 0;
    do {
        const char *group = group_of(table, first);
        size_t end = first;
        while (end < table_row_count(table) && g_strcmp0(group_of(table, end), group) == 0)
            end++;
        g_autofree char *title = g_strjoin(": ", table->title, group, NULL);
        fputs("\n### ", out);
        put_words(title, false, out);
        fputs("\n\n", out);
        put_rows(table, first, end, out);
        first = end;
    } while (first < table_row_count(table));
    if (table->omitted_rows)
        fprintf(out, "\n… and %s more\n", text_with_commas(table->omitted_rows).text);
}

void render_markdown(const struct document *document, FILE *out)
{
    VEC_EACH(headline, &document->headlines)
        put_item(headline->label, headline->text, out);
    VEC_EACH(finding, &document->findings) {
        g_autofree char *text = finding_text(finding);
        put_item(severity_labels[finding->severity], text, out);
    }
    for (unsigned i = 0; i < document->tables->len; i++) {
        const struct table *table = document->tables->pdata[i];
        if (has_role(table, COLUMN_HEAT) || has_role(table, COLUMN_INDENT))
            put_as_block(table, out);
        else
            put_table(table, out);
    }
}

#include "render/terminal.h"
#include "render/value.h"

enum {
    GAP = 2,
    BAR_WIDTH = 10,
    BAR_NEEDS_WIDTH = 72,
    LEAST_FLEXIBLE = 8,
    READABLE_NAME = 18,
    MAX_COLUMNS = 32,
    NO_COLUMN = MAX_COLUMNS,
};

/* The rows of one group. */
struct layout {
    const struct table *table;
    const struct text_style *style;
    size_t first_row, row_count;
    size_t widths[MAX_COLUMNS]; /* 0 for a column that is not shown */
    size_t inlined_column;
    bool lacks_room_for_bar;
    GPtrArray *guides; /* of a tree: what goes before each row's name */
};

static size_t column_with_role(const struct table *table, enum column_role role)
{
    for (size_t column = 0; column < table->column_count; column++)
        if (table->columns[column].role == role)
            return column;
    return NO_COLUMN;
}

static struct value cell(const struct layout *layout, size_t row, size_t column)
{
    return table_row(layout->table, layout->first_row + row)[column];
}

/* Only a branch is indented, so that a deep chain of calls still fits. */
static void draw_guides(struct layout *layout, size_t depth_column)
{
    size_t count = layout->row_count;
    g_autofree bool *has_later_sibling = g_new0(bool, count);
    VEC(bool) is_open = {0};
    for (size_t row = count; row-- > 0;) {
        size_t depth = (size_t)cell(layout, row, depth_column).integer;
        vec_extend_to(&is_open, depth + 1);
        g_assert(is_open.items);
        has_later_sibling[row] = is_open.items[depth];
        is_open.items[depth] = true;
        is_open.count = depth + 1;
    }
    vec_clear(&is_open);

    g_autoptr(GString) stem = g_string_new(NULL);
    VEC(size_t) stem_lengths = {0}; /* by depth */
    for (size_t row = 0; row < count; row++) {
        size_t depth = (size_t)cell(layout, row, depth_column).integer;
        bool is_branch =
            has_later_sibling[row] || depth + 1 < stem_lengths.count || (depth && layout->table->indents_only_children);
        vec_extend_to(&stem_lengths, depth + 1);
        stem_lengths.count = depth + 1;
        g_string_truncate(stem, stem_lengths.items[depth]);
        const char *fork = !is_branch ? "" : has_later_sibling[row] ? "├ " : "└ ";
        g_ptr_array_add(layout->guides, g_strconcat(stem->str, fork, NULL));
        g_string_append(stem, !is_branch ? "" : has_later_sibling[row] ? "│ " : "  ");
        vec_push(&stem_lengths, stem->len);
    }
    vec_clear(&stem_lengths);
}

static char *name_text(const struct layout *layout, size_t row, const char *name, size_t width)
{
    bool is_inlined = layout->inlined_column != NO_COLUMN && cell(layout, row, layout->inlined_column).flag;
    const char *mark = is_inlined ? INLINED_MARK : "";
    g_autofree char *guide = text_cut_start(layout->guides->len ? layout->guides->pdata[row] : "", width / 2);
    size_t room = width - text_width(guide);
    mark = room > strlen(mark) ? mark : "";
    g_autofree char *shortened = text_shorten_name(name, room - strlen(mark));
    return g_strconcat(guide, shortened, mark, NULL);
}

static char *cell_text(const struct layout *layout, size_t row, size_t column, size_t width)
{
    struct value value = cell(layout, row, column);
    if (value.kind != VALUE_TEXT)
        return g_strdup(value_readable(value).text);
    switch (layout->table->columns[column].role) {
    case COLUMN_NAME:
        return name_text(layout, row, value.text, width);
    case COLUMN_PATH:
        return text_cut_start(value.text, width);
    default:
        return text_cut_end(value.text, width);
    }
}

static bool holds_text(const struct layout *layout, size_t column)
{
    for (size_t row = 0; row < layout->row_count; row++)
        if (cell(layout, row, column).kind != VALUE_NULL)
            return cell(layout, row, column).kind == VALUE_TEXT;
    return false;
}

static bool has_bar(const struct layout *layout, size_t column)
{
    return layout->table->columns[column].role == COLUMN_BAR && layout->style->width >= BAR_NEEDS_WIDTH &&
           !layout->lacks_room_for_bar;
}

/* With the text at its full width, or cut as far as is still readable. */
static size_t total_width(const struct layout *layout, const bool *is_cut)
{
    size_t total = 0;
    for (size_t column = 0; column < layout->table->column_count; column++) {
        size_t width = layout->widths[column];
        if (is_cut && is_cut[column])
            width = MIN(width, layout->table->columns[column].role == COLUMN_NAME ? READABLE_NAME : LEAST_FLEXIBLE);
        total += width ? width + GAP + (has_bar(layout, column) ? BAR_WIDTH + 1 : 0) : 0;
    }
    return total;
}

static void shed_extras(struct layout *layout, const bool *is_flexible)
{
    size_t room = layout->style->width + GAP;
    layout->lacks_room_for_bar = total_width(layout, is_flexible) > room;
    for (size_t column = layout->table->column_count; column-- > 0 && total_width(layout, is_flexible) > room;)
        if (layout->table->columns[column].role == COLUMN_OPTIONAL)
            layout->widths[column] = 0;
}

/* Gives each column what it wants, then takes from the widest text until the table fits. Names count half. */
static void measure(struct layout *layout)
{
    const struct table *table = layout->table;
    bool is_flexible[MAX_COLUMNS] = {0};
    for (size_t column = 0; column < table->column_count; column++) {
        const struct column *spec = &table->columns[column];
        size_t *width = &layout->widths[column];
        if (!spec->heading || spec->role == COLUMN_PROSE || table->hidden_columns >> column & 1)
            continue;
        for (size_t row = 0; row < layout->row_count; row++) {
            g_autofree char *text = cell_text(layout, row, column, SIZE_MAX);
            if (cell(layout, row, column).kind != VALUE_NULL)
                *width = MAX(*width, MAX(MIN(text_width(text), layout->style->width), strlen(spec->heading)));
        }
        is_flexible[column] = holds_text(layout, column);
    }
    shed_extras(layout, is_flexible);
    for (size_t total = total_width(layout, NULL); total > layout->style->width + GAP; total--) {
        size_t widest = NO_COLUMN;
        size_t most = 0;
        for (size_t column = 0; column < table->column_count; column++) {
            size_t weight = layout->widths[column] * (table->columns[column].role == COLUMN_NAME ? 1 : 3);
            if (is_flexible[column] && layout->widths[column] > LEAST_FLEXIBLE && weight > most) {
                widest = column;
                most = weight;
            }
        }
        if (widest == NO_COLUMN)
            break;
        layout->widths[widest]--;
    }
}

static char *bar(double share)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    GString *text = g_string_new(NULL);
    size_t length = (size_t)(CLAMP(share, 0, 1) * BAR_WIDTH * 8 + 0.5);
    for (size_t i = 0; i < length / 8; i++)
        g_string_append(text, "█");
    return g_string_free(g_string_append(text, eighths[length % 8]), FALSE);
}

/* Spaces wait in `pending`, so that no line ends in them. */
static void put_field(const struct layout *layout, const char *text, size_t width, bool is_left, const char *colour,
                      size_t *pending, FILE *out)
{
    size_t padding = width - MIN(text_width(text), width);
    *pending += is_left ? 0 : padding;
    if (*text) {
        fprintf(out, "%*s", (int)*pending, "");
        put_styled(layout->style, colour, text, out);
        *pending = 0;
    }
    *pending += is_left ? padding : 0;
}

/* Row -1 is the headings. */
static void put_row(const struct layout *layout, const bool *is_left, ptrdiff_t row, FILE *out)
{
    const struct table *table = layout->table;
    size_t pending = 0;
    for (size_t column = 0; column < table->column_count; column++) {
        size_t width = layout->widths[column];
        if (!width)
            continue;
        g_autofree char *text = row < 0 ? text_cut_end(table->columns[column].heading, width)
                                        : cell_text(layout, (size_t)row, column, width);
        bool is_faint = row < 0 || table->columns[column].role == COLUMN_PATH;
        put_field(layout, text, width, is_left[column], is_faint ? FAINT : NULL, &pending, out);
        if (has_bar(layout, column)) {
            double share = row < 0 ? 0 : cell(layout, (size_t)row, column).real;
            g_autofree char *blocks = bar(share);
            pending++;
            put_field(layout, blocks, BAR_WIDTH, true, share_colour(share), &pending, out);
        }
        pending += GAP;
    }
    fputc('\n', out);
    for (size_t column = 0; row >= 0 && column < table->column_count; column++) {
        struct value value = cell(layout, (size_t)row, column);
        if (table->columns[column].role == COLUMN_PROSE && value.kind == VALUE_TEXT) {
            int indent = fprintf(out, "    %s: ", table->columns[column].heading);
            put_paragraph(layout->style, (size_t)indent, value.text, out);
        }
    }
}

static void put_group(struct layout *layout, const char *group, FILE *out)
{
    const struct table *table = layout->table;
    g_autofree char *title = group ? g_strdup_printf("%s: %s", table->title, group) : g_strdup(table->title);
    g_autofree char *fitted = text_cut_end(title, layout->style->width);
    put_styled(layout->style, BOLD, fitted, out);
    fputs(layout->row_count ? "\n" : table->is_unrecorded ? "\n(not recorded)\n" : "\n(none)\n", out);
    if (!layout->row_count)
        return;

    g_autoptr(GPtrArray) guides = layout->guides = g_ptr_array_new_with_free_func(g_free);
    layout->inlined_column = column_with_role(table, COLUMN_INLINED);
    size_t depth_column = column_with_role(table, COLUMN_INDENT);
    if (depth_column != NO_COLUMN)
        draw_guides(layout, depth_column);
    measure(layout);
    bool is_left[MAX_COLUMNS];
    for (size_t column = 0; column < table->column_count; column++)
        is_left[column] = holds_text(layout, column);
    for (ptrdiff_t row = -1; row < (ptrdiff_t)layout->row_count; row++)
        put_row(layout, is_left, row, out);
}

static void put_groups(const struct table *table, const struct text_style *style, FILE *out)
{
    g_assert(table->column_count <= MAX_COLUMNS);
    size_t count = table_row_count(table);
    size_t group_column = column_with_role(table, COLUMN_GROUP);
    size_t first = 0;
    do {
        const char *group = group_column == NO_COLUMN || !count ? NULL : table_row(table, first)[group_column].text;
        size_t end = first;
        while (end < count && (!group || strcmp(table_row(table, end)[group_column].text, group) == 0))
            end++;
        if (first)
            fputc('\n', out);
        put_group(&(struct layout){table, style, first, .row_count = end - first}, group, out);
        first = end;
    } while (first < count);
}

void render_text_table(const struct table *table, const struct text_style *style, FILE *out)
{
    if (column_with_role(table, COLUMN_HEAT) != NO_COLUMN)
        render_text_listing(table, style, out);
    else
        put_groups(table, style, out);
    if (table->omitted_rows) {
        g_autofree char *more = g_strdup_printf("… and %s more", text_with_commas(table->omitted_rows).text);
        put_styled(style, FAINT, more, out);
        fputc('\n', out);
    }
}

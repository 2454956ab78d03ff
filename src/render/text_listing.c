/* Tables that have a column of shares for each event, such as annotated code. */
#include "render/terminal.h"
#include "render/value.h"

enum {
    SHARE_WIDTH = 6,
    GAP = 2,
    LEAST_CODE_WIDTH = 16,
    USUAL_CODE_WIDTH = 52, /* beside an aside */
    TIGHT_CODE_WIDTH = 34,
    LEAST_ASIDE_WIDTH = 44,
    MNEMONIC_WIDTH = 7,
};

#define BLUE "34"

struct field {
    size_t column;
    size_t width;
};

struct sheet {
    const struct table *table;
    const struct text_style *style;
    FILE *out;
    size_t row_count;
    size_t column_of_role[COLUMN_ROLE_COUNT]; /* plus one */
    VEC(struct field) fields;                 /* the columns before the code */
    size_t fields_width, loops_width, label_width, mark_width, code_width, aside_width;
    size_t pending; /* spaces, which wait so that no line ends in them */
};

static struct value cell_with_role(const struct sheet *sheet, size_t row, enum column_role role)
{
    size_t column = sheet->column_of_role[role];
    return column && row < sheet->row_count ? table_row(sheet->table, row)[column - 1] : NULL_VALUE;
}

static const char *text_with_role(const struct sheet *sheet, size_t row, enum column_role role)
{
    struct value value = cell_with_role(sheet, row, role);
    return value.kind == VALUE_TEXT ? value.text : NULL;
}

static unsigned position_in(const char *const *names, size_t count, const char *name)
{
    for (unsigned i = 0; name && i < count; i++)
        if (names[i] && *names[i] == *name && strcmp(names[i], name) == 0)
            return i;
    return 0;
}

static enum row_kind kind_of(const struct sheet *sheet, size_t row)
{
    return position_in(row_kind_names, ROW_KIND_COUNT, text_with_role(sheet, row, COLUMN_ROW_KIND));
}

static size_t depth_of(const struct sheet *sheet, size_t row)
{
    return (size_t)cell_with_role(sheet, row, COLUMN_INDENT).integer;
}

/* Addresses lose their "0x", and the kernel's the digits that they all share. */
static struct short_text label_of(const struct sheet *sheet, size_t row)
{
    struct value value = cell_with_role(sheet, row, COLUMN_LABEL);
    struct short_text label = value_exact(value);
    if (value.kind == VALUE_ADDRESS)
        memmove(label.text, label.text + strlen("0x"), sizeof label.text - strlen("0x"));
    if (value.kind == VALUE_ADDRESS && strlen(label.text) == 16)
        memmove(label.text, label.text + 8, 9);
    return label;
}

static bool is_blank(struct value value)
{
    return value.kind == VALUE_NULL || (value.kind == VALUE_SHARE && value.real == 0);
}

static char *field_text(struct value value)
{
    if (is_blank(value))
        return g_strdup("");
    return value.kind == VALUE_TEXT ? text_cut_end(value.text, LEAST_CODE_WIDTH) : g_strdup(value_readable(value).text);
}

static void measure_fields(struct sheet *sheet)
{
    const struct table *table = sheet->table;
    size_t used = 0;
    for (size_t column = 0; column < table->column_count; column++) {
        enum column_role role = table->columns[column].role;
        size_t width = role == COLUMN_HEAT ? SHARE_WIDTH : 0;
        bool is_plain = role == COLUMN_PLAIN || role == COLUMN_OPTIONAL;
        for (size_t row = 0; is_plain && table->columns[column].heading && row < table_row_count(table); row++) {
            g_autofree char *text = field_text(table_row(table, row)[column]);
            width = MAX(width, text_width(text));
        }
        /* Beside counts, a heading of a few letters is no reason for a line of its own. */
        if (width && is_plain && strlen(table->columns[column].heading) <= SHARE_WIDTH)
            width = MAX(width, strlen(table->columns[column].heading));
        if (!width || (role == COLUMN_OPTIONAL && used + width + GAP + USUAL_CODE_WIDTH > sheet->style->width))
            continue;
        vec_push(&sheet->fields, (struct field){column, width});
        used += width + GAP;
    }
    /* Columns are as wide as their headings if that leaves the code its room. */
    size_t roomy = 0;
    VEC_EACH(field, &sheet->fields)
        roomy += MAX(field->width, strlen(table->columns[field->column].heading)) + GAP;
    VEC_EACH(field, &sheet->fields) {
        if (roomy <= sheet->style->width / 3)
            field->width = MAX(field->width, strlen(table->columns[field->column].heading));
        sheet->fields_width += field->width + GAP;
    }
}

/* Asides go beside the code if a typical one fits. A name gives way to its aside, which is its module. */
static void measure_asides(struct sheet *sheet)
{
    size_t longest_code = 0;
    size_t longest = 0;
    size_t sum = 0;
    size_t count = 0;
    for (size_t row = 0; row < sheet->row_count; row++) {
        const char *code = kind_of(sheet, row) == ROW_INSTRUCTION ? text_with_role(sheet, row, COLUMN_CODE) : NULL;
        const char *name = text_with_role(sheet, row, COLUMN_NAME);
        const char *aside = text_with_role(sheet, row, COLUMN_ASIDE);
        longest_code = MAX(longest_code, code   ? strlen(code) + MNEMONIC_WIDTH / 2
                                         : name ? strlen(name) + strlen(INLINED_MARK)
                                                : 0);
        longest = MAX(longest, aside ? strlen(aside) : 0);
        sum += aside ? strlen(aside) : 0;
        count += aside != NULL;
    }
    if (!count)
        return;
    size_t room = sheet->code_width - GAP;
    size_t wanted = sheet->mark_width ? MIN(sum / count + GAP, LEAST_ASIDE_WIDTH) : MIN(longest, room / 2);
    if (sheet->mark_width && room < MIN(longest_code, TIGHT_CODE_WIDTH) + wanted)
        return;
    sheet->aside_width = room - MIN(MIN(longest_code, room - wanted), sheet->mark_width ? USUAL_CODE_WIDTH : room);
}

static void measure(struct sheet *sheet)
{
    measure_fields(sheet);
    uint64_t measured_address = 0; /* one with the same highest bit has as many digits */
    for (size_t row = 0; row < sheet->row_count; row++) {
        sheet->loops_width = MAX(sheet->loops_width, depth_of(sheet, row));
        struct value label = cell_with_role(sheet, row, COLUMN_LABEL);
        if (label.kind != VALUE_ADDRESS || !measured_address ||
            (label.number ^ measured_address) > (label.number & measured_address))
            sheet->label_width = MAX(sheet->label_width, strlen(label_of(sheet, row).text));
        measured_address = label.kind == VALUE_ADDRESS ? label.number : measured_address;
        sheet->mark_width = kind_of(sheet, row) == ROW_INSTRUCTION ? 2 : sheet->mark_width;
    }
    size_t used = sheet->fields_width + sheet->loops_width + 2 * sheet->mark_width +
                  (sheet->label_width ? sheet->label_width + (sheet->mark_width ? 1 : GAP) : 0);
    sheet->code_width = MAX(sheet->style->width, used + LEAST_CODE_WIDTH) - used;
    measure_asides(sheet);
}

static void put(struct sheet *sheet, const char *colour, const char *text)
{
    if (!*text)
        return;
    for (; sheet->pending; sheet->pending--)
        putc_unlocked(' ', sheet->out);
    put_styled(sheet->style, colour, text, sheet->out);
}

static void put_right(struct sheet *sheet, const char *colour, const char *text, size_t width)
{
    sheet->pending += width - MIN(text_width(text), width);
    put(sheet, colour, text);
}

static void end_line(struct sheet *sheet)
{
    fputc('\n', sheet->out);
    sheet->pending = 0;
}

/* Headings that are too long for their columns each get a line, and a stem that leads down. */
static void put_headings(struct sheet *sheet)
{
    const struct column *columns = sheet->table->columns;
    bool all_fit = true;
    VEC_EACH(field, &sheet->fields)
        all_fit &= strlen(columns[field->column].heading) <= field->width;
    VEC_EACH(field, &sheet->fields) {
        size_t indent = 0;
        for (const struct field *before = sheet->fields.items; !all_fit && before < field; before++) {
            put_right(sheet, FAINT, "│", before->width - 1);
            sheet->pending += GAP + 1;
            indent += before->width + GAP;
        }
        indent += field->width + 1;
        g_autofree char *heading = text_cut_end(columns[field->column].heading,
                                                all_fit ? field->width : MAX(sheet->style->width, indent + 8) - indent);
        if (!all_fit)
            put_right(sheet, FAINT, "╭ ", field->width);
        put_right(sheet, FAINT, heading, all_fit ? field->width : 0);
        sheet->pending += GAP;
        if (!all_fit || field == &sheet->fields.items[sheet->fields.count - 1])
            end_line(sheet);
    }
}

/* Returns the row's largest share. Sums that repeat the cost of other rows are in brackets. */
static double put_fields(struct sheet *sheet, size_t row, enum row_kind kind)
{
    bool is_sum = kind == ROW_LOOP || kind == ROW_NOTE;
    double heat = 0;
    bool was_bracketed = false;
    VEC_EACH(field, &sheet->fields) {
        struct value value = table_row(sheet->table, row)[field->column];
        bool is_heat = sheet->table->columns[field->column].role == COLUMN_HEAT && value.kind == VALUE_SHARE;
        sheet->pending += field == sheet->fields.items ? 0 : GAP - was_bracketed;
        if (is_blank(value)) {
            sheet->pending += field->width;
            was_bracketed = false;
            continue;
        }
        g_autofree char *plain = field_text(value);
        was_bracketed = is_heat && is_sum && *plain;
        g_autofree char *text = was_bracketed ? g_strconcat("(", plain, ")", NULL) : g_strdup(plain);
        const char *colour = is_sum || kind == ROW_GAP ? FAINT : is_heat ? share_colour(value.real) : NULL;
        put_right(sheet, colour, text, field->width + was_bracketed);
        heat = is_heat && !is_sum ? MAX(heat, value.real) : heat;
    }
    sheet->pending += GAP - was_bracketed;
    return heat;
}

/* An aside that has a line of its own continues the loops that its row is in. */
static void put_loops(struct sheet *sheet, size_t row, bool is_aside)
{
    size_t depth = depth_of(sheet, row);
    size_t next = depth_of(sheet, row + 1) - (kind_of(sheet, row + 1) == ROW_LOOP);
    size_t previous = row ? MIN(depth_of(sheet, row - 1), depth - (kind_of(sheet, row) == ROW_LOOP)) : 0;
    for (size_t level = 1; level <= depth; level++) {
        bool opens = level > previous;
        bool closes = level > next && !is_aside;
        if (is_aside && opens)
            sheet->pending++;
        else
            put(sheet, BLUE, opens && closes ? "╶" : opens ? "╭" : closes ? "╰" : "│");
    }
    sheet->pending += sheet->loops_width - depth;
}

/* The name of a target is shortened as names are, since its end tells most. */
static char *instruction_text(const struct sheet *sheet, size_t row)
{
    const char *code = text_with_role(sheet, row, COLUMN_CODE);
    const char *target = g_str_has_suffix(code, ">") ? strstr(code, " <") : NULL;
    int mnemonic = (int)strcspn(code, " ");
    int rest = (int)(target ? (size_t)(target - code) : strlen(code)) - mnemonic;
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_append_len(text, code, mnemonic);
    while (rest && text->len < MNEMONIC_WIDTH - 1)
        g_string_append_c(text, ' ');
    g_string_append_len(text, code + mnemonic, rest);
    if (target) {
        g_autofree char *name = g_strndup(target + strlen(" <"), strlen(target) - strlen(" <>"));
        size_t used = text->len + strlen(" <>");
        g_autofree char *fitted = text_shorten_name(name, MAX(sheet->code_width, used + LEAST_CODE_WIDTH) - used);
        g_string_append_printf(text, " <%s>", fitted);
    }
    return text_cut_end(text->str, sheet->code_width);
}

/* 0 if the row's aside has to go above it. */
static size_t room_beside(const struct sheet *sheet, size_t row, const char *text)
{
    size_t room = MIN(sheet->aside_width, sheet->code_width - MIN(text_width(text) + GAP, sheet->code_width));
    const char *aside = text_with_role(sheet, row, COLUMN_ASIDE);
    size_t first_word = strcspn(aside, " ");
    return room >= first_word + (aside[first_word] != '\0') ? room : 0;
}

static void put_instruction(struct sheet *sheet, size_t row, const char *text, double heat)
{
    static const char *const arrows[] = {"", "↑", "↓", "→"};
    unsigned mark = position_in(row_mark_names, MARK_COUNT, text_with_role(sheet, row, COLUMN_MARK));
    put_right(sheet, CYAN, mark & MARK_TARGET ? "› " : "", sheet->mark_width);
    put_right(sheet, mark & MARK_TARGET ? CYAN : FAINT, label_of(sheet, row).text, sheet->label_width);
    put_right(sheet, CYAN, arrows[mark & ~MARK_TARGET], sheet->mark_width);
    sheet->pending++;

    put(sheet, heat >= 0.05 ? BOLD : NULL, text);
    const char *aside = text_with_role(sheet, row, COLUMN_ASIDE);
    size_t room = aside ? room_beside(sheet, row, text) : 0;
    if (room) {
        g_autofree char *fitted = text_cut_end(aside, room);
        sheet->pending += sheet->code_width - room - text_width(text);
        put(sheet, FAINT, fitted);
    }
}

static void put_aside_above(struct sheet *sheet, size_t row, const char *aside)
{
    sheet->pending += sheet->fields_width;
    put_loops(sheet, row, true);
    sheet->pending += sheet->mark_width;
    g_autofree char *text = text_cut_end(aside, sheet->code_width + sheet->label_width + sheet->mark_width + 1);
    put(sheet, FAINT, text);
    end_line(sheet);
}

/* Its aside is left out where there is no room. */
static void put_name(struct sheet *sheet, size_t row, const char *name)
{
    const char *aside = text_with_role(sheet, row, COLUMN_ASIDE);
    const char *mark = cell_with_role(sheet, row, COLUMN_INLINED).flag ? INLINED_MARK : "";
    size_t room = sheet->code_width - (sheet->aside_width ? sheet->aside_width + GAP : 0);
    g_autofree char *text = text_shorten_name(name, MAX(room, LEAST_CODE_WIDTH) - strlen(mark));
    put(sheet, NULL, text);
    put(sheet, NULL, mark);
    g_autofree char *fitted = aside && sheet->aside_width ? text_cut_start(aside, sheet->aside_width) : NULL;
    sheet->pending += room + GAP - MIN(text_width(text) + strlen(mark), room);
    put(sheet, FAINT, fitted ? fitted : "");
}

static void put_other(struct sheet *sheet, size_t row, enum row_kind kind, double heat)
{
    const char *name = text_with_role(sheet, row, COLUMN_NAME);
    const char *code = text_with_role(sheet, row, COLUMN_CODE);
    size_t room = sheet->code_width;
    sheet->pending += sheet->mark_width;
    if (kind == ROW_LOOP) {
        room += sheet->label_width + sheet->mark_width + 1;
    } else if (sheet->label_width) {
        put_right(sheet, FAINT, kind == ROW_GAP ? "⋮" : label_of(sheet, row).text, sheet->label_width);
        sheet->pending += sheet->mark_width ? sheet->mark_width + 1 : GAP;
    }
    if (name) {
        put_name(sheet, row, name);
        return;
    }
    g_autofree char *marked = g_strconcat(kind == ROW_NOTE ? "↳ " : "", code, NULL);
    g_autofree char *text = text_cut_end(marked, room);
    put(sheet, kind == ROW_LOOP ? BLUE : kind != ROW_SOURCE ? FAINT : heat >= 0.05 ? BOLD : NULL, text);
}

static void put_row(struct sheet *sheet, size_t row)
{
    enum row_kind kind = kind_of(sheet, row);
    const char *aside = text_with_role(sheet, row, COLUMN_ASIDE);
    g_autofree char *instruction = kind == ROW_INSTRUCTION ? instruction_text(sheet, row) : NULL;
    if (aside && instruction && !room_beside(sheet, row, instruction))
        put_aside_above(sheet, row, aside);
    double heat = put_fields(sheet, row, kind);
    if (kind == ROW_HEADING) {
        size_t room = MAX(sheet->style->width, sheet->fields_width + LEAST_CODE_WIDTH) - sheet->fields_width;
        const char *heading = text_with_role(sheet, row, COLUMN_CODE);
        g_autofree char *text = strchr(heading, '/') ? text_cut_start(heading, room) : text_shorten_name(heading, room);
        put(sheet, BOLD, text);
    } else {
        put_loops(sheet, row, false);
        if (kind == ROW_INSTRUCTION)
            put_instruction(sheet, row, instruction, heat);
        else
            put_other(sheet, row, kind, heat);
    }
    end_line(sheet);
}

void render_text_listing(const struct table *table, const struct text_style *style, FILE *out)
{
    struct sheet sheet = {table, style, .out = out, table_row_count(table)};
    for (size_t column = 0; column < table->column_count; column++)
        sheet.column_of_role[table->columns[column].role] = column + 1;
    measure(&sheet);
    g_autofree char *title = text_cut_end(table->title, style->width);
    put(&sheet, BOLD, title);
    fputs(table_row_count(table) ? "\n" : "\n(none)\n", out);
    if (table_row_count(table))
        put_headings(&sheet);
    for (size_t row = 0; row < table_row_count(table); row++)
        put_row(&sheet, row);
    vec_clear(&sheet.fields);
}

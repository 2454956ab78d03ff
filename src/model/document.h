/* What an analysis returns and a renderer prints: facts about the run, findings and tables. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

enum value_kind {
    VALUE_NULL, /* not measured */
    VALUE_TEXT,
    VALUE_COUNT,
    VALUE_INTEGER, /* an identifier, such as a pid: signed, and never printed with separators */
    VALUE_NANOSECONDS,
    VALUE_ADDRESS,
    VALUE_SHARE, /* a fraction */
    VALUE_REAL,
    VALUE_FLAG,
};

/* Text is borrowed: it is static, outlives the document, or came from document_text(). */
struct value {
    enum value_kind kind;
    bool is_bytes; /* a count or a real that text gives with a unit */
    union {
        const char *text;
        uint64_t number;
        int64_t integer;
        double real;
        bool flag;
    };
};

#define NULL_VALUE ((struct value){.kind = VALUE_NULL})
#define COUNT_VALUE(x) ((struct value){VALUE_COUNT, .number = (x)})
#define INTEGER_VALUE(x) ((struct value){VALUE_INTEGER, .integer = (x)})
#define NANOSECONDS_VALUE(x) ((struct value){VALUE_NANOSECONDS, .number = (x)})
#define ADDRESS_VALUE(x) ((struct value){VALUE_ADDRESS, .number = (x)})
#define REAL_VALUE(x) ((struct value){VALUE_REAL, .real = (x)})
#define FLAG_VALUE(x) ((struct value){VALUE_FLAG, .flag = (x)})

static inline struct value text_value(const char *text)
{
    return text ? (struct value){VALUE_TEXT, .text = text} : NULL_VALUE;
}

static inline struct value share_value(uint64_t part, uint64_t whole)
{
    return whole ? (struct value){VALUE_SHARE, .real = (double)part / (double)whole} : NULL_VALUE;
}

/* How the text renderer uses a column. JSON and CSV hold every column as it is. */
enum column_role {
    COLUMN_PLAIN,
    COLUMN_GROUP,    /* rows with one value form a table of their own, and --top counts within it */
    COLUMN_NAME,     /* a function's name: shortened to fit, and decorated by the next two */
    COLUMN_INDENT,   /* the name's depth in a tree */
    COLUMN_INLINED,  /* marks the name */
    COLUMN_PATH,     /* shortened from the left to fit */
    COLUMN_BAR,      /* a share, drawn with a bar */
    COLUMN_OPTIONAL, /* left out if the names need the room */
    COLUMN_PROSE,    /* sentences, wrapped beneath the row */

    /* A table with the first of these is a listing. Its COLUMN_INDENT counts the loops around a row. */
    COLUMN_HEAT,     /* a share, coloured by its size and blank if 0 */
    COLUMN_ROW_KIND, /* one of row_kind_names */
    COLUMN_LABEL,    /* an address or a line number */
    COLUMN_MARK,     /* one of row_mark_names */
    COLUMN_CODE,
    COLUMN_ASIDE, /* goes beside the code if there is room, else above it */
    COLUMN_ROLE_COUNT
};

enum row_kind {
    ROW_SOURCE,
    ROW_INSTRUCTION,
    ROW_HEADING,
    ROW_LOOP, /* opens a loop, and has its sums */
    ROW_NOTE, /* about the row above; its shares are of other rows too */
    ROW_GAP,  /* stands for rows that are left out */
    ROW_KIND_COUNT
};

enum row_mark {
    MARK_NONE,
    MARK_UP, /* where it jumps */
    MARK_DOWN,
    MARK_LEAVES,
    MARK_TARGET, /* a flag, beside one of those */
    MARK_COUNT = 2 * MARK_TARGET
};

extern const char *const row_kind_names[ROW_KIND_COUNT], *const row_mark_names[MARK_COUNT];

struct column {
    const char *id;
    const char *heading; /* NULL hides it from text */
    enum column_role role;
};

struct table {
    const char *id;
    const char *title;
    const struct column *columns;
    size_t column_count;
    VEC(struct value) cells;    /* row after row */
    uint32_t hidden_columns;    /* a bit for each that the text form leaves out this time */
    struct column *own_columns; /* NULL until they differ from the static ones */
    size_t omitted_rows;        /* left out by --top */
    bool is_unrecorded;         /* it was asked for, but the files lack its kind of data */
    bool indents_only_children; /* which a call tree, with its long chains, has no room for */
};

enum severity {
    SEVERITY_INFO,
    SEVERITY_WARNING,
    SEVERITY_SEVERE,
};

struct finding {
    const char *id;
    enum severity severity;
    const char *message;
    const char *evidence;
    const char *advice;
    const char *location; /* "file:line", or NULL */
};

struct fact {
    const char *id;
    struct value value;
};

/* A labelled line at the top of the text form, which says in words what the facts hold. */
struct headline {
    const char *label;
    const char *text;
};

struct document {
    VEC(struct fact) meta;
    VEC(struct headline) headlines;
    VEC(struct finding) findings;
    GPtrArray *tables; /* of struct table */
    GStringChunk *strings;
    bool ends_with_findings; /* in text: they are its conclusion */
};

struct document *document_new(void);
void document_free(struct document *document); /* accepts NULL */

typedef struct document report_document;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(report_document, document_free)

/* Text that lasts as long as the document. */
const char *document_text(struct document *document, const char *format, ...) G_GNUC_PRINTF(2, 3);

void document_add_fact(struct document *document, const char *id, struct value value);

/* Valid until another is added. */
struct finding *document_add_finding(struct document *document, const char *id, enum severity severity,
                                     const char *message, const char *evidence, const char *advice);
void document_sort_findings(struct document *document); /* gravest first, and otherwise as they were */

/* `columns` is static and ends with an entry that has no id. */
struct table *document_add_table(struct document *document, const char *id, const char *title,
                                 const struct column *columns);

/* For columns that depend on the run: replaces those of a table that has no rows. The table frees them. */
void table_take_columns(struct table *table, struct column *columns);

void table_hide_column(struct table *table, const char *id); /* if it has one */

void table_change_column(struct table *table, struct column column);     /* likewise, by its id */
size_t table_column_position(const struct table *table, const char *id); /* `column_count` if it has none */

/* Adds a column that the table's kind does not foresee, with a cell for each row. */
void table_insert_column(struct table *table, size_t position, struct column column, const struct value *cells);

void table_add_cells(struct table *table, const struct value *cells, size_t count);
#define table_add_row(table, ...) \
    table_add_cells(table, (struct value[]){__VA_ARGS__}, G_N_ELEMENTS(((struct value[]){__VA_ARGS__})))

static inline size_t table_row_count(const struct table *table)
{
    return table->column_count ? table->cells.count / table->column_count : 0;
}

static inline const struct value *table_row(const struct table *table, size_t row)
{
    return table->cells.items + row * table->column_count;
}

/* The table must have that column. */
static inline struct value table_cell(const struct table *table, size_t row, const char *id)
{
    return table_row(table, row)[table_column_position(table, id)];
}

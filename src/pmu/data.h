/* The tables in data/, which are built into the program. docs/counters.md describes their rows.
 * A row is a line of fields between '|'. The first field is its kind; '#' starts a comment line, and a line that starts
 * with a space continues the one before. The row `include | NAME` stands for the rows of data/NAME.txt. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>

struct data_file {
    const char *name; /* without its folder and ending */
    const char *text;
};

extern const struct data_file data_files[]; /* by name; ends with an empty entry */

enum {
    DATA_FIELDS = 8
};

struct data_row {
    const char *kind;
    const char *fields[DATA_FIELDS]; /* after the kind; "" where there is none */
    unsigned line;
};

/* A zeroed table is empty. */
struct data_table {
    VEC(struct data_row) rows;
    VEC(char *) texts;
};

void data_table_add_file(struct data_table *table, const char *name); /* which must be built in */
void data_table_add_text(struct data_table *table, const char *text);
void data_table_clear(struct data_table *table);

// NOLINTBEGIN(bugprone-macro-parentheses): `row` is a declared name
#define DATA_EACH(row, table, wanted) \
    VEC_EACH(row, &(table)->rows)     \
        if (strcmp(row->kind, wanted) == 0)
// NOLINTEND(bugprone-macro-parentheses)

/* The last row of a kind whose first field has `name` among its words, or NULL. */
const struct data_row *data_find(const struct data_table *table, const char *kind, const char *name);

/* Names match whatever their letter case, and '-' matches '_'. */
bool names_match(const char *name, const char *other);
char *name_folded(const char *name); /* lower case, with '_' for '-' */
bool words_have(const char *words, const char *name);
bool words_glob(const char *patterns, const char *text); /* whether any of the shell patterns matches */
char *first_word(const char *words);

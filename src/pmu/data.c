#include "pmu/data.h"

#include <fnmatch.h>

static void add_row(struct data_table *table, char *text, unsigned line)
{
    struct data_row row = {.kind = g_strstrip(strsep(&text, "|")), .line = line};
    for (size_t i = 0; i < DATA_FIELDS; i++)
        row.fields[i] = text ? g_strstrip(strsep(&text, "|")) : "";
    if (strcmp(row.kind, "include") == 0)
        data_table_add_file(table, row.fields[0]);
    else if (*row.kind && *row.kind != '#')
        vec_push(&table->rows, row);
}

void data_table_add_text(struct data_table *table, const char *text)
{
    char *copy = g_malloc(strlen(text) + 1);
    vec_push(&table->texts, copy);
    for (unsigned line = 1; *text; line++) {
        char *start = copy;
        unsigned first_line = line;
        for (;; line++) {
            size_t length = strcspn(text, "\n");
            copy = mempcpy(copy, text, length);
            text += length + (text[length] == '\n');
            if (*text != ' ' || *start == '#' || !length)
                break;
            text += strspn(text, " ") - 1;
        }
        *copy = '\0';
        copy += *text != '\0';
        add_row(table, start, first_line);
    }
}

void data_table_add_file(struct data_table *table, const char *name)
{
    for (const struct data_file *file = data_files; file->name; file++)
        if (strcmp(file->name, name) == 0)
            data_table_add_text(table, file->text);
}

void data_table_clear(struct data_table *table)
{
    VEC_EACH(text, &table->texts)
        g_free(*text);
    vec_clear(&table->texts);
    vec_clear(&table->rows);
}

const struct data_row *data_find(const struct data_table *table, const char *kind, const char *name)
{
    const struct data_row *found = NULL;
    DATA_EACH(row, table, kind)
        if (words_have(row->fields[0], name))
            found = row;
    return found;
}

static char folded(char letter)
{
    return (char)(letter == '-' ? '_' : letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

static bool is_word(const char *word, size_t length, const char *name)
{
    for (size_t i = 0; i < length; i++)
        if (folded(word[i]) != folded(name[i]))
            return false;
    return !name[length];
}

bool names_match(const char *name, const char *other)
{
    return is_word(name, strlen(name), other);
}

char *name_folded(const char *name)
{
    char *copy = g_strdup(name);
    for (char *letter = copy; *letter; letter++)
        *letter = folded(*letter);
    return copy;
}

bool words_have(const char *words, const char *name)
{
    for (size_t length; *words; words += length + strspn(words + length, " "))
        if (is_word(words, length = strcspn(words, " "), name))
            return true;
    return false;
}

bool words_glob(const char *patterns, const char *text)
{
    g_auto(GStrv) list = g_strsplit(patterns, " ", -1);
    for (char **pattern = list; *pattern; pattern++)
        if (**pattern && fnmatch(*pattern, text, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

char *first_word(const char *words)
{
    return g_strndup(words, strcspn(words, " "));
}

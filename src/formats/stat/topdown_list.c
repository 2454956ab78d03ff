#include "formats/stat/topdown_list.h"

#include "base/error.h"
#include "base/text_lines.h"
#include "formats/stat/given.h"
#include "formats/stat/line.h"

enum {
    SNIFFED_BYTES = 32 << 10,
    MAX_FIELDS = 24,
    MAX_DEPTH = 12,
};

struct row {
    char *name; /* toplev's is a path, with dots */
    size_t indent;
    double value;
    bool is_placed; /* by its name, as in toplev, so what is indented below it is only its description */
};

struct reader {
    struct given given;
    struct {
        size_t indent;
        uint32_t node;
    } open[MAX_DEPTH];
    size_t depth;
    bool has_percent_sign;
    size_t damaged_line; /* the first that names a node and has no number for it */
};

static bool starts_with_known_node(struct reader *reader, const char *path)
{
    g_autofree char *first = g_strndup(path, strcspn(path, "."));
    return given_metric(&reader->given, first);
}

/* The columns before the name, whether they hold spaces or the lines of a tree. */
static char *skip_indent(char *text, size_t *indent)
{
    for (*indent = 0; *text && !g_ascii_isalnum(*text); text++)
        *indent += *text == '\t' ? 8 : (*text & 0xc0) != 0x80;
    return text;
}

/* A field that names a node, then the first number after it. */
static bool parse_separated(struct reader *reader, char *text, char separator, struct row *row)
{
    char *fields[MAX_FIELDS];
    size_t count = split_fields(text, separator, fields, MAX_FIELDS);
    if (count == 2 && given_metric(&reader->given, fields[1])) { /* the other way round */
        char *name = fields[1];
        fields[1] = fields[0];
        fields[0] = name;
    }
    for (size_t i = count; i-- > 1;) {
        size_t name = i - 1;
        while (name && !*fields[name])
            name--;
        if (!parse_share(fields[i], &row->value) || !starts_with_known_node(reader, fields[name]))
            continue;
        row->name = fields[name];
        row->indent = 0;
        return true;
    }
    return false;
}

/* "  ├── Memory Bound ..... 41.2%", or toplev's "C0 BE/Mem  Backend_Bound.Memory_Bound  % Slots  41.2". */
static bool parse_listed(struct reader *reader, char *text, struct row *row)
{
    row->name = skip_indent(text, &row->indent);
    for (char *word = row->name; *word; word += strspn(word, " \t:=|")) {
        size_t length = strcspn(word, " \t:=|");
        char *leader = g_strrstr_len(word, (gssize)length, "..");
        g_autofree char *copy =
            leader ? g_strndup(leader + 2, length - (size_t)(leader + 2 - word)) : g_strndup(word, length);
        bool ends_name = leader || !g_ascii_isalpha(word[length + (word[length] == ' ')]) || strchr(copy, '%') ||
                         strpbrk(copy, ".,");
        if ((word > row->name || leader) && ends_name && parse_share(copy, &row->value)) {
            *(leader ? leader : word) = '\0';
            size_t end = strcspn(row->name, "%");
            while (end && strchr(" \t.:=|", row->name[end - 1]))
                end--;
            row->name[end] = '\0';
            return end > 0;
        }
        bool is_toplevs = strchr(copy, '_') || g_str_has_prefix(copy, "Retiring");
        if (word > row->name && is_toplevs && starts_with_known_node(reader, copy)) {
            row->is_placed = true;
            row->name = word;
            row->indent = 0;
        }
        word += length;
    }
    return false;
}

static bool parse_row(struct reader *reader, struct text_lines *lines, struct row *row)
{
    if (lines->text[strspn(lines->text, " ")] == '#' || !strpbrk(lines->text, G_CSET_DIGITS))
        return false;
    for (const char *separator = ";\t,"; *separator; separator++)
        if (memchr(lines->start, *separator, lines->length) &&
            parse_separated(reader, text_lines_again(lines), *separator, row)) {
            const char *name = memmem(lines->start, lines->length, row->name, strlen(row->name));
            for (; name && name > lines->start && name[-1] == ' '; name--)
                row->indent++;
            row->name = skip_indent(row->name, &(size_t){0});
            return true;
        }
    return parse_listed(reader, text_lines_again(lines), row);
}

static void take_row(struct reader *reader, const struct row *row)
{
    while (reader->depth && reader->open[reader->depth - 1].indent >= row->indent)
        reader->depth--;
    uint32_t node = reader->depth ? reader->open[reader->depth - 1].node : NO_ID;
    bool is_known = starts_with_known_node(reader, row->name);
    if (!is_known && node == NO_ID)
        return;
    g_auto(GStrv) path = g_strsplit(row->name, ".", is_known ? MAX_DEPTH : 1);
    for (char **name = path; *name; name++)
        if ((node = given_node(&reader->given, *name, node)) == NO_ID)
            return;
    given_add(&reader->given, node, row->name, row->value);
    bool is_in_tree = reader->given.counters->shares.items[node].parent != OUTSIDE_TREE;
    if (reader->depth < MAX_DEPTH && is_in_tree && !row->is_placed) {
        reader->open[reader->depth].indent = row->indent;
        reader->open[reader->depth++].node = node;
    }
}

static void read_rows(struct reader *reader, GBytes *bytes, size_t limit)
{
    g_auto(text_lines) lines;
    text_lines_open(&lines, bytes, limit);
    while (text_lines_next(&lines)) {
        struct row row = {0};
        if (lines.text[strspn(lines.text, " ")] == '[') /* Arm's tool starts a group of other metrics */
            reader->depth = 0;
        reader->has_percent_sign |= strchr(lines.text, '%') != NULL;
        if (parse_row(reader, &lines, &row)) {
            take_row(reader, &row);
            continue;
        }
        char *rest = text_lines_again(&lines);
        const char *first = strsep(&rest, ",;\t");
        if (rest && !reader->damaged_line && *first != '#' && given_metric(&reader->given, first))
            reader->damaged_line = lines.number;
    }
    given_clear(&reader->given);
}

static double first_level_sum(const struct counters *counters)
{
    double sum = 0;
    VEC_EACH(share, &counters->shares)
        sum += share->parent == NO_ID && share->count ? share->sum / share->count : 0;
    return sum;
}

static double largest_share(const struct counters *counters)
{
    double largest = 0;
    VEC_EACH(share, &counters->shares)
        largest = MAX(largest, share->parent != OUTSIDE_TREE && share->count ? share->sum / share->count : 0);
    return largest;
}

/* toplev prints a node only where it is large, so the mean of the rows that are there is too high. */
static bool lacks_rows(const struct counters *counters)
{
    uint32_t rows = 0;
    VEC_EACH(share, &counters->shares) {
        if (share->parent != NO_ID || !share->count)
            continue;
        if (rows && share->count != rows)
            return true;
        rows = share->count;
    }
    return false;
}

bool topdown_list_is(GBytes *bytes)
{
    struct counters scratch = {0};
    struct reader reader = {.given.counters = &scratch};
    read_rows(&reader, bytes, SNIFFED_BYTES);
    bool has_tree = first_level_sum(&scratch) > 0 || (reader.has_percent_sign && largest_share(&scratch) > 0);
    counters_clear(&scratch);
    return has_tree;
}

bool topdown_list_read(struct run *run, const struct input *input, G_GNUC_UNUSED const struct read_options *options,
                       GError **error)
{
    if (run->counters.shares.count)
        return fail(error, "percentages do not add up across files; report one top-down list at a time");
    struct reader reader = {.given.counters = &run->counters};
    read_rows(&reader, input->bytes, SIZE_MAX);
    double sum = first_level_sum(&run->counters);
    if (sum > 150)
        return fail(error,
                    "the first level of its top-down tree adds up to %g: these are not percentages, or it is toplev's "
                    "for several cores or times, which needs -v",
                    sum);
    bool are_fractions = sum < 1.05 && !reader.has_percent_sign;
    VEC_EACH(share, &run->counters.shares) {
        bool is_ratio = strcmp(share->id, "ipc") == 0;
        share->sum /= are_fractions || is_ratio ? 1 : 100;
    }
    if (lacks_rows(&run->counters))
        run_add_caveat(run, (struct caveat){"topdown_rows_missing", "The mean shares may be too high",
                                            "some cores or times lack rows, as where toplev hides small ones",
                                            "run toplev with -v"});
    g_autofree char *damage = g_strdup_printf("%s: line %zu: a share cannot be read", input->name, reader.damaged_line);
    if (reader.damaged_line)
        run_add_caveat(
            run, (struct caveat){CAVEAT_DAMAGED_FILE, damage, "it is not a number", "the other rows are reported"});
    if (!run->facts.file)
        run_set_facts(run, &(struct run_facts){.file = input->name});
    return true;
}

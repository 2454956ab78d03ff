#include "formats/stat/topdown_list.h"

#include "base/error.h"
#include "formats/stat/line.h"
#include "formats/stat/text_lines.h"
#include "pmu/cpu_model.h"

enum {
    SNIFFED_BYTES = 32 << 10,
    MAX_FIELDS = 24,
    MAX_DEPTH = 12,
    MAX_NODES = 1024,
};

struct row {
    char *name; /* toplev's is a path, with dots */
    size_t indent;
    double value;
};

struct reader {
    struct counters *counters;
    GHashTable *nodes; /* the tree's metrics, by each of their names in plain letters */
    struct {
        size_t indent;
        uint32_t node;
    } open[MAX_DEPTH];
    size_t depth;
    bool has_percent_sign;
    size_t damaged_line; /* the first that names a node and has no number for it */
};

/* "Front-End Bound (%)" and "tma_frontend_bound" are both "frontendbound". */
static char *plain_letters(const char *name)
{
    GString *plain = g_string_new(NULL);
    for (name += g_ascii_strncasecmp(name, "tma_", 4) == 0 ? 4 : 0; *name && *name != '('; name++)
        if (g_ascii_isalnum(*name))
            g_string_append_c(plain, g_ascii_tolower(*name));
    return g_string_free(plain, FALSE);
}

static GHashTable *index_nodes(void)
{
    const struct cpu_model *model = cpu_model_for_id(NULL);
    GHashTable *nodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    VEC_EACH(metric, &model->metrics) {
        if (!metric_is_topdown(metric))
            continue;
        const struct data_row *row = data_find(&model->table, "alias", metric->id);
        g_autofree char *all = g_strconcat(metric->id, " ", row ? row->fields[1] : NULL, NULL);
        g_auto(GStrv) names = g_strsplit(g_strchomp(all), " ", -1);
        for (char **name = names; *name; name++)
            g_hash_table_insert(nodes, plain_letters(*name), metric);
        g_hash_table_insert(nodes, plain_letters(metric->title), metric);
    }
    return nodes;
}

static const struct model_metric *known_node(const struct reader *reader, const char *name)
{
    g_autofree char *plain = plain_letters(name);
    return g_hash_table_lookup(reader->nodes, plain);
}

static bool starts_with_known_node(const struct reader *reader, const char *path)
{
    g_autofree char *first = g_strndup(path, strcspn(path, "."));
    return known_node(reader, first);
}

static bool parse_share(const char *word, double *value)
{
    g_autofree char *number = g_strndup(word, strcspn(word, "%"));
    return parse_local_number(g_strstrip(number), true, value);
}

/* The columns before the name, whether they hold spaces or the lines of a tree. */
static char *skip_indent(char *text, size_t *indent)
{
    for (*indent = 0; *text && !g_ascii_isalnum(*text); text++)
        *indent += *text == '\t' ? 8 : (*text & 0xc0) != 0x80;
    return text;
}

/* A field that names a node, then the first number after it. */
static bool parse_separated(const struct reader *reader, char *text, char separator, struct row *row)
{
    char *fields[MAX_FIELDS];
    size_t count = split_fields(text, separator, fields, MAX_FIELDS);
    if (count == 2 && known_node(reader, fields[1])) { /* the other way round */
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
static bool parse_listed(const struct reader *reader, char *text, struct row *row)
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
        if (word > row->name && strchr(copy, '_') && starts_with_known_node(reader, copy)) {
            row->name = word;
            row->indent = 0;
        }
        word += length;
    }
    return false;
}

static bool parse_row(const struct reader *reader, struct text_lines *lines, struct row *row)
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

/* NO_ID past the limit. A known node goes under its known parent unless the list says otherwise. */
static uint32_t node_for(struct reader *reader, const char *name, uint32_t parent)
{
    struct counters *counters = reader->counters;
    const struct model_metric *metric = known_node(reader, name);
    if (metric && (parent == NO_ID || !*metric->parent))
        parent = *metric->parent ? node_for(reader, metric->parent, NO_ID) : NO_ID;
    g_autofree char *title = g_strdelimit(g_strdup(name), "_", ' ');
    g_autofree char *id = g_strdelimit(name_folded(name), " ", '_');
    struct given_share share = {metric ? metric->id : string_pool_intern(&counters->strings, id),
                                metric ? metric->title : string_pool_intern(&counters->strings, title),
                                .parent = parent};
    VEC_EACH(known, &counters->shares)
        if (known->id == share.id && (metric || known->parent == parent))
            return (uint32_t)(known - counters->shares.items);
    if (counters->shares.count == MAX_NODES)
        return NO_ID;
    vec_push(&counters->shares, share);
    return (uint32_t)counters->shares.count - 1;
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
        if ((node = node_for(reader, *name, node)) == NO_ID)
            return;
    reader->counters->shares.items[node].sum += row->value;
    reader->counters->shares.items[node].count++;
    if (reader->depth < MAX_DEPTH) {
        reader->open[reader->depth].indent = row->indent;
        reader->open[reader->depth++].node = node;
    }
}

static void read_rows(struct reader *reader, GBytes *bytes, size_t limit)
{
    g_autoptr(GHashTable) nodes = reader->nodes = index_nodes();
    g_auto(text_lines) lines;
    text_lines_open(&lines, bytes, limit);
    while (text_lines_next(&lines)) {
        struct row row;
        reader->has_percent_sign |= strchr(lines.text, '%') != NULL;
        if (parse_row(reader, &lines, &row)) {
            take_row(reader, &row);
            continue;
        }
        char *rest = text_lines_again(&lines);
        const char *first = strsep(&rest, ",;\t");
        if (rest && !reader->damaged_line && *first != '#' && known_node(reader, first))
            reader->damaged_line = lines.number;
    }
}

static double first_level_sum(const struct counters *counters)
{
    double sum = 0;
    VEC_EACH(share, &counters->shares)
        sum += share->parent == NO_ID && share->count ? share->sum / share->count : 0;
    return sum;
}

bool topdown_list_is(GBytes *bytes)
{
    struct counters scratch = {0};
    read_rows(&(struct reader){.counters = &scratch}, bytes, SNIFFED_BYTES);
    bool has_first_level = first_level_sum(&scratch) > 0;
    counters_clear(&scratch);
    return has_first_level;
}

bool topdown_list_read(struct run *run, const struct input *input, G_GNUC_UNUSED const struct read_options *options,
                       GError **error)
{
    if (run->counters.shares.count)
        return fail(error, "percentages do not add up across files; report one top-down list at a time");
    struct reader reader = {.counters = &run->counters};
    read_rows(&reader, input->bytes, SIZE_MAX);
    double sum = first_level_sum(reader.counters);
    if (sum > 150)
        return fail(error, "the first level of its top-down tree adds up to %g, so these are not percentages", sum);
    bool are_fractions = sum < 1.05 && !reader.has_percent_sign;
    VEC_EACH(share, &run->counters.shares)
        share->sum /= are_fractions ? 1 : 100;
    g_autofree char *damage = g_strdup_printf("%s: line %zu: a share cannot be read", input->name, reader.damaged_line);
    if (reader.damaged_line)
        run_add_caveat(
            run, (struct caveat){CAVEAT_DAMAGED_FILE, damage, "it is not a number", "the other rows are reported"});
    if (!run->facts.file)
        run_set_facts(run, &(struct run_facts){.file = input->name});
    return true;
}

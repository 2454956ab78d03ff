#include "formats/stat/metric_table.h"

#include "base/error.h"
#include "base/text_lines.h"
#include "formats/stat/given.h"
#include "formats/stat/line.h"

enum {
    SNIFFED_BYTES = 64 << 10,
    MAX_COLUMNS = 128,
};

struct table_reader {
    struct given given;
    GPtrArray *titles;
    char separator; /* 0 if spaces set the columns apart */
    size_t taken, skipped_line;
};

/* perf puts the unit first, and two spaces after it. */
static const char *without_unit(const char *title)
{
    const char *gap = g_strrstr(title, "  ");
    return gap ? gap + 2 : title;
}

static bool is_label(const char *title)
{
    return !*title || words_have("time cpu cpus core socket die node cache cluster comm-pid thread cgroup", title);
}

static bool take_titles(struct table_reader *reader, char *text)
{
    const char *separator = strpbrk(text, ",;\t|");
    char mark = (char)(separator ? *separator : 0);
    /* The names of metrics have no spaces where they have underscores, and then the other words are units. */
    bool has_ids = !mark && strchr(text, '_');
    g_strdelimit(text, mark ? "#" : "#%", ' ');
    g_auto(GStrv) pieces = g_strsplit(text, mark ? (char[]){mark, 0} : has_ids ? " " : "  ", MAX_COLUMNS * 32);
    g_autoptr(GPtrArray) titles = g_ptr_array_new_with_free_func(g_free);
    bool has_known = false;
    for (char **piece = pieces; *piece; piece++) {
        const char *title = without_unit(g_strstrip(*piece));
        bool is_known = given_metric(&reader->given, title);
        if (g_ascii_isdigit(*title))
            return false;
        has_known |= is_known;
        if (is_known || (has_ids ? strchr(title, '_') != NULL : !is_label(title)))
            g_ptr_array_add(titles, g_strdup(title));
    }
    if (!has_known)
        return false;
    g_ptr_array_set_size(reader->titles, 0);
    g_ptr_array_extend_and_steal(reader->titles, g_steal_pointer(&titles));
    reader->separator = mark;
    return true;
}

/* A time has nine decimals, and a number of CPUs has none. */
static bool is_figure(const char *word, double *value)
{
    const char *mark = strpbrk(word, ".,");
    return mark && strspn(mark + 1, G_CSET_DIGITS) < 9 && parse_share(word, value);
}

/* perf leaves out the cells that it could not work out, and then nothing says which column a figure is of. */
static bool take_row(struct table_reader *reader, const struct text_lines *lines)
{
    g_auto(GStrv) words = g_strsplit_set(lines->text, (char[]){' ', reader->separator, 0}, -1);
    double values[MAX_COLUMNS];
    size_t count = 0;
    for (char **word = words; *word && count < MAX_COLUMNS; word++)
        count += is_figure(*word, &values[count]);
    if (!count || strstr(lines->text, " seconds ") || given_metric(&reader->given, lines->text))
        return false;
    if (count != reader->titles->len && !reader->skipped_line)
        reader->skipped_line = lines->number;
    for (size_t i = 0; count == reader->titles->len && i < count; i++)
        reader->taken += given_take(&reader->given, reader->titles->pdata[i], values[i]);
    return true;
}

static void take_object(struct table_reader *reader, char *text)
{
    double number;
    for (char *key, *value; json_next_pair(&text, &key, &value);)
        if (parse_share(value, &number))
            reader->taken += given_take(&reader->given, without_unit(key), number);
}

static struct table_reader read_table(struct counters *counters, GBytes *bytes, size_t limit)
{
    g_autoptr(GPtrArray) titles = g_ptr_array_new_with_free_func(g_free);
    struct table_reader reader = {.given.counters = counters, .titles = titles};
    g_auto(text_lines) lines;
    text_lines_open(&lines, bytes, limit);
    while (text_lines_next(&lines)) {
        if (*lines.text == '{')
            take_object(&reader, lines.text);
        else if (!titles->len || !take_row(&reader, &lines))
            take_titles(&reader, lines.text);
    }
    given_clear(&reader.given);
    return (struct table_reader){.taken = reader.taken, .skipped_line = reader.skipped_line};
}

bool metric_table_is(GBytes *bytes)
{
    struct counters scratch = {0};
    struct table_reader found = read_table(&scratch, bytes, SNIFFED_BYTES);
    counters_clear(&scratch);
    return found.taken || found.skipped_line;
}

bool metric_table_read(struct run *run, const struct input *input, const struct read_options *options, GError **error)
{
    if (filter_narrows_run(&options->filter))
        return fail(error, "it has no counts to filter; run perf stat without --metric-only and --topdown");
    struct table_reader found = read_table(&run->counters, input->bytes, SIZE_MAX);
    if (!found.taken)
        return fail(error, "it holds no counts, and no whole row of metrics; run perf stat without --metric-only");
    g_autofree char *message = g_strdup_printf("%s: line %zu: a row is left out", input->name, found.skipped_line);
    if (found.skipped_line)
        run_add_caveat(run, (struct caveat){CAVEAT_DAMAGED_FILE, message, "its figures do not match the titles",
                                            "run perf stat without --metric-only"});
    if (!run->facts.file)
        run_set_facts(run, &(struct run_facts){.file = input->name});
    return true;
}

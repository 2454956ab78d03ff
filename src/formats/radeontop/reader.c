#include "formats/radeontop/reader.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text_lines.h"

#include <float.h>

#define SEPARATORS " ,;\t\""

enum {
    SURVEYED_BYTES = 1 << 14,
    LONGEST_KEY = 15,
    LAST_SECOND_DIGIT = 10, /* so that nanoseconds fit */
};

static const struct unit {
    char suffix[LONGEST_KEY + 1];
    const char *name_ending, *shown;
} units[] = {{"%", "", "%"}, {"mb", "_mb", "MiB"}, {"ghz", "_ghz", "GHz"}};

static bool starts_with_key(const char *text)
{
    static const char *const keys[] = {"bus", "gpu", "ee", "vgt", "ta",  "tc",   "sx",   "sh",  "spi",  "smx", "cr",
                                       "sc",  "pa",  "db", "cb",  "uvd", "vce0", "vram", "gtt", "mclk", "sclk"};
    size_t length = strcspn(text, SEPARATORS);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (length == strlen(keys[i]) && g_ascii_strncasecmp(text, keys[i], length) == 0)
            return true;
    return false;
}

/* A line whose time has been cut off with other columns, or NULL. */
static char *take_timeless(char *text)
{
    text += strspn(text, SEPARATORS);
    const char *sign = strchr(text, '%');
    return starts_with_key(text) && sign && sign - text > 3 && strchr(".,", sign[-3]) ? text : NULL;
}

/* The microseconds have no leading zeros, so they are a number of their own. Returns what follows, or NULL. */
static char *take_time(char *text, uint64_t *time_ns)
{
    text += strspn(text, SEPARATORS);
    size_t digits = strspn(text, G_CSET_DIGITS);
    if (!digits || digits > LAST_SECOND_DIGIT || !text[digits] || !strchr(".,", text[digits]))
        return NULL;
    char *end;
    uint64_t microseconds = g_ascii_strtoull(text + digits + 1, &end, 10);
    *time_ns = g_ascii_strtoull(text, NULL, 10) * NS_PER_SECOND + microseconds * 1000;
    if (*end != ':' || microseconds >= 1000000)
        return NULL;
    end += 1 + strspn(end + 1, SEPARATORS);
    return starts_with_key(end) ? end : NULL;
}

bool radeontop_dump_is(GBytes *bytes)
{
    g_auto(text_lines) lines;
    text_lines_open(&lines, bytes, SURVEYED_BYTES);
    for (uint64_t time_ns; text_lines_next(&lines);)
        if (take_time(lines.text, &time_ns) || take_timeless(lines.text))
            return true;
    return false;
}

static int compare_intervals(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* radeontop's -i is whole seconds. Each line stands for that long, so the mean is the plain mean of the lines. */
static uint64_t find_interval(GBytes *bytes)
{
    VEC(uint64_t) intervals = {0};
    g_auto(text_lines) lines;
    uint64_t last_ns = 0;
    text_lines_open(&lines, bytes, 16 * SURVEYED_BYTES);
    for (uint64_t time_ns; text_lines_next(&lines);) {
        if (!take_time(lines.text, &time_ns))
            continue;
        if (last_ns && time_ns > last_ns)
            vec_push(&intervals, time_ns - last_ns);
        last_ns = time_ns;
    }
    vec_sort(&intervals, compare_intervals);
    uint64_t seconds =
        intervals.count ? (intervals.items[(intervals.count - 1) / 2] + NS_PER_SECOND / 2) / NS_PER_SECOND : 1;
    vec_clear(&intervals);
    return CLAMP(seconds, 1, 3600) * NS_PER_SECOND;
}

/* A column of the dump. They come in the same order on each line, which saves looking them up. */
struct block {
    char key[LONGEST_KEY + 1];
    const struct unit *unit;
    uint32_t whole, part;
};

struct reader {
    struct gauges *gauges;
    const char *file;
    char *run_name;
    unsigned runs;
    uint64_t interval_ns, end_ns, last_ns;
    uint64_t readings, damaged_lines;
    VEC(struct block) blocks;
    size_t column;
};

static void add_reading(struct reader *reader, const char *key, const struct unit *unit, double value)
{
    vec_extend_to(&reader->blocks, reader->column + 1);
    struct block *block = &reader->blocks.items[reader->column++];
    if (block->unit != unit || strcmp(block->key, key) != 0) {
        g_autofree char *name = g_strconcat(key, unit->name_ending, NULL);
        *block = (struct block){.unit = unit,
                                .whole = gauges_id(reader->gauges, name, unit->shown, NULL),
                                .part = gauges_id(reader->gauges, name, unit->shown, reader->run_name)};
        g_strlcpy(block->key, key, sizeof block->key);
        reader->gauges->list.items[block->part].is_part = true;
    }
    struct gauge_reading reading = {reader->end_ns - reader->interval_ns, reader->end_ns, value};
    gauges_add(reader->gauges, block->whole, reading);
    gauges_add(reader->gauges, block->part, reading);
    reader->readings++;
}

/* A value always ends in its unit, so a comma before that is a decimal one. Plain digits need no strtod(), which would
 * take most of the time. */
static double take_number(char *text, char **end)
{
    uint64_t digits = 0;
    uint64_t scale = 1;
    for (*end = text; g_ascii_isdigit(**end); ++*end)
        digits = digits * 10 + (uint64_t)(**end - '0');
    if (*end > text && **end == ',' && g_ascii_isdigit((*end)[1]))
        **end = '.';
    if (*end > text && **end == '.')
        for (++*end; g_ascii_isdigit(**end); ++*end, scale *= 10)
            digits = digits * 10 + (uint64_t)(**end - '0');
    bool is_plain = *end > text ? *end - text <= DBL_DIG && (**end | ' ') != 'e'
                                : g_ascii_isalpha(*text) && (*text | ' ') != 'i' && (*text | ' ') != 'n';
    return is_plain ? (double)digits / (double)scale : g_ascii_strtod(text, end);
}

static bool is_separator(char character)
{
    bool is_found = false;
    for (size_t i = 0; i < strlen(SEPARATORS); i++)
        is_found |= character == SEPARATORS[i];
    return is_found;
}

static void add_fields(struct reader *reader, char *text)
{
    char key[LONGEST_KEY + 1] = "";
    for (char *end; *text; text = end) {
        end = text + 1;
        if (is_separator(*text))
            continue;
        double value = take_number(text, &end);
        bool is_number = end > text;
        char word[LONGEST_KEY + 1] = "";
        for (size_t length = 0; *end && !is_separator(*end); end++)
            if (length < LONGEST_KEY)
                word[length++] = (char)(g_ascii_isupper(*end) ? *end | ' ' : *end);
        if (!is_number)
            memcpy(key, word, sizeof key);
        for (const struct unit *unit = units; is_number && *key && unit < units + G_N_ELEMENTS(units); unit++)
            if (memcmp(word, unit->suffix, sizeof word) == 0)
                add_reading(reader, key, unit, value);
    }
}

/* radeontop appends, so a gap in time is the start of another run. */
static void begin_line(struct reader *reader, uint64_t time_ns)
{
    if (!reader->runs || time_ns < reader->last_ns || time_ns - reader->last_ns > 3 * reader->interval_ns) {
        g_free(reader->run_name);
        reader->run_name =
            reader->runs++ ? g_strdup_printf("%s, run %u", reader->file, reader->runs) : g_strdup(reader->file);
        reader->blocks.count = 0;
    }
    reader->last_ns = time_ns;
    reader->end_ns += reader->interval_ns;
    reader->column = 0;
}

bool radeontop_read(struct run *run, const struct input *input, const struct read_options *options, GError **error)
{
    struct zone_feed *feed = zones_open(run, &options->filter, NULL);
    struct reader reader = {&run->timeline.gauges, input->name, .interval_ns = find_interval(input->bytes)};
    g_auto(text_lines) lines;
    for (text_lines_open(&lines, input->bytes, SIZE_MAX); text_lines_next(&lines);) {
        uint64_t time_ns;
        char *fields = take_time(lines.text, &time_ns);
        char *timeless = fields ? NULL : take_timeless(lines.text);
        /* Version 1.1 puts gtt on a line of its own. */
        bool continues = timeless && reader.runs && g_ascii_strncasecmp(timeless, "gtt", 3) == 0 &&
                         strcmp(reader.blocks.count ? reader.blocks.items[0].key : "", "gtt") != 0;
        if (fields)
            begin_line(&reader, time_ns);
        else if (timeless && !continues)
            begin_line(&reader, reader.last_ns + reader.interval_ns);
        if (fields || timeless)
            add_fields(&reader, fields ? fields : timeless);
        else if (g_str_has_prefix(lines.text, "Unknown"))
            run_add_caveat(run, (struct caveat){"unknown_card", "radeontop did not know this card",
                                                "tc, smx and cr exist only on R600, and mean nothing here", NULL});
        else
            reader.damaged_lines += strchr(lines.text, '%') != NULL;
    }
    g_autofree char *message =
        g_strdup_printf("Lines of %s that cannot be read: %" G_GUINT64_FORMAT, input->name, reader.damaged_lines);
    if (reader.damaged_lines)
        run_add_caveat(run, (struct caveat){CAVEAT_DAMAGED_FILE, message, "they are left out",
                                            "give the dump as radeontop wrote it"});
    zones_close(feed, reader.end_ns);
    g_free(reader.run_name);
    vec_clear(&reader.blocks);
    if (!run->facts.file)
        run_set_facts(run, &(struct run_facts){.file = input->name, .recorder = "radeontop"});
    return reader.readings ||
           fail(error, "its values have lost their units (%%, mb, ghz); give the dump as radeontop wrote it");
}

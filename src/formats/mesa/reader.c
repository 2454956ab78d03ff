#include "formats/mesa/reader.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text_lines.h"
#include "formats/mesa/names.h"

enum {
    LAST_PLAIN_MARK = 1, /* CGO_START and CGO_END, which are no pair */
    SWAP_MARK = 30,
    BATCH_EVENTS = 1024,
    SURVEYED_BYTES = 1 << 14,
    HELD_BYTES = 4 << 20,
};

/* In 1973: a smaller number is no wall-clock time in nanoseconds. */
static const uint64_t LEAST_TIME_NS = UINT64_C(100000000) * NS_PER_SECOND;

enum row_form {
    FORM_BLANK,
    FORM_OTHER,
    FORM_ROUNDED, /* a spreadsheet has turned the time into 1.6E+18 */
    FORM_WIDE,    /* a time among over three numbers */
    FORM_EVENT,
    FORM_NAMED, /* as MESA_TRACE_CMD_ONLY prints it */
};

struct row {
    uint64_t id;
    uint64_t third;
    const char *name; /* if named; `id` is then only of the right kind */
    size_t name_length;
};

static inline bool is_separator(char c)
{
    return c == ' ' || c == ',' || c == '\t' || c == ';' || c == '"' || c == '\xc2' || c == '\xa0';
}

static inline const char *take_number(const char *next, const char *end, uint64_t *number)
{
    while (next < end && is_separator(*next))
        next++;
    bool is_negative = next < end && *next == '-';
    const char *first = next += is_negative;
    uint64_t value = 0;
    for (; next < end && (unsigned char)(*next - '0') < 10; next++)
        value = value * 10 + (uint64_t)(*next - '0');
    *number = is_negative ? -value : value;
    return next > first && next - first <= 19 ? next : NULL;
}

static bool name_ends_with(const struct row *row, const char *ending)
{
    size_t length = strlen(ending);
    return row->name_length >= length && memcmp(row->name + row->name_length - length, ending, length) == 0;
}

static const char *take_name(const char *next, const char *end, struct row *row)
{
    while (next < end && is_separator(*next))
        next++;
    for (row->name = next; next < end && (g_ascii_isalnum(*next) || *next == '_');)
        next++;
    row->name_length = (size_t)(next - row->name);
    if (name_ends_with(row, "CGO_START") || name_ends_with(row, "CGO_END")) {
        row->id = LAST_PLAIN_MARK;
    } else if (name_ends_with(row, "_BEGIN")) {
        row->name_length -= strlen("_BEGIN");
        row->id = name_ends_with(row, "GLX_SWAP_BUFFERS") ? SWAP_MARK : LAST_PLAIN_MARK + 1;
    } else if (name_ends_with(row, "_END")) {
        row->name_length -= strlen("_END");
        row->id = LAST_PLAIN_MARK + 2;
    } else {
        row->id = FIRST_VALUE_MARK;
    }
    return row->name_length ? next : NULL;
}

/* Of a line with three numbers and then more. */
static enum row_form form_with_rest(const struct row *row, const char *rest, const char *end)
{
    uint64_t fourth;
    if (g_strstr_len(rest, end - rest, "+1"))
        return FORM_ROUNDED;
    if (!take_number(rest, end, &fourth))
        fourth = 0;
    return MAX(row->third, fourth) >= LEAST_TIME_NS && row->id <= INT32_MAX ? FORM_WIDE : FORM_OTHER;
}

/* Parses the line that starts at `*next`, and moves on to the following one. */
static inline enum row_form take_row(const char **next, const char *end, struct row *row)
{
    uint64_t sequence;
    const char *second = take_number(*next, end, &sequence);
    const char *at = second ? take_number(second, end, &row->id) : NULL;
    bool is_named = second && !at;
    if (G_UNLIKELY(is_named))
        at = take_name(second, end, row);
    at = at ? take_number(at, end, &row->third) : NULL;
    bool has_numbers = at;
    for (at = at ? at : *next; at < end && is_separator(*at);)
        at++;
    const char *rest = at;
    while (at < end && *at != '\n' && *at != '\r')
        at++;
    *next = at + (at < end);
    if (at > rest)
        return has_numbers && !is_named ? form_with_rest(row, rest, at) : FORM_OTHER;
    if (!has_numbers)
        return FORM_BLANK;
    if (row->id >= MARK_ID_COUNT || (row->id < FIRST_VALUE_MARK && row->third < LEAST_TIME_NS))
        return FORM_OTHER;
    return is_named ? FORM_NAMED : FORM_EVENT;
}

bool mesa_trace_is(GBytes *bytes)
{
    g_auto(text_lines) lines;
    text_lines_open(&lines, bytes, SURVEYED_BYTES);
    size_t timed = 0;
    size_t others = 0;
    for (struct row row = {0}; lines.next < lines.end;) {
        enum row_form form = take_row(&lines.next, lines.end, &row);
        timed += form == FORM_ROUNDED || form == FORM_WIDE || (form >= FORM_EVENT && row.id < FIRST_VALUE_MARK);
        others += form == FORM_OTHER;
    }
    return timed && timed + 2 >= others;
}

struct reader {
    struct zone_feed *feed;
    uint32_t lane;
    uint32_t names[MARK_ID_COUNT];
    uint64_t start_ns, now_ns;
    uint64_t steps_back;
    size_t count;
    uint64_t times_ns[BATCH_EVENTS];
    uint32_t codes[BATCH_EVENTS];
};

static void add_event(struct reader *reader, enum zone_event_kind kind, uint32_t name)
{
    if (reader->count == BATCH_EVENTS) {
        zones_add_events(reader->feed, reader->lane, reader->times_ns, reader->codes, reader->count);
        reader->count = 0;
    }
    reader->times_ns[reader->count] = reader->now_ns;
    reader->codes[reader->count++] = zone_code(kind, name);
}

static void add_row(struct reader *reader, struct row row, uint32_t name)
{
    if (row.id >= FIRST_VALUE_MARK) {
        zones_add_value(reader->feed, reader->lane, name, reader->now_ns, (double)(int64_t)row.third);
        return;
    }
    reader->start_ns = reader->start_ns ? reader->start_ns : row.third;
    uint64_t latest_ns = reader->start_ns + reader->now_ns;
    /* Threads race by a little. More than that is the wall clock being set back, and time goes on from there. */
    if (row.third + NS_PER_SECOND / 10 < latest_ns) {
        reader->start_ns -= latest_ns - row.third;
        reader->steps_back++;
    } else if (row.third > latest_ns) {
        reader->now_ns = row.third - reader->start_ns;
    }
    if (row.id == SWAP_MARK)
        add_event(reader, ZONE_FRAME, 0);
    if (row.id > LAST_PLAIN_MARK)
        add_event(reader, row.id % 2 ? ZONE_END : ZONE_BEGIN, name);
}

/* MesaTracer keeps its names in flagList.csv, in the folder where it runs. */
static GHashTable *choose_names(const struct input *input, const struct read_options *options, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(input->name);
    g_autofree char *beside = g_build_filename(folder, "flagList.csv", NULL);
    if (options->mark_names)
        return mark_names_read(options->mark_names, error);
    return g_file_test(beside, G_FILE_TEST_IS_REGULAR) ? mark_names_read(beside, error) : mark_names_of_mesa_tracer();
}

static void add_caveats(struct run *run, const struct input *input, const struct reader *reader, uint64_t strays)
{
    g_autofree char *message =
        g_strdup_printf("Lines of %s that are not events: %" G_GUINT64_FORMAT, input->name, strays);
    if (strays)
        run_add_caveat(run, (struct caveat){CAVEAT_DAMAGED_FILE, message, "they are left out",
                                            "have the program call cgoStopAndWait() before it exits"});
    if (reader->steps_back)
        run_add_caveat(run, (struct caveat){"clock_stepped", "The wall clock was set back during the trace",
                                            "the zones that were open then are too short", NULL});
    run_add_caveat(run, (struct caveat){"no_thread_ids", "MesaTracer does not record threads",
                                        "zones of different threads can be nested or paired wrongly",
                                        "hl_mark() of <hotlens.h> takes the same ids, and keeps threads apart"});
}

bool mesa_trace_read(struct run *run, const struct input *input, const struct read_options *options, GError **error)
{
    g_autoptr(GHashTable) names = choose_names(input, options, error);
    if (!names)
        return false;
    g_autofree struct reader *reader = g_new0(struct reader, 1);
    reader->feed = zones_open(run, &options->filter, NULL);
    reader->lane = zones_thread(reader->feed, -1, -1);
    zones_name_thread(reader->feed, reader->lane, "all threads");
    for (unsigned id = 0; id < MARK_ID_COUNT; id++) {
        g_autofree char *number = g_strdup_printf("mark %u", id);
        const char *name = g_hash_table_lookup(names, GUINT_TO_POINTER(id));
        reader->names[id] = zones_name(reader->feed, name ? name : number, strlen(name ? name : number));
    }

    g_auto(text_lines) lines;
    text_lines_open(&lines, input->bytes, SIZE_MAX);
    uint64_t strays = 0;
    enum row_form form = FORM_BLANK;
    const char *held = lines.next;
    for (struct row row = {0}; lines.next < lines.end && form != FORM_ROUNDED;) {
        form = take_row(&lines.next, lines.end, &row);
        if (form == FORM_EVENT)
            add_row(reader, row, reader->names[row.id < FIRST_VALUE_MARK ? row.id & ~UINT64_C(1) : row.id]);
        else if (form == FORM_NAMED)
            add_row(reader, row, zones_name(reader->feed, row.name, row.name_length));
        strays += (form == FORM_OTHER || form == FORM_WIDE) && reader->start_ns;
        if (lines.next - held > HELD_BYTES && input->is_mapped && !lines.converted) {
            file_give_back_pages(held, lines.next);
            held = lines.next;
        }
    }
    zones_add_events(reader->feed, reader->lane, reader->times_ns, reader->codes, reader->count);
    zones_close(reader->feed, reader->now_ns);
    if (form == FORM_ROUNDED)
        return fail(error,
                    "a spreadsheet has rounded its times to a form like 1.6E+18; give the file as MesaTracer wrote it");
    if (!reader->start_ns)
        return fail(error, "it looks like MesaTracer's, but has an extra column; keep only the sequence, id and time");
    add_caveats(run, input, reader, strays);
    if (!run->facts.file)
        run_set_facts(run, &(struct run_facts){.file = input->name, .recorder = "MesaTracer"});
    return true;
}

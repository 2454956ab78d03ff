#include "formats/stat/reader.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text_lines.h"
#include "formats/stat/form.h"
#include "formats/stat/given.h"
#include "formats/stat/metric_table.h"
#include "formats/stat/writer.h"
#include "pmu/catalog.h"
#include "pmu/event.h"

#include <math.h>

#define HEADING "Performance counter stats for "

enum {
    SNIFFED_BYTES = 64 << 10,
    HEADING_WITHIN_BYTES = 1 << 20, /* a program's own output may come first */
    PROGRESS_LINES = 1 << 16,
};

struct reader {
    struct run *run;
    struct counters *counters;
    const struct sample_filter *filter;
    struct run_facts facts;
    struct given given;
    int form;
    bool is_mapped;
    bool has_headings, is_under_heading;
    bool is_unfinished;                /* it is ours, and its last note has not come */
    bool has_intervals, has_wall_time; /* in this pass */
    uint64_t time_ns;                  /* at which the latest interval ended */
    uint64_t kept_ns;                  /* the length of this pass's intervals that passed the filter */
    bool is_interval_kept;
    size_t seen_count, time_count, kept_count;
    size_t damaged_line;
    char margin[64]; /* what stood before the heading: a mail's "> ", or a log's time */
};

static bool has_heading(const struct text_lines *lines)
{
    return memmem(lines->next, MIN((size_t)(lines->end - lines->next), HEADING_WITHIN_BYTES), HEADING, strlen(HEADING));
}

bool stat_file_is(GBytes *bytes)
{
    g_auto(text_lines) lines;
    text_lines_open(&lines, bytes, HEADING_WITHIN_BYTES);
    const char *start = lines.next;
    if (memchr(start, '\0', MIN((size_t)(lines.end - start), SNIFFED_BYTES)))
        return false;
    if (has_heading(&lines))
        return true;
    while (lines.next - start < SNIFFED_BYTES && text_lines_next(&lines))
        if (g_str_has_prefix(lines.text, STAT_NOTE) || (*lines.text != '#' && stat_form_of(&lines, false)))
            return true;
    return false;
}

bool stat_file_has_only_notes(GBytes *bytes)
{
    size_t size;
    const char *text = g_bytes_get_data(bytes, &size);
    if (size < strlen(STAT_NOTE) || memcmp(text, STAT_NOTE, strlen(STAT_NOTE)) != 0)
        return false;
    g_auto(text_lines) lines;
    text_lines_open(&lines, bytes, SIZE_MAX);
    while (text_lines_next(&lines))
        if (*lines.text && *lines.text != '#')
            return false;
    return true;
}

static const char *keep(struct reader *reader, const char *text)
{
    return string_pool_intern(&reader->counters->strings, text);
}

static void end_pass(struct reader *reader)
{
    counters_start_round(reader->counters);
    if (reader->kept_ns && !reader->has_wall_time)
        counters_add(reader->counters, SCOPE_COMMAND, COUNTER_WALL_TIME, (double)reader->kept_ns);
    reader->has_intervals = reader->has_wall_time = false;
    reader->time_ns = reader->kept_ns = 0;
}

static void start_pass(struct reader *reader)
{
    end_pass(reader);
    counters_start_pass(reader->counters);
}

/* False if the line is left out. */
static bool enter_interval(struct reader *reader, const struct stat_line *line)
{
    if (!line->has_time) /* beside intervals, it is a summary of them */
        return !reader->has_intervals && !reader->filter->from_ns && !reader->filter->until_ns;
    if (reader->has_intervals && line->time_ns == reader->time_ns)
        return reader->is_interval_kept;
    if (line->time_ns < reader->time_ns)
        start_pass(reader);
    uint64_t middle_ns = reader->time_ns / 2 + line->time_ns / 2;
    const struct sample_filter *filter = reader->filter;
    reader->is_interval_kept = middle_ns >= filter->from_ns && (!filter->until_ns || middle_ns < filter->until_ns);
    if (reader->is_interval_kept) {
        counters_start_interval(reader->counters, reader->time_ns, line->time_ns);
        reader->kept_ns += line->time_ns - reader->time_ns;
    }
    reader->has_intervals = true;
    reader->time_ns = line->time_ns;
    return reader->is_interval_kept;
}

static bool filter_takes_count(const struct sample_filter *filter, const struct count *count)
{
    const char *scope = count->scope;
    if (filter->cpus.count && !(g_str_has_prefix(scope, "CPU") &&
                                number_list_has(&filter->cpus, (uint32_t)g_ascii_strtoull(scope + 3, NULL, 10))))
        return false;
    if (filter->threads || filter->processes) {
        const char *dash = strrchr(scope, '-');
        g_autofree char *name = dash ? g_strndup(scope, (size_t)(dash - scope)) : NULL;
        pid_t tid = dash ? (pid_t)g_ascii_strtoull(dash + 1, NULL, 10) : 0;
        if (!name || !filter_takes_thread(filter, tid, name, tid, name))
            return false;
    }
    return !filter->events || filter_takes_event(filter, count->event);
}

/* Before Linux 5.0 the clocks' milliseconds may have no unit, and of late their nanoseconds have none. */
static void settle_clock(struct count *count)
{
    if (g_str_has_suffix(count->event, " (msec)")) {
        ((char *)count->event)[strlen(count->event) - strlen(" (msec)")] = '\0';
        count->unit = "msec";
    }
    if (count->unit && *count->unit)
        return;
    bool is_in_ms = count->running_ns ? count->value * 1000 < count->running_ns : count->value != floor(count->value);
    count->unit = is_in_ms ? "msec" : "ns";
}

/* perf prints 0 for what happens only in the kernel, if the user may not count there. */
static bool is_blind(const struct count *count)
{
    return count->value == 0 && g_str_has_suffix(count->event, ":u") &&
           words_have("context-switches:u cs:u cpu-migrations:u migrations:u", count->event);
}

static void take_count(struct reader *reader, struct stat_line *line)
{
    struct count *count = &line->count;
    bool is_wall_time = *count->event == 'd' && g_str_has_prefix(count->event, COUNTER_WALL_TIME);
    bool is_time = is_wall_time || g_str_has_prefix(count->event, COUNTER_USER_TIME) ||
                   g_str_has_prefix(count->event, COUNTER_SYSTEM_TIME);
    reader->seen_count++;
    reader->time_count += is_time;
    if (!enter_interval(reader, line))
        return;
    /* perf repeats the wall time for each socket, cgroup or thread. */
    if (is_wall_time && (count->state != COUNT_MEASURED || line->has_time || reader->has_wall_time))
        return;
    reader->has_wall_time |= is_wall_time;

    bool has_cgroup = line->cgroup && *line->cgroup;
    reader->counters->takes_whole_cpus |= line->is_of_cpus;
    g_autofree char *in_cgroup =
        has_cgroup ? g_strconcat(CGROUP_SCOPE_PREFIX, line->cgroup, count->scope ? " " : "", count->scope, NULL) : NULL;
    count->scope = is_wall_time || !(has_cgroup || count->scope) ? SCOPE_COMMAND
                   : has_cgroup                                  ? in_cgroup
                                                                 : count->scope;
    g_autofree char *bare = is_time ? g_strndup(count->event, strcspn(count->event, ":")) : NULL;
    count->event = is_time ? bare : count->event;
    if (g_str_has_prefix(count->event, "task-clock") || g_str_has_prefix(count->event, "cpu-clock"))
        settle_clock(count);
    if (is_blind(count))
        count->state = COUNT_NOT_SUPPORTED;
    if (count->unit && g_ascii_strcasecmp(count->unit, "msec") == 0) {
        count->value *= (double)NS_PER_MS;
        count->unit = "ns";
    }
    count->unit = count->unit && *count->unit ? count->unit : NULL;
    if (is_wall_time || filter_takes_count(reader->filter, count)) {
        counters_record(reader->counters, count);
        reader->kept_count += !is_wall_time;
    }
}

static void take_heading(struct reader *reader, char *title)
{
    reader->is_under_heading = true;
    reader->form = FORM_HUMAN;
    if (reader->has_intervals) /* --summary */
        return;
    start_pass(reader);
    title[strlen(title) - g_str_has_suffix(g_strchomp(title), ":")] = '\0';
    char *runs = g_str_has_suffix(title, " runs)") ? strrchr(title, '(') : NULL;
    reader->counters->repeats = runs ? (unsigned)g_ascii_strtoull(runs + 1, NULL, 10) : reader->counters->repeats;
    char *close = runs ? runs - 2 : title + strlen(title) - 1;
    if (*title == '\'' && close > title && *close == '\'') {
        memmove(close, close + 1, strlen(close));
        title++;
    }
    reader->counters->takes_whole_cpus |= g_str_has_prefix(title, "system wide") || g_str_has_prefix(title, "CPU(s) ");
    reader->counters->pass_titles.items[reader->counters->pass] = keep(reader, title);
    if (!reader->facts.command)
        reader->facts.command = keep(reader, title);
}

/* "1.5 seconds time elapsed", with "+- 0.1" after the number if the run was repeated. */
static bool take_footer(struct reader *reader, char *text)
{
    char *words = strstr(text, " seconds ");
    const char *event = !words                           ? NULL
                        : strstr(words, " time elapsed") ? COUNTER_WALL_TIME
                        : strstr(words, " user")         ? COUNTER_USER_TIME
                        : strstr(words, " sys")          ? COUNTER_SYSTEM_TIME
                                                         : NULL;
    if (!event)
        return false;
    *words = '\0';
    char *deviation = strstr(text, "+-");
    struct stat_line line = {.count = {.event = event, .unit = "ns", .state = COUNT_MEASURED}};
    struct count *count = &line.count;
    if (deviation && parse_local_number(g_strstrip(deviation + 2), true, &count->spread))
        *deviation = '\0';
    if (parse_local_number(g_strstrip(text), true, &count->value)) {
        count->spread = count->value > 0 ? count->spread / count->value : 0;
        count->value *= (double)NS_PER_SECOND;
        take_count(reader, &line);
    }
    reader->is_under_heading = false;
    return true;
}

static void take_machine_fact(struct counters *counters, const char *key, const char *kept, uint64_t number)
{
    if (strcmp(key, "cpu_id") == 0) {
        counters->cpu_id = kept;
    } else if (strcmp(key, "slots") == 0) {
        counters->slots = (unsigned)number;
    } else if (strcmp(key, "smt") == 0) {
        counters->knows_smt = true;
        counters->has_smt = number;
    } else if (strcmp(key, "whole_cpus") == 0) {
        counters->takes_whole_cpus = number;
    } else if (strcmp(key, "installed_memory") == 0) {
        counters->installed_memory = (double)number;
    } else if (strcmp(key, "runs") == 0) {
        counters->repeats = (unsigned)number;
    } else if (strcmp(key, "pmu") == 0) {
        counters->has_no_pmu = !number;
    }
}

static bool take_note(struct reader *reader, char *text, GError **error)
{
    struct run_facts *facts = &reader->facts;
    struct caveat caveat = {0};
    const struct {
        const char *key;
        const char **text;
    } texts[] = {{"command", &facts->command},
                 {"host", &facts->host},
                 {"kernel", &facts->kernel_release},
                 {"architecture", &facts->architecture},
                 {"cpu_model", &facts->cpu_model},
                 {"recorder", &facts->recorder},
                 {"caveat", &caveat.id},
                 {"message", &caveat.message},
                 {"cause", &caveat.cause},
                 {"cure", &caveat.cure}};
    for (char *key, *value; json_next_pair(&text, &key, &value);) {
        uint64_t number = g_ascii_strtoull(value, NULL, 10);
        if (strcmp(key, "format") == 0 && number > STAT_FORMAT)
            return fail(error, "format version %s is from a newer hotlens; this one reads up to %d", value,
                        STAT_FORMAT);
        reader->is_unfinished = (reader->is_unfinished || strcmp(key, "format") == 0) && strcmp(key, "runs") != 0;
        if (strcmp(key, "exit_status") == 0) {
            facts->has_exit_status = true;
            facts->exit_status = (uint8_t)number;
        }
        for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
            if (strcmp(key, texts[i].key) == 0)
                *texts[i].text = keep(reader, value);
        take_machine_fact(reader->counters, key, keep(reader, value), number);
    }
    if (caveat.id && caveat.message)
        run_add_caveat(reader->run, caveat);
    return true;
}

/* Outside a heading, what looks like a count may be the program's own output. */
static bool is_trusted(const struct reader *reader, const struct stat_line *line)
{
    if (reader->form == FORM_JSON || reader->is_under_heading || line->has_time || line->count.running_ns)
        return true;
    return !reader->has_headings && !line->cgroup &&
           (reader->form != FORM_HUMAN || strpbrk(line->count.event, "_.:/-") || stat_is_surely_count(line));
}

static void take_other_line(struct reader *reader, struct text_lines *lines)
{
    struct stat_line line;
    char *heading = reader->has_headings ? strstr(lines->text, HEADING) : NULL;
    if (heading) {
        g_strlcpy(reader->margin, lines->text, MIN((size_t)(heading - lines->text) + 1, sizeof reader->margin));
        g_strchomp(reader->margin);
        take_heading(reader, heading + strlen(HEADING));
        return;
    }
    if (reader->form <= FORM_HUMAN && take_footer(reader, lines->text))
        return;
    bool is_parsed = reader->form && stat_parse_as(reader->form, lines->text, &line);
    bool is_form_settled = is_parsed || reader->has_intervals || (reader->form && reader->is_under_heading);
    int form = is_form_settled ? FORM_UNKNOWN : stat_form_of(lines, reader->is_under_heading);
    if (form) {
        reader->form = form;
        is_parsed = stat_parse_as(form, text_lines_again(lines), &line);
    }
    if (is_parsed && line.is_damaged)
        reader->damaged_line = reader->damaged_line ? reader->damaged_line : lines->number;
    else if (is_parsed && is_trusted(reader, &line))
        take_count(reader, &line);
}

static void cut_margin(const char *margin, struct text_lines *lines)
{
    size_t length = 0;
    for (; margin[length]; length++) {
        bool is_there = length < lines->length;
        if (!is_there || (margin[length] != lines->start[length] &&
                          !(g_ascii_isdigit(margin[length]) && g_ascii_isdigit(lines->start[length]))))
            return;
    }
    if (!length || strstr(lines->text, HEADING))
        return;
    lines->start += length;
    lines->length -= length;
    text_lines_again(lines);
}

static bool read_lines(struct reader *reader, struct text_lines *lines, const struct read_options *options,
                       GError **error)
{
    const char *start = lines->next;
    const char *unreleased = start;
    reader->has_headings = has_heading(lines);
    while (text_lines_next(lines)) {
        cut_margin(reader->margin, lines);
        const char *text = lines->text + strspn(lines->text, " \t");
        if (reader->given.counters)
            given_take_remark(&reader->given, text);
        if (g_str_has_prefix(text, "# started on"))
            start_pass(reader);
        else if (g_str_has_prefix(text, STAT_NOTE)) {
            /* A command line can be of any length. */
            g_autofree char *note = g_strndup(lines->start, lines->length);
            if (!take_note(reader, note, error))
                return false;
        } else if (*text && *text != '#')
            take_other_line(reader, lines);
        if (lines->number % PROGRESS_LINES)
            continue;
        if (reader->is_mapped && !lines->converted)
            file_give_back_pages(unreleased, lines->next);
        unreleased = lines->next;
        if (options->progress)
            options->progress((double)(lines->next - start) / (double)(lines->end - start), options->context);
    }
    end_pass(reader);
    return true;
}

static void add_caveats(struct reader *reader, const char *name)
{
    g_autofree char *damage = g_strdup_printf("%s: line %zu: a count cannot be read", name, reader->damaged_line);
    g_autofree char *cut = g_strdup_printf("%s: the counting was not finished", name);
    if (reader->damaged_line)
        run_add_caveat(reader->run, (struct caveat){CAVEAT_DAMAGED_FILE, damage, "the line is cut short or damaged",
                                                    "the other counts are reported"});
    if (reader->is_unfinished)
        run_add_caveat(reader->run, (struct caveat){CAVEAT_UNFINISHED_FILE, cut,
                                                    "hotlens was killed, ran out of disk space or is still counting",
                                                    "all that was written is reported"});
}

/* Where the events themselves are there, they are weighed by run, CPU and interval, which perf's percentages are not.
 */
static bool has_topdown_events(const struct counters *counters)
{
    VEC_EACH(series, &counters->series) {
        g_autofree char *name = name_folded(series->event);
        bool is_only_the_total =
            g_regex_match_simple("(^|/)(topdown.)?slots(.p)?($|[/:])", series->event, G_REGEX_CASELESS, 0);
        if (!is_only_the_total && words_glob("*topdown* *slot* *uops_not_delivered*", name))
            return true;
    }
    return false;
}

bool stat_read(struct run *run, const struct input *input, const struct read_options *options, GError **error)
{
    struct reader reader = {run, &run->counters, &options->filter, .facts = {.file = input->name},
                            .is_mapped = input->is_mapped};
    g_auto(text_lines) lines;
    text_lines_open(&lines, input->bytes, SIZE_MAX);
    start_pass(&reader);
    bool has_tree = run->counters.shares.count;
    reader.given.counters = filter_narrows_run(&options->filter) ? NULL : &run->counters;
    bool is_read = read_lines(&reader, &lines, options, error);
    given_clear(&reader.given);
    if (!is_read)
        return false;
    if (!run->facts.file)
        run_set_facts(run, &reader.facts);
    if (!has_tree && has_topdown_events(&run->counters))
        vec_clear(&run->counters.shares);
    bool has_only_times = reader.seen_count == reader.time_count && !run->counters.shares.count;
    if (has_only_times && metric_table_is(input->bytes)) {
        if (!metric_table_read(run, input, options, error))
            return false;
    } else if (!reader.seen_count && reader.facts.recorder) {
        return fail(error, "hotlens stat was stopped before it wrote its counts; with -I it writes them as it goes");
    } else if (!reader.seen_count) {
        return fail(error, "it holds no counts; run perf stat without --metric-only, and keep its lines as they are");
    }
    if (!reader.kept_count && (filter_narrows_run(&options->filter) || options->filter.events))
        return fail(error, "no count passes the filters; those by time, CPU and thread need -I, -A and --per-thread");
    add_caveats(&reader, input->name);
    return true;
}

void stat_read_carried(struct run *run, const char *text)
{
    static const struct read_options everything;
    struct reader reader = {run, &run->counters, &everything.filter, .form = FORM_JSON};
    g_autoptr(GBytes) bytes = g_bytes_new_static(text, strlen(text));
    g_auto(text_lines) lines;
    text_lines_open(&lines, bytes, SIZE_MAX);
    counters_start_round(reader.counters);
    read_lines(&reader, &lines, &everything, NULL);
}

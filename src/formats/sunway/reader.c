#include "formats/sunway/reader.h"

#include "base/error.h"
#include "base/text_lines.h"
#include "formats/sunway/header_report.h"
#include "formats/sunway/lwpf.h"

enum {
    SNIFFED_BYTES = 1 << 20,
    MARK_WITHIN_BYTES = 64,
};

static bool has_mark(const char *text, const char *end)
{
    static const char *const marks[] = {LWPF2_MARK, LWPF_MARK, HEADER_REPORT_MARK "1 "};
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        size_t word = strcspn(marks[i], " ");
        for (const char *at = text; (at = memmem(at, (size_t)(end - at), marks[i], word)); at += word) {
            g_autofree char *found = g_strndup(at, MIN((size_t)(end - at), MARK_WITHIN_BYTES));
            if (g_str_has_prefix(text_with_plain_spaces(found), marks[i]))
                return true;
        }
    }
    return false;
}

static bool starts_with_log(GBytes *bytes, size_t limit)
{
    g_auto(text_lines) lines;
    text_lines_open(&lines, bytes, limit);
    return lines.next != lines.end && has_mark(lines.next, lines.end);
}

bool sunway_log_is(GBytes *bytes)
{
    size_t size;
    const char *text = g_bytes_get_data(bytes, &size);
    return starts_with_log(bytes, SNIFFED_BYTES) ||
           (size > SNIFFED_BYTES && has_mark(text + size - SNIFFED_BYTES, text + size));
}

bool sunway_log_is_buried(GBytes *bytes)
{
    return g_bytes_get_size(bytes) > SNIFFED_BYTES && starts_with_log(bytes, SIZE_MAX);
}

/* The line at hand has lost its colours, but that of a G is part of the number. */
static void read_colours(struct text_lines *lines)
{
    const char *end = lines->start + lines->length;
    const char *coloured = lines->start;
    const size_t code_length = strlen("\033[33m");
    for (char *plain = lines->text; (plain = strchr(plain, 'G')); plain++, coloured++) {
        coloured = memchr(coloured, 'G', (size_t)(end - coloured));
        if ((size_t)(coloured - lines->start) >= code_length && *(coloured - code_length) == '\033')
            *plain = lwpf_suffix_of_colour((unsigned)g_ascii_strtoull(coloured - code_length + 2, NULL, 10));
    }
}

static void read_lines(struct sunway_log *log)
{
    struct header_parser header = {0};
    struct lwpf_parser lwpf = {0};
    g_auto(text_lines) lines;
    text_lines_open(&lines, log->input->bytes, SIZE_MAX);
    while (text_lines_next(&lines)) {
        /* A report may start where the job left a long line unfinished. */
        if (lines.length >= LONGEST_LINE) {
            lines.start += lines.length - LONGEST_LINE / 2;
            lines.length = LONGEST_LINE / 2;
            text_lines_again(&lines);
        }
        log->line = lines.number;
        read_colours(&lines);
        if (!header_parser_take(&header, log, lines.text))
            lwpf_parser_take(&lwpf, log, lines.text);
    }
    header_parser_finish(&header, log);
    lwpf_parser_finish(&lwpf, log);
}

static void warn_of_line(struct sunway_log *log, size_t line, const char *problem, const char *cause, const char *cure)
{
    if (line)
        run_add_caveat(log->run, (struct caveat){CAVEAT_DAMAGED_FILE,
                                                 log_text(log, "%s: line %zu: %s", log->input->name, line, problem),
                                                 cause, cure});
}

bool sunway_read(struct run *run, const struct input *input, const struct read_options *options, GError **error)
{
    if (options->take_samples || filter_narrows_run(&options->filter))
        return fail(error, "a Sunway log has only totals by region and core, and no samples to print or filter");
    struct sunway_log log = {run, input, .options = options};
    read_lines(&log);
    warn_of_line(&log, log.first_damaged_line, "a report is cut short or broken, and such regions are left out",
                 "the job stopped, or other output came between", "have one rank print, or each to a file of its own");
    warn_of_line(&log, log.first_impossible_line, "counts are negative or absurd, and such regions are left out",
                 "a start had no stop, or lwpf2's details passed 2^31",
                 "pair each start with a stop, and print the summary of a long run");
    string_pool_clear(&log.strings);
    if (!log.readings)
        return fail(error, "line %zu: a Sunway report is cut short or broken, and no region is whole",
                    log.first_damaged_line ? log.first_damaged_line : log.line);
    if (!run->facts.file)
        run_set_facts(run, &(struct run_facts){input->name, .architecture = "sw_64"});
    return true;
}

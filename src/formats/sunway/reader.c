#include "formats/sunway/reader.h"

#include "base/error.h"
#include "base/file.h"
#include "formats/sunway/header_report.h"
#include "formats/sunway/lwpf.h"

enum {
    BLOCK_BYTES = 4 << 20,
    LONGEST_LINE = 4096, /* of a report; the job's own lines may be longer, and only their ends matter */
    ESCAPE = 0x1b,
};

bool sunway_log_is(GBytes *bytes)
{
    static const char *const marks[] = {LWPF2_MARK, LWPF_MARK, HEADER_REPORT_MARK "1 "};
    size_t size;
    const char *text = g_bytes_get_data(bytes, &size);
    for (size_t start = 0; start < size; start += BLOCK_BYTES) {
        size_t length = MIN(size - start, BLOCK_BYTES + LONGEST_LINE);
        for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
            if (memmem(text + start, length, marks[i], strlen(marks[i])))
                return true;
    }
    return false;
}

/* lwpf2 and lwpf3 colour their suffixes, even in a file. */
static void remove_colours(char *line)
{
    char *out = strchr(line, ESCAPE);
    if (!out)
        return;
    for (char *next = out; *next;) {
        size_t length = next[0] == ESCAPE && next[1] == '[' ? 2 + strspn(next + 2, "0123456789;") : 0;
        if (!length || next[length] != 'm') {
            *out++ = *next++;
            continue;
        }
        if (next[length + 1] == 'G')
            next[length + 1] = lwpf_suffix_of_colour((unsigned)g_ascii_strtoull(next + 2, NULL, 10));
        next += length + 1;
    }
    *out = '\0';
}

static void read_lines(struct sunway_log *log)
{
    struct header_parser header = {0};
    struct lwpf_parser lwpf = {0};
    size_t size;
    const char *text = g_bytes_get_data(log->input->bytes, &size);
    for (const char *next = text; next < text + size;) {
        const char *end = memchr(next, '\n', text + size - next) ?: text + size;
        char line[LONGEST_LINE + 1];
        size_t length = MIN(end - next, LONGEST_LINE);
        *(char *)mempcpy(line, end - length, length) = '\0';
        next = end + 1;
        log->line++;
        remove_colours(g_strchomp(line));
        if (!header_parser_take(&header, log, line))
            lwpf_parser_take(&lwpf, log, line);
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

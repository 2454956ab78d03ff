/* The body of a Callgrind file: where the costs are, the costs themselves, and the calls. */
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/text_lines.h"
#include "formats/callgrind/reader_state.h"

#include <sys/stat.h>

enum {
    HEADER_LIMIT = 4 << 20, /* "events:" follows the command line, which can be long */
    STRETCH_BYTES = 4 << 20,
};

/* What the lines so far say of the next cost line. */
struct body {
    struct callgrind_reader *reader;
    uint32_t object, file, line_file;
    uint32_t function_name;
    uint32_t function;     /* NO_ID until it is needed */
    uint32_t frame, stack; /* of the last cost, like `address`; NO_ID before the first */
    uint64_t address;
    uint64_t positions[MAX_POSITIONS + 1];

    bool is_call, has_callee_object, has_callee_file;
    uint64_t calls;
    uint32_t callee_object, callee_file;
    struct name callee_name;

    uint64_t negative_counts;
};

bool callgrind_file_is(GBytes *bytes)
{
    g_auto(text_lines) lines;
    text_lines_open(&lines, bytes, HEADER_LIMIT);
    const char *text = lines.next;
    const char *end = text + strnlen(text, (size_t)(lines.end - text));
    return g_strstr_len(text, MIN(end - text, 18), "# callgrind format") ||
           g_strstr_len(text, MIN(end - text, 7), "events:") ||
           memmem(text, (size_t)(end - text), "\nevents:", strlen("\nevents:")) ||
           memmem(text, (size_t)(end - text), "\revents:", strlen("\revents:"));
}

bool callgrind_file_is_placeholder(const char *path)
{
    g_autofree char *first_thread = g_strconcat(path, "-01", NULL);
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && !status.st_size &&
           g_file_test(first_thread, G_FILE_TEST_EXISTS);
}

bool line_take_long_number(struct line *line, uint64_t *number)
{
    if (!g_ascii_isdigit(*line->next))
        return false;
    char *end;
    *number = g_ascii_strtoull(line->next, &end, line->next[1] == 'x' ? 16 : 10);
    line->next = end;
    return *number != UINT64_MAX;
}

bool reader_note_damage(struct callgrind_reader *reader, const char *format, ...)
{
    if (reader->damaged_lines++)
        return false;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    reader->first_damage = g_strdup_printf("line %zu: %s", reader->line_number, cause);
    return false;
}

static inline bool end_word(struct line *line)
{
    bool is_end = line_is_blank_at(line->next) || line->next == line->end;
    line_skip_blanks(line);
    return is_end;
}

static inline bool take_position(struct line *line, uint64_t *position)
{
    char sign = *line->next;
    bool is_relative = sign == '+' || sign == '-' || sign == '*';
    line->next += is_relative;
    uint64_t number = 0;
    if (sign != '*' && !line_take_number(line, &number))
        return false;
    *position = sign == '-' ? *position - number : is_relative ? *position + number : number;
    return end_word(line);
}

/* Cachegrind writes a dot for 0. cg_diff and old Xdebugs write negative counts, which no share can be made of. */
static bool take_odd_count(struct body *body, struct line *line, uint64_t *count, uint64_t *negative)
{
    char first = *line->next++;
    *count = 0;
    body->negative_counts += first == '-';
    return first == '.' || (first == '-' && line_take_number(line, negative));
}

static uint32_t current_stack(struct body *body)
{
    struct callgrind_reader *reader = body->reader;
    struct profile *profile = reader->profile;
    if (body->function == NO_ID) {
        /* Cachegrind names the file of each line and never that of the function. */
        uint32_t file = reader->producer == PRODUCER_CACHEGRIND ? NO_ID : body->file;
        body->object = body->object == NO_ID ? reader_unknown_name(reader, NAME_OBJECT).id : body->object;
        body->function = exact_function_id(profile, body->object, body->function_name, file);
    }
    uint64_t line = body->positions[reader->part.line_position];
    struct frame frame = {body->function, line <= INT32_MAX ? (uint32_t)line : 0, body->line_file};
    uint64_t address = reader->options->drops_addresses ? 0 : body->positions[reader->part.address_position];
    if (body->frame == NO_ID || memcmp(&profile->frames.items[body->frame], &frame, sizeof frame) != 0)
        body->frame = exact_frame_id(profile, frame);
    else if (address == body->address)
        return body->stack;
    body->address = address;
    return body->stack = exact_stack_id(profile, body->frame, address);
}

static void add_calls(struct body *body, const struct event_count *counts, size_t count)
{
    struct callgrind_reader *reader = body->reader;
    struct profile *profile = reader->profile;
    uint32_t stack = current_stack(body);
    uint32_t file = body->has_callee_file ? body->callee_file : body->line_file;
    uint32_t callee = exact_function_id(profile, body->has_callee_object ? body->callee_object : body->object,
                                        body->callee_name.id, reader->producer == PRODUCER_CACHEGRIND ? NO_ID : file);
    struct call_arc arc = {profile->stacks.nodes.items[stack].label, body->function, callee, reader->part.thread,
                           reader->has_uncounted_calls ? 0 : body->calls};
    reader->part.has_calls = true;
    exact_add_calls(profile, arc, counts, body->callee_name.is_nested ? 0 : count);
}

static bool is_filtered_out(const struct body *body)
{
    const struct callgrind_reader *reader = body->reader;
    const struct sample_filter *filter = &reader->options->filter;
    if (reader->part.thread == NO_ID || !filter->modules)
        return reader->part.thread == NO_ID;
    /* The file does not say how much of a call's cost is in those modules. */
    const struct module *module =
        body->object == NO_ID ? reader->modules->unknown : profile_module(reader->profile, body->object);
    return body->is_call || !filter_takes_module(filter, module->name, module->identity.path);
}

static void add_costs(struct body *body, const uint64_t *values, size_t value_count)
{
    const struct part *part = &body->reader->part;
    struct event_count counts[2 * MAX_EVENTS];
    size_t count = 0;
    for (size_t column = 0; column < value_count; column++) {
        counts[count] = (struct event_count){part->events[column], values[column]};
        count += values[column] && part->events[column] != NO_ID;
    }
    VEC_EACH(derived, &part->derived) {
        uint64_t sum = 0;
        for (size_t column = 0; column < value_count; column++)
            sum += derived->factors[column] * values[column];
        if (sum && derived->event != NO_ID)
            counts[count++] = (struct event_count){derived->event, sum};
    }
    if (body->is_call)
        add_calls(body, counts, count);
    else if (count)
        exact_add_self(body->reader->profile, part->thread, current_stack(body), counts, count);
}

static bool take_cost_line(struct body *body, struct line line)
{
    struct callgrind_reader *reader = body->reader;
    struct part *part = &reader->part;
    if (!part->is_open)
        reader_open_part(reader);
    for (size_t i = 0; i < part->position_count; i++)
        if (!take_position(&line, &body->positions[i]))
            return reader_note_damage(reader, "a position is not a number");

    uint64_t values[MAX_EVENTS];
    size_t count = 0;
    for (; line.next < line.end; count++) {
        uint64_t negative = 0;
        if (count == part->event_count)
            return reader_note_damage(reader, "there are more counts than events");
        if ((!line_take_number(&line, &values[count]) && !take_odd_count(body, &line, &values[count], &negative)) ||
            !end_word(&line))
            return reader_note_damage(reader, "a count is not a whole number below 2^64");
        part->sums[count] -= body->is_call ? 0 : negative;
    }
    for (size_t column = 0; column < count && !body->is_call; column++)
        part->sums[column] += values[column];
    if ((count || body->is_call) && !is_filtered_out(body))
        add_costs(body, values, count);
    return true;
}

#define KEY(a, b, c, d) ((uint32_t)(a) << 24 | (uint32_t)(b) << 16 | (uint32_t)(c) << 8 | (uint32_t)(d))

/* A line of the form "key=value", by the last four letters of its key. Others than these, such as jumps, say nothing
 * of costs; but the names in them may be defined there. */
static void take_specification(struct body *body, uint32_t key, struct line value)
{
    struct callgrind_reader *reader = body->reader;
    switch (key) {
    case KEY(0, 0, 'o', 'b'):
        body->object = reader_take_name(reader, NAME_OBJECT, value).id;
        body->function = NO_ID;
        break;
    case KEY(0, 0, 'f', 'l'):
    case KEY(0, 0, 'f', 'i'):
    case KEY(0, 0, 'f', 'e'):
        body->line_file = reader_take_name(reader, NAME_FILE, value).id;
        break;
    case KEY(0, 0, 'f', 'n'):
        body->function_name = reader_take_name(reader, NAME_FUNCTION, value).id;
        body->function = NO_ID;
        body->file = body->line_file;
        break;
    case KEY(0, 'c', 'o', 'b'):
        body->callee_object = reader_take_name(reader, NAME_OBJECT, value).id;
        body->has_callee_object = true;
        break;
    case KEY(0, 'c', 'f', 'i'):
    case KEY(0, 'c', 'f', 'l'):
        body->callee_file = reader_take_name(reader, NAME_FILE, value).id;
        body->has_callee_file = true;
        break;
    case KEY(0, 'c', 'f', 'n'):
        body->callee_name = reader_take_name(reader, NAME_FUNCTION, value);
        break;
    case KEY('a', 'l', 'l', 's'):
        line_skip_blanks(&value);
        body->is_call = true;
        body->calls = 0;
        if (!line_take_number(&value, &body->calls) || !end_word(&value))
            reader_note_damage(reader, "the number of calls is not a number");
        break;
    case KEY(0, 'j', 'f', 'i'):
        reader_take_name(reader, NAME_FILE, value);
        break;
    case KEY(0, 'j', 'f', 'n'):
    case KEY('f', 'r', 'f', 'n'):
        reader_take_name(reader, NAME_FUNCTION, value);
        break;
    default:
        break;
    }
}

static bool take_line(struct body *body, struct line line, GError **error)
{
    struct callgrind_reader *reader = body->reader;
    reader->line_number++;
    line_skip_blanks(&line);
    char first = *line.next;
    if (reader->has_events && (g_ascii_isdigit(first) || first == '+' || first == '-' || first == '*')) {
        take_cost_line(body, line);
        if (body->is_call)
            body->is_call = body->has_callee_object = body->has_callee_file = false;
        return true;
    }
    uint32_t key = 0;
    const char *end = line.next;
    for (; *end >= 'a' && *end <= 'z'; end++)
        key = key << 8 | (uint8_t)*end;
    /* Before "events:", anything else may be a further line of the command. Xdebug parts runs with a line of '='. */
    if (*end == '=' && reader->has_events)
        take_specification(body, key, (struct line){end + 1, line.end});
    else if (*end == ':' || first == '#')
        return reader_take_header(reader, line, error);
    else if (line.next < line.end && reader->has_events)
        reader_note_damage(reader, "it is not a line of the Callgrind format");
    return true;
}

static struct line line_between(const char *start, const char *end)
{
    return (struct line){start, end > start && end[-1] == '\r' ? end - 1 : end};
}

static bool take_lines(struct body *body, GError **error)
{
    struct callgrind_reader *reader = body->reader;
    g_auto(text_lines) lines;
    text_lines_open(&lines, reader->input->bytes, SIZE_MAX);
    reader->line_number = lines.number;
    const char *start = lines.next;
    const char *end = lines.end;
    const char *next = start;
    size_t size = (size_t)(end - start);
    char ending = memchr(start, '\n', MIN(size, HEADER_LIMIT)) ? '\n' : '\r';
    const char *stretch = start;
    for (const char *newline; (newline = memchr(next, ending, (size_t)(end - next))); next = newline + 1) {
        if (!take_line(body, line_between(next, newline), error))
            return false;
        if (next - stretch < STRETCH_BYTES)
            continue;
        if (reader->input->is_mapped && !lines.converted)
            file_give_back_pages(stretch, next);
        stretch = next;
        if (reader->options->progress)
            reader->options->progress((double)(next - start) / (double)size, reader->options->context);
    }
    /* Where totals are still to come, a last line without its end was cut, perhaps within a number. */
    g_autofree char *last = g_strndup(next, (size_t)(end - next));
    bool is_cut = reader->awaits_totals && !g_str_has_prefix(last, "totals:") && !g_str_has_prefix(last, "summary:");
    reader->line_number += *last && is_cut;
    return !*last || is_cut || take_line(body, line_between(last, last + strlen(last)), error);
}

static void add_caveats(const struct body *body)
{
    const struct callgrind_reader *reader = body->reader;
    if (reader->damaged_lines) {
        g_autofree char *message = g_strdup_printf("%s: %s", reader->input->name, reader->first_damage);
        g_autofree char *cause = reader->damaged_lines > 1
                                     ? g_strdup_printf("it has %s faults; the counts are those that could be read",
                                                       text_with_commas(reader->damaged_lines).text)
                                     : g_strdup("the counts are those that could be read");
        run_add_caveat(reader->run, (struct caveat){CAVEAT_DAMAGED_FILE, message, cause, "copy or count it again"});
    }
    if (body->negative_counts) {
        g_autofree char *message = g_strdup_printf("%s: negative counts were taken as 0", reader->input->name);
        g_autofree char *cause = g_strdup_printf("it has %s", text_with_commas(body->negative_counts).text);
        run_add_caveat(reader->run, (struct caveat){CAVEAT_DAMAGED_FILE, message, cause,
                                                    "if it is a difference, report the two files that it came from"});
    }
}

static bool read_file(struct callgrind_reader *reader, GError **error)
{
    struct name unknown = reader_unknown_name(reader, NAME_FUNCTION);
    struct body body = {.reader = reader,
                        .object = NO_ID,
                        .file = NO_ID,
                        .line_file = NO_ID,
                        .function_name = unknown.id,
                        .function = NO_ID,
                        .frame = NO_ID,
                        .callee_name = unknown};
    if (!take_lines(&body, error) || (!reader->has_events && !fail(error, "the file ends before its 'events:' line"))) {
        g_prefix_error(error, "line %zu: ", reader->line_number);
        return false;
    }
    reader_open_part(reader);
    reader_close_part(reader); /* first, since it can say how much is missing */
    if (body.is_call)
        reader_note_damage(reader, "it is cut short, within a call");
    add_caveats(&body);
    if (reader->profile->events.count)
        return true;
    g_autofree char *names = g_strjoinv(", ", reader->part.event_names);
    return fail(error, "it has no such event, only %s", names);
}

bool callgrind_read(struct run *run, const struct input *input, const struct read_options *options, GError **error)
{
    const struct sample_filter *filter = &options->filter;
    if (options->take_samples)
        return fail(error, "exact counts have no samples; try report or annotate");
    if (filter->from_ns || filter->until_ns || filter->cpus.count)
        return fail(error, "exact counts have no times or CPUs to filter by");

    struct symbol_search search = options->search;
    search.has_only_paths = true;
    search.recorded_real_ns = input->modified_real_ns;
    g_autoptr(GString) scratch = g_string_new(NULL);
    g_autoptr(GPtrArray) formulas = g_ptr_array_new_with_free_func(g_free);
    struct callgrind_reader reader = {
        .run = run,
        .profile = &run->profile,
        .input = input,
        .options = options,
        .modules = module_set_new(&search),
        .part = {.formulas = formulas, .position_count = 1, .address_position = ABSENT_POSITION},
        .dense_numbers = g_bytes_get_size(input->bytes) / 16,
        .scratch = scratch};
    g_ptr_array_add(run->module_sets, reader.modules);
    bool is_read = read_file(&reader, error);

    g_free(reader.creator);
    g_free(reader.first_damage);
    g_free(reader.part.command);
    g_strfreev(reader.part.event_names);
    vec_clear(&reader.part.derived);
    for (size_t kind = 0; kind < NAME_KIND_COUNT; kind++)
        vec_clear(&reader.names[kind]);
    vec_clear(&reader.sparse_names);
    id_map_clear(&reader.sparse_ids);
    return is_read;
}

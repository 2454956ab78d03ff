#include "formats/folded/reader.h"

#include "base/error.h"
#include "base/slice_map.h"
#include "formats/folded/marks.h"

#include <math.h>

enum {
    RECOGNISED_BYTES = 1 << 20,
    RECOGNISED_LINES = 32,
    MOST_TITLE_LINES = 8,
    MILLION = 1000000,
    UNIT_STEP = 1000, /* a factor that all weights share is a period only if it is more than that */
    MANY_LINES = 10,
    MOST_SAMPLES_IN_RAREST = 100, /* of many lines */
    MOST_SAMPLES_A_LINE = 10000,  /* on average; larger weights are times, cycles or bytes */
};

#define EVENT_NAME "weight"
#define FRACTIONAL_EVENT_NAME "weight_millionths" /* another name, so that the two units are never compared */

/* Where a frame of the previous line ended, and what the line came to by then. */
struct step {
    size_t length;
    uint32_t stack;
};

struct reader {
    struct given_stacks given;
    struct line_walk walk;
    bool starts_with_threads;
    struct slice_map frame_ids, task_ids;
    VEC(uint32_t) locations, threads; /* by those ids */
    struct scan previous;
    VEC(struct step) steps;
    struct id_map weight_ids;
    VEC(struct stack_cost) weights;
    uint64_t line_count, two_weight_lines, total, common_factor, lightest;
    bool has_fractions;
};

struct weight {
    uint64_t whole;
    uint32_t millionths;
};

/* "12.0", "0.25" or awk's "1.5e+06". */
static bool take_real_weight(struct scan *line, struct weight *weight)
{
    char text[G_ASCII_DTOSTR_BUF_SIZE] = "";
    const char *start = line->end;
    while (start > line->next && (is_digit(start[-1]) || (start[-1] && strchr(".eE+-", start[-1]))))
        start--;
    if (start == line->end || !is_digit(*start) || line->end - start >= (ptrdiff_t)sizeof text)
        return false;
    char *end;
    double value = g_ascii_strtod(memcpy(text, start, (size_t)(line->end - start)), &end);
    if (*end || value >= (double)INT64_MAX)
        return false;
    *weight = (struct weight){(uint64_t)value, (uint32_t)lround((value - floor(value)) * MILLION)};
    line->end = start;
    return true;
}

/* Leaves the frames. */
static bool take_weight(struct scan *line, struct weight *weight)
{
    struct scan rest = *line;
    *weight = (struct weight){0};
    if (!scan_last_number(&rest, &weight->whole) || !scan_last_blanks(&rest)) {
        rest = *line;
        if (!take_real_weight(&rest, weight) || !scan_last_blanks(&rest))
            return false;
    }
    if (rest.next == rest.end)
        return false;
    *line = rest;
    return true;
}

static bool is_comment(struct scan line)
{
    return line.next == line.end || scan_text(&line, "# ") || (scan_char(&line, '#') && line.next == line.end);
}

bool folded_file_is(GBytes *bytes)
{
    g_auto(line_walk) walk;
    line_walk_peek(&walk, bytes, RECOGNISED_BYTES);
    unsigned stacks = 0;
    unsigned others = 0;
    unsigned deep_stacks = 0;
    for (struct scan line; (stacks < RECOGNISED_LINES || !deep_stacks) && line_walk_next(&walk, &line);) {
        if (memchr(line.next, '\0', scan_length(line)))
            return false;
        if (is_comment(line))
            continue;
        if (take_weight(&line, &(struct weight){0})) {
            stacks++;
            /* Neither prose nor a row of numbers. */
            const char *mark = memrchr(line.next, ';', scan_length(line));
            deep_stacks += mark && mark + 1 < line.end && !is_blank(mark[1]) &&
                           !memmem(line.next, scan_length(line), ";;", 2) &&
                           (!is_digit(mark[1]) || scan_text(&(struct scan){mark, line.end}, ";0x"));
        } else if (++others > MOST_TITLE_LINES) {
            return false;
        }
    }
    return deep_stacks && others <= stacks;
}

static uint32_t add_thread(struct reader *reader, const struct folded_task *task)
{
    g_autofree char *thread =
        scan_length(task->thread) ? g_strndup(task->thread.next, scan_length(task->thread)) : NULL;
    g_autofree char *process = task->process.next ? g_strndup(task->process.next, scan_length(task->process)) : NULL;
    const char *name = thread ? thread : process ? process : FOLDED_NO_THREAD;
    return given_thread_id(&reader->given, (struct profile_process){.pid = task->pid, .name = process ? process : name},
                           task->tid, name);
}

/* Takes the frames that name it off the line. */
static uint32_t take_thread(struct reader *reader, struct scan *line)
{
    const char *start = line->next;
    struct folded_task task = {0};
    struct scan frame = *line;
    if (reader->starts_with_threads)
        scan_line(line, ';', &frame);
    else
        for (struct scan rest = *line; scan_line(&rest, ';', &frame) && folded_take_task(frame, &task);)
            *line = rest;
    uint32_t id = slice_map_id(&reader->task_ids, start, (size_t)(line->next - start));
    if (id == reader->threads.count) {
        if (reader->starts_with_threads)
            folded_take_thread_name(frame, &task);
        vec_push(&reader->threads, add_thread(reader, &task));
    }
    return reader->threads.items[id];
}

static uint32_t add_frame(struct reader *reader, uint32_t stack, struct scan frame)
{
    if (stack == ROOT_AS_RECORDED && frame.next < frame.end && *frame.next == '[') {
        g_autofree char *name = g_strndup(frame.next, scan_length(frame));
        if (given_root_of_marker(name) != NO_ID)
            return given_root_of_marker(name);
    }
    uint32_t id = slice_map_id(&reader->frame_ids, frame.next, scan_length(frame));
    if (id == reader->locations.count)
        vec_push(&reader->locations, folded_location(&reader->given, frame));
    uint32_t location = reader->locations.items[id];
    return location == NO_ID ? stack : path_tree_child(&reader->given.profile->stacks, stack, location);
}

static size_t common_length(struct scan a, struct scan b)
{
    size_t most = MIN(scan_length(a), scan_length(b));
    size_t length = 0;
    while (length + 8 <= most && load_u64(a.next + length) == load_u64(b.next + length))
        length += 8;
    while (length < most && a.next[length] == b.next[length])
        length++;
    return length;
}

/* Most files are sorted, so most of a line is as in the one before. */
static uint32_t stack_of(struct reader *reader, struct scan line)
{
    size_t common = common_length(line, reader->previous);
    reader->previous = line;
    while (reader->steps.count && reader->steps.items[reader->steps.count - 1].length >= common)
        reader->steps.count--;
    uint32_t stack = ROOT_AS_RECORDED;
    if (reader->steps.count) {
        stack = reader->steps.items[reader->steps.count - 1].stack;
        line.next += reader->steps.items[reader->steps.count - 1].length + 1;
    }
    for (struct scan frame; reader->steps.count <= DEEPEST_GIVEN_STACK && scan_line(&line, ';', &frame);) {
        stack = add_frame(reader, stack, frame);
        vec_push(&reader->steps, (struct step){(size_t)(frame.end - reader->previous.next), stack});
    }
    return stack < ROOT_COUNT ? add_frame(reader, stack, line) : stack;
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    return a == 1 || !b ? a : common_divisor(b, a % b);
}

/* Costs are whole numbers, so the first fraction turns all weights into millionths. False if they get too large. */
static bool count_weight(struct reader *reader, struct weight weight, uint64_t *cost)
{
    if (weight.millionths && !reader->has_fractions) {
        reader->has_fractions = true;
        if (__builtin_mul_overflow(reader->total, MILLION, &reader->total))
            return false;
        VEC_EACH(earlier, &reader->weights)
            earlier->cost.total *= MILLION;
    }
    if (__builtin_mul_overflow(weight.whole, reader->has_fractions ? MILLION : 1, cost) ||
        __builtin_add_overflow(*cost, weight.millionths, cost) ||
        __builtin_add_overflow(reader->total, *cost, &reader->total))
        return false;
    reader->line_count++;
    reader->common_factor = common_divisor(reader->common_factor, *cost);
    reader->lightest = *cost ? MIN(reader->lightest, *cost) : reader->lightest;
    return true;
}

static bool read_lines(struct reader *reader, GError **error)
{
    for (struct scan line; line_walk_next(&reader->walk, &line);) {
        scan_blanks(&line);
        struct weight written;
        uint64_t weight;
        if (is_comment(line))
            continue;
        if (!take_weight(&line, &written)) {
            if (reader->line_count || memchr(line.next, ';', scan_length(line)))
                line_walk_note_damage(&reader->walk, "does not end with a weight");
            continue;
        }
        if (!count_weight(reader, written, &weight))
            return fail(error, "line %zu: the weights add up to more than 64 bits hold", reader->walk.lines.number);
        reader->two_weight_lines += take_weight(&(struct scan){line.next, line.end}, &written);
        uint32_t thread = take_thread(reader, &line);
        if (thread == NO_ID || !weight)
            continue;
        uint32_t stack = stack_of(reader, line);
        if (reader->steps.count > DEEPEST_GIVEN_STACK)
            return fail(error, "line %zu: the stack has over %d frames", reader->walk.lines.number,
                        DEEPEST_GIVEN_STACK);
        uint32_t id = id_map_intern(&reader->weight_ids, id_pair(thread, stack), 0, reader->weights.count);
        if (id == reader->weights.count)
            vec_push(&reader->weights, (struct stack_cost){.thread = thread, .stack = stack});
        reader->weights.items[id].cost.total += weight;
    }
    return reader->line_count < 2 || reader->two_weight_lines < reader->line_count ||
           fail(error, "each line has two weights, as difffolded.pl writes; give diff the two files that it came from");
}

/* The weight of one sample, or 0 if the weights may well be something else. The file does not say, and diff would be
 * too sure of itself with too many samples. Sampling leaves some stacks that were seen only a few times. */
static uint64_t guess_period(const struct reader *reader)
{
    uint64_t period = reader->line_count > 1 && reader->common_factor >= UNIT_STEP ? reader->common_factor : 1;
    bool lacks_rare_stacks = reader->line_count >= MANY_LINES && reader->lightest / period > MOST_SAMPLES_IN_RAREST;
    bool is_too_heavy = reader->total / period / MAX(reader->line_count, 1) > MOST_SAMPLES_A_LINE;
    return reader->has_fractions || period == UNIT_STEP || lacks_rare_stacks || is_too_heavy ? 0 : period;
}

static bool add_weights(struct reader *reader, GError **error)
{
    uint64_t period = guess_period(reader);
    bool is_summed = !period;
    const char *name = reader->has_fractions ? FRACTIONAL_EVENT_NAME : EVENT_NAME;
    struct given_stacks *given = &reader->given;
    uint32_t event =
        given_event_id(given, &(struct profile_event){.name = name, .has_stacks = true, .is_summed = is_summed});
    if (event == NO_ID)
        return fail(error, "it has no such event, only %s", name);
    given->run->sample_records += is_summed ? reader->line_count : reader->total / period;
    VEC_EACH(weight, &reader->weights) {
        weight->event = event;
        weight->cost.samples = is_summed ? 1 : weight->cost.total / period;
        if (given_takes_leaf(given, stack_leaf(given->profile, weight->stack)->module, weight->cost.samples))
            profile_add_cost(given->profile, *weight);
    }
    return true;
}

bool folded_read(struct run *run, const struct input *input, const struct read_options *options, GError **error)
{
    if (!given_totals_suit(&options->filter, options->take_samples, "folded stacks", error))
        return false;
    struct reader reader = {.starts_with_threads = folded_starts_with_threads(input->bytes), .lightest = UINT64_MAX};
    given_stacks_open(&reader.given, run, &options->filter, &options->search);
    line_walk_open(&reader.walk, input, options);
    bool is_read = read_lines(&reader, error) && add_weights(&reader, error);
    line_walk_add_caveat(&reader.walk, run);
    if (!run->facts.file)
        run_set_facts(run, &(struct run_facts){.file = input->name});

    given_stacks_close(&reader.given);
    line_walk_close(&reader.walk);
    slice_map_clear(&reader.frame_ids);
    slice_map_clear(&reader.task_ids);
    vec_clear(&reader.locations);
    vec_clear(&reader.threads);
    vec_clear(&reader.steps);
    id_map_clear(&reader.weight_ids);
    vec_clear(&reader.weights);
    return is_read;
}

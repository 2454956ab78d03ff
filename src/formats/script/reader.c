#include "formats/script/reader.h"

#include "base/error.h"
#include "formats/script/frames.h"
#include "pmu/event.h"

#include <linux/perf_event.h>

enum {
    RECOGNISED_BYTES = 1 << 18,
    MOST_TITLE_LINES = 64, /* and perf's own warnings */
};

#define DEFAULT_EVENT_NAME "samples"

struct reader {
    struct given_stacks given;
    struct line_walk walk;
    const struct read_options *options;
    struct script_frames frames;
    struct slice_map task_ids, event_ids;
    VEC(uint32_t) threads, events; /* by those ids; NO_ID if filtered out */
    GString *event_names;
    struct run_facts facts;
    struct sample_batch *batch;

    struct script_heading heading; /* of the sample at hand */
    bool is_in_sample, has_own_frame;
    bool has_begun;
    uint64_t last_ns;
    const char *foreseen; /* the end of the lines that the caches are warm for */
};

static bool is_comment(struct scan line)
{
    return scan_char(&line, '#') && (line.next == line.end || is_blank(*line.next));
}

/* Not just any line that starts with a number: an address has a field of its own width, and a module is a path. */
static bool is_clear_frame(struct scan line)
{
    struct script_frame frame;
    if (!script_split_frame(line, &frame) || !frame.address)
        return false;
    struct scan address = line;
    scan_blanks(&address);
    scan_word(&address);
    return (*line.next == '\t' && address.next - line.next == 1 + ADDRESS_WIDTH) || frame.is_inlined ||
           scan_char(&frame.module, '/') || scan_char(&frame.module, '[');
}

bool script_text_is(GBytes *bytes)
{
    g_auto(line_walk) walk;
    line_walk_peek(&walk, bytes, RECOGNISED_BYTES);
    unsigned others = 0;
    bool follows_heading = false;
    for (struct scan line; others <= MOST_TITLE_LINES && line_walk_next(&walk, &line);) {
        if (memchr(line.next, '\0', scan_length(line)))
            return false;
        if (line.next == line.end || is_comment(line))
            continue;
        if ((follows_heading || *line.next == '\t') && is_clear_frame(line))
            return true;
        struct script_heading heading;
        follows_heading = script_split_heading(line, &heading) && scan_length(heading.task);
        bool is_whole = heading.has_time && scan_length(heading.event) &&
                        script_split_task(heading.task).name.end < heading.task.end;
        if (is_whole || (follows_heading && is_clear_frame(script_find_frame(heading.rest))))
            return true;
        others += !scan_past(&heading.rest, "PERF_RECORD_");
    }
    return false;
}

static void take_comment(struct reader *reader, struct scan line)
{
    const struct {
        const char *key;
        const char **fact;
    } keys[] = {{"# hostname : ", &reader->facts.host},
                {"# os release : ", &reader->facts.kernel_release},
                {"# arch : ", &reader->facts.architecture},
                {"# cpudesc : ", &reader->facts.cpu_model},
                {"# cmdline : ", &reader->facts.command}};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (scan_text(&line, keys[i].key))
            *keys[i].fact =
                string_pool_intern(&reader->given.profile->strings, scan_copy(line, reader->frames.scratch));
}

static uint32_t add_event(struct reader *reader, const struct script_heading *heading)
{
    const char *name =
        scan_length(heading->event) ? scan_copy(heading->event, reader->frames.scratch) : DEFAULT_EVENT_NAME;
    g_string_append_printf(reader->event_names, ", %s", name);
    bool is_clock = g_str_has_prefix(name, "cpu-clock") || g_str_has_prefix(name, "task-clock");
    bool is_wait = g_str_has_prefix(name, OFF_CPU_EVENT_NAME) || strcmp(name, PREEMPTED_EVENT_NAME) == 0;
    return given_event_id(&reader->given,
                          &(struct profile_event){.name = name,
                                                  .counts_time = (is_clock || is_wait) && heading->has_period,
                                                  .counts_waiting = is_wait,
                                                  .has_cpu = heading->cpu != NO_CPU,
                                                  .has_time = heading->has_time,
                                                  .perf_type = PERF_TYPE_SOFTWARE});
}

static uint32_t event_of(struct reader *reader, const struct script_heading *heading)
{
    uint32_t id = slice_map_id(&reader->event_ids, heading->event.next, scan_length(heading->event));
    if (id == reader->events.count)
        vec_push(&reader->events, add_event(reader, heading));
    return reader->events.items[id];
}

static uint32_t thread_of(struct reader *reader, struct scan text)
{
    uint32_t id = slice_map_id(&reader->task_ids, text.next, scan_length(text));
    if (id == reader->threads.count) {
        struct script_task task = script_split_task(text);
        const char *name =
            scan_length(task.name) ? scan_copy(task.name, reader->frames.scratch) : UNKNOWN_FUNCTION_NAME;
        struct profile_process process = {.pid = task.pid, .name = name};
        vec_push(&reader->threads, given_thread_id(&reader->given, process, task.tid, name));
    }
    return reader->threads.items[id];
}

static void send_batch(struct reader *reader)
{
    struct run *run = reader->given.run;
    struct sample_batch *batch = reader->batch;
    if (reader->options->take_samples) {
        reader->options->take_samples(run, batch, reader->options->context);
    } else {
        profile_add_samples(&run->profile, batch);
        activity_add_samples(&run->activity, &run->profile, batch);
    }
    batch->count = batch->frame_addresses.count = 0;
}

static void add_sample(struct reader *reader, uint32_t event, uint32_t thread)
{
    struct profile *profile = reader->given.profile;
    struct sample_batch *batch = reader->batch;
    size_t i = batch->count;
    bool has_callers = !reader->has_own_frame && reader->frames.sample.count;
    script_frames_end_sample(&reader->frames, has_callers, batch);
    if (!given_takes_leaf(&reader->given, batch->module[i], 1))
        return;
    if (reader->options->take_samples)
        script_frames_add_addresses(&reader->frames, batch);
    profile->events.items[event].has_stacks |= has_callers;
    batch->event[i] = event;
    batch->thread[i] = thread;
    batch->cpu[i] = reader->heading.cpu;
    batch->time_ns[i] = reader->heading.time_ns;
    batch->period[i] = reader->heading.has_period ? reader->heading.period : 1;
    if (++batch->count == SAMPLE_BATCH_SIZE)
        send_batch(reader);
}

static void end_sample(struct reader *reader)
{
    if (!reader->is_in_sample)
        return;
    const struct script_heading *heading = &reader->heading;
    if (!reader->has_begun)
        reader->batch->start_ns = heading->time_ns;
    reader->has_begun = true;
    reader->last_ns = MAX(reader->last_ns, heading->time_ns);
    reader->given.run->sample_records++;
    uint32_t event = event_of(reader, heading);
    uint32_t thread = event != NO_ID ? thread_of(reader, heading->task) : NO_ID;
    uint64_t elapsed_ns = heading->time_ns - MIN(heading->time_ns, reader->batch->start_ns);
    if (thread != NO_ID && filter_takes_moment(&reader->options->filter, elapsed_ns, heading->cpu))
        add_sample(reader, event, thread);
    reader->frames.sample.count = 0;
    reader->is_in_sample = reader->has_own_frame = false;
}

static void begin_sample(struct reader *reader, struct scan line, const struct script_heading *heading)
{
    end_sample(reader);
    struct scan rest = heading->rest;
    scan_blanks(&rest);
    if (scan_text(&rest, "PERF_RECORD_") ||
        scan_text(&(struct scan){heading->event.next, heading->event.end}, "PERF_RECORD_")) {
        uint64_t lost;
        if (scan_text(&rest, "LOST lost ") && scan_number(&rest, &lost))
            reader->given.run->lost_records += lost;
        return;
    }
    reader->heading = *heading;
    reader->is_in_sample = true;
    struct scan frame = script_find_frame(heading->rest);
    reader->has_own_frame = scan_length(frame) && script_frames_add(&reader->frames, frame);
    if (reader->has_own_frame && reader->walk.text.next >= reader->foreseen)
        reader->foreseen = script_frames_foresee(&reader->frames, reader->walk.text, reader->walk.line_end,
                                                 (size_t)(frame.next - line.next));
}

static bool add_frame(struct reader *reader, struct scan line)
{
    if (reader->has_own_frame) /* that was a data address */
        reader->frames.sample.count = 0;
    reader->has_own_frame = false;
    if (!reader->is_in_sample && reader->has_begun && scan_length(reader->heading.task) + reader->heading.has_time)
        return false;
    reader->is_in_sample = true;
    return script_frames_add(&reader->frames, line);
}

static bool is_before_frame(const struct reader *reader)
{
    struct scan line;
    return scan_line(&(struct scan){reader->walk.text.next, reader->walk.text.end}, reader->walk.line_end, &line) &&
           scan_length(line) && is_blank(*line.next) && script_split_frame(line, &(struct script_frame){0});
}

/* perf starts a frame with a tab, but other writers and pasted text have blanks, as headings without a stack do. */
static bool take_untabbed(struct reader *reader, struct scan line)
{
    if (is_comment(line)) {
        take_comment(reader, line);
        return true;
    }
    struct script_heading heading;
    bool is_heading = script_split_heading(line, &heading);
    if (!heading.has_time && reader->is_in_sample) {
        bool may_be_frame = !reader->has_own_frame && (is_blank(*line.next) || !is_heading);
        if (!is_heading && !script_split_frame(line, &(struct script_frame){0}) &&
            script_frames_add_source(&reader->frames, line))
            return true;
        if (may_be_frame && script_frames_add(&reader->frames, line))
            return true;
    }
    if (!reader->has_begun && !heading.has_time && !is_before_frame(reader) &&
        !is_clear_frame(script_find_frame(heading.rest)))
        return true; /* a title */
    bool is_as_before = !reader->has_begun || heading.has_time || !reader->heading.has_time;
    if (!is_as_before || !(is_heading || is_before_frame(reader)))
        return scan_text(&line, "PERF_RECORD_");
    begin_sample(reader, line, &heading);
    return true;
}

static bool is_cut_short(const struct reader *reader)
{
    const struct script_frames *frames = &reader->frames;
    size_t count = frames->sample.count;
    return count && reader->walk.text.end[-1] != reader->walk.line_end && frames->known.items[0].has_module &&
           !frames->known.items[frames->sample.items[count - 1]].has_module;
}

static void read_lines(struct reader *reader)
{
    for (struct scan line; line_walk_next(&reader->walk, &line);) {
        if (line.next == line.end) {
            /* Only a heading ends a sample, if there are any, so that stray empty lines cut no stack. */
            if (!scan_length(reader->heading.task) && !reader->heading.has_time && !scan_length(reader->heading.event))
                end_sample(reader);
        } else if (!(*line.next == '\t' ? add_frame(reader, line) : take_untabbed(reader, line))) {
            line_walk_note_damage(&reader->walk, "is neither a sample nor a frame");
        }
    }
    if (is_cut_short(reader))
        line_walk_note_damage(&reader->walk, "is cut short");
    else
        end_sample(reader);
}

static bool finish(struct reader *reader, GError **error)
{
    struct run *run = reader->given.run;
    const struct sample_filter *filter = &reader->options->filter;
    send_batch(reader);
    activity_finish(&run->activity, &run->timeline);
    run->duration_ns += reader->last_ns - reader->batch->start_ns;
    line_walk_add_caveat(&reader->walk, run);
    if (!run->facts.file)
        run_set_facts(run, &reader->facts);
    if (!reader->has_begun)
        return fail(error, "it has no whole sample");
    if ((filter->from_ns || filter->until_ns) && !reader->heading.has_time)
        return fail(error, "its samples have no times to filter by; print them with perf script -F +time");
    if (filter->cpus.count && reader->heading.cpu == NO_CPU)
        return fail(error, "its samples have no CPUs to filter by; print them with perf script -F +cpu");
    return run->profile.events.count || fail(error, "it has no such event, only %s", reader->event_names->str + 2);
}

bool script_text_read(struct run *run, const struct input *input, const struct read_options *options, GError **error)
{
    g_autoptr(GString) event_names = g_string_new(NULL);
    g_autofree struct sample_batch *batch = g_new0(struct sample_batch, 1);
    struct reader reader = {
        .options = options,
        .event_names = event_names,
        .facts.file = input->name,
        .batch = batch,
    };
    script_split_heading((struct scan){input->name, input->name}, &reader.heading); /* for stacks without any */
    given_stacks_open(&reader.given, run, &options->filter, &options->search);
    script_frames_init(&reader.frames, &reader.given);
    line_walk_open(&reader.walk, input, options);
    reader.foreseen = reader.walk.text.next;
    read_lines(&reader);
    bool is_read = finish(&reader, error);

    given_stacks_close(&reader.given);
    script_frames_clear(&reader.frames);
    line_walk_close(&reader.walk);
    slice_map_clear(&reader.task_ids);
    slice_map_clear(&reader.event_ids);
    vec_clear(&reader.threads);
    vec_clear(&reader.events);
    vec_clear(&batch->frame_addresses);
    return is_read;
}

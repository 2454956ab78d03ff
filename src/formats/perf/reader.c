#include "formats/perf/reader.h"

#include "base/error.h"
#include "formats/perf/dialect.h"
#include "formats/perf/names.h"
#include "formats/perf/origin.h"
#include "formats/perf/sample_reader.h"
#include "formats/perf/sched_reader.h"
#include "formats/perf/spe_reader.h"
#include "formats/perf/stream.h"
#include "formats/perf/task_record.h"
#include "formats/stat/reader.h"

#include <inttypes.h>

enum {
    MISC_LOST_BY_FILTER = 1 << 15, /* dropped on purpose, by a BPF filter */
};

struct reader {
    struct run *run;
    const struct input *input;
    const struct read_options *options;
    struct perf_file file;
    GError *error;

    bool has_begun, has_begun_schedule;
    bool is_ours;
    bool is_overlaid; /* on the files before it, for zones that follow */
    struct recording_facts facts;
    struct module_set *modules;
    struct names_section *names;
    unsigned modules_with_names;
    struct machine *machine;
    struct sample_reader samples;
    struct dialect *dialect;
    struct spe_reader *spe;
    struct sched_reader *sched;
    bool has_thread_map, maps_any_thread;
    bool has_met_trace;
    bool wants_data_mappings;
    uint64_t lost_records, lost_samples;
};

static void add_process_life(const struct machine_process *process, void *context)
{
    struct reader *reader = context;
    if (process->profile_id != NO_ID && process->started_ns && process->ended_ns)
        vec_push(&reader->run->timeline.lives,
                 (struct process_life){process->profile_id,
                                       sample_reader_elapsed_ns(&reader->samples, process->started_ns),
                                       sample_reader_elapsed_ns(&reader->samples, process->ended_ns)});
}

static void give_carried_names(struct reader *reader)
{
    GPtrArray *modules = reader->modules->modules;
    for (; reader->names && reader->modules_with_names < modules->len; reader->modules_with_names++)
        names_section_give(reader->names, modules->pdata[reader->modules_with_names]);
}

/* perf's map of threads says so. Its events are inherited either way, but those of other tools only on chosen tasks. */
static bool takes_whole_cpus(const struct reader *reader)
{
    bool is_inherited = false;
    VEC_EACH(event, &reader->file.events.list) {
        if (event->attr.enable_on_exec)
            return false;
        is_inherited |= event->attr.inherit;
    }
    return reader->has_thread_map ? reader->maps_any_thread : !(is_inherited && (reader->is_ours || reader->dialect));
}

/* Apart from begin(), because perf lists the threads that it records after its first records. */
static void begin_schedule(struct reader *reader)
{
    reader->has_begun_schedule = true;
    if (!reader->error && !reader->spe)
        reader->sched = sched_reader_open(&reader->file, &reader->samples, &reader->facts, takes_whole_cpus(reader),
                                          &reader->error);
}

/* The files of one trace count from one start. Those of another clock or time start a trace of their
 * own once that one has its zones. */
static void overlay(struct reader *reader)
{
    struct timeline *timeline = &reader->run->timeline;
    struct recording_facts *facts = &reader->facts;
    struct clock_anchor anchor = {facts->start_ns, facts->snapshot_ns, .real_ns = reader->is_ours ? facts->real_ns : 0};
    if (!reader->run->duration_ns || (timeline->overlay.has_zones && !timeline_shares_clock(timeline, &anchor)))
        timeline_begin_overlay(timeline, anchor, reader->run->duration_ns);
    reader->is_overlaid = timeline_shares_clock(timeline, &anchor);
    zones_expect(&timeline->zones, reader->is_overlaid);
    if (reader->is_overlaid)
        facts->start_ns = timeline->overlay.anchor.start_ns;
}

/* The pipe form describes itself in its first records, so this waits for the first one of substance. */
/* A recording of a launcher is a whole job. */
static void take_launched_ranks(struct reader *reader)
{
    struct run *run = reader->run;
    struct job_rank rank = {.tag.size = 0};
    g_snprintf(rank.tag.job, sizeof rank.tag.job, "%" PRIx64, reader->facts.real_ns);
    g_strlcpy(rank.tag.host, reader->facts.run.host ? reader->facts.run.host : "", sizeof rank.tag.host);
    VEC_EACH(launched, &reader->facts.ranks)
        rank.tag.size = MAX(rank.tag.size, launched->size);
    struct id_map seen = {0};
    VEC_EACH(launched, &reader->facts.ranks) {
        id_map_set(&reader->samples.ranks, launched->pid, 0, launched->rank);
        rank.tag.rank = launched->rank;
        size_t known = seen.count;
        if (id_map_intern(&seen, launched->rank, 0, known) == known && !reader->error &&
            filter_takes_rank(&reader->options->filter, launched->rank))
            job_add_merged_rank(run, &rank, &reader->error);
    }
    id_map_clear(&seen);
    run->job.is_narrowed = reader->options->filter.rank_ranges.count;
    reader->samples.host = string_pool_intern(&run->profile.strings, rank.tag.host);
    run->profile.keeps_threads_apart |= !run->profile.costs.count;
}

static void begin(struct reader *reader)
{
    struct perf_file *file = &reader->file;
    reader->has_begun = true;
    if (!recording_facts_read(file, &reader->facts, reader->modules->strings, &reader->is_ours, &reader->error))
        return;
    dialect_describe(reader->dialect, &reader->facts.run);
    origin_describe(reader->modules, file, &reader->facts, reader->input);
    reader->samples.stacks.arch = origin_arch(file, &reader->facts);
    if (reader->facts.ranks.count)
        take_launched_ranks(reader);
    reader->samples.stacks.chains_are_checked = reader->is_ours;
    if (zones_are_expected(&reader->run->timeline.zones))
        overlay(reader);
    reader->samples.pipe.filling->start_ns = reader->facts.start_ns;

    VEC_EACH(event, &file->events.list)
        reader->wants_data_mappings |= (event->attr.sample_type & PERF_SAMPLE_DATA_SRC) != 0;
    const struct perf_event_attr *attr = &file->events.list.items[0].attr;
    reader->facts.run.frequency = attr->freq ? attr->sample_freq : 0;
    reader->facts.run.file = reader->input->name;
    if (!reader->run->facts.file)
        run_set_facts(reader->run, &reader->facts.run);

    struct cursor section = file->features[FEATURE_HOTLENS_NAMES];
    g_autoptr(GError) problem = NULL;
    if (section.remaining && !(reader->names = names_section_open(section, &problem)))
        perf_file_note_damage(file, perf_file_offset_of(file, section.next), "%s", problem->message);
    give_carried_names(reader);
}

static void note_bad_record(struct reader *reader, const uint8_t *record, const char *fault)
{
    perf_file_note_damage(&reader->file, perf_file_offset_of(&reader->file, record), "a record of type %u %s",
                          record_type(record), fault);
}

static void take_task_record(struct reader *reader, const uint8_t *record)
{
    struct task_record task;
    enum task_record_status status = task_record_decode(perf_event_of(&reader->file.events, record), record, &task);
    if (status == TASK_RECORD_DAMAGED)
        note_bad_record(reader, record, "is too short for its fields");
    if (status == TASK_RECORD_MAPS_DATA && (reader->wants_data_mappings || reader->spe))
        machine_map_data(reader->machine, task.pid, &task.mapping);
    if (status != TASK_RECORD_READ)
        return;
    task_record_apply(&task, reader->machine);
    if (reader->sched)
        sched_reader_take_task(reader->sched, &task);
    give_carried_names(reader);
}

static void take_other_record(struct reader *reader, const uint8_t *record)
{
    struct cursor body = record_body(record);
    switch (record_type(record)) {
    case PERF_RECORD_LOST:
        cursor_u64(&body);
        reader->lost_records += cursor_u64(&body);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        if (!(record_misc(record) & MISC_LOST_BY_FILTER))
            reader->lost_samples += cursor_u64(&body);
        break;
    case PERF_RECORD_THROTTLE:
        reader->run->throttles++;
        break;
    case PERF_RECORD_KSYMBOL:
        origin_take_kernel_program(reader->modules, body);
        break;
    case RECORD_CALLCHAIN_DEFERRED:
        deferred_take_chain(&reader->samples.deferred, body);
        break;
    case RECORD_BUILD_ID:
        origin_take_build_id(reader->modules, record_misc(record), body);
        break;
    default:
        take_task_record(reader, record);
    }
}

static bool is_about_code(const uint8_t *record)
{
    uint32_t type = record_type(record);
    return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_KSYMBOL ||
           type == PERF_RECORD_BPF_EVENT || type == RECORD_BUILD_ID;
}

static void take_record(const uint8_t *record, void *context)
{
    struct reader *reader = context;
    if (G_UNLIKELY(!reader->has_begun))
        begin(reader);
    if (G_UNLIKELY(!reader->has_begun_schedule) && !is_about_code(record))
        begin_schedule(reader);
    if (G_UNLIKELY(reader->error || (reader->spe && spe_reader_take(reader->spe, record))))
        return;
    if (reader->sched && record_type(record) < RECORD_FIRST_USER_TYPE && sched_reader_take(reader->sched, record))
        return;
    if (G_UNLIKELY(record_type(record) != PERF_RECORD_SAMPLE)) {
        batch_pipe_wait(&reader->samples.pipe);
        take_other_record(reader, record);
        return;
    }
    const char *fault = sample_reader_take(&reader->samples, record);
    if (G_UNLIKELY(fault))
        note_bad_record(reader, record, fault);
}

static void take_tool_record(const uint8_t *record, size_t size, void *context)
{
    struct reader *reader = context;
    if (record_type(record) == RECORD_THREAD_MAP && size >= RECORD_HEADER_SIZE + 16) {
        reader->has_thread_map = true;
        reader->maps_any_thread = (pid_t)load_u32(record + RECORD_HEADER_SIZE + 8) == -1;
    }
    if (record_type(record) == RECORD_AUXTRACE_INFO && !reader->has_met_trace) {
        reader->has_met_trace = true;
        reader->spe = spe_reader_open(&reader->file, &reader->samples, record);
    }
}

static void show_progress(double fraction, void *context)
{
    const struct reader *reader = context;
    if (reader->options->progress && !reader->spe) /* a trace tells its own */
        reader->options->progress(fraction, reader->options->context);
}

static void add_caveats(struct reader *reader)
{
    struct run *run = reader->run;
    const struct perf_file *file = &reader->file;
    const char *name = reader->input->name;
    VEC_EACH(caveat, &reader->facts.caveats)
        run_add_caveat(run, *caveat);
    for (unsigned i = 0; i < file->damage->len; i++) {
        g_autofree char *more = i + 1 == file->damage->len && file->untold_damage
                                    ? g_strdup_printf(" (and %zu more faults)", file->untold_damage)
                                    : g_strdup("");
        g_autofree char *message = g_strdup_printf("%s: %s%s", name, (char *)file->damage->pdata[i], more);
        run_add_caveat(run, (struct caveat){CAVEAT_DAMAGED_FILE, message, "only what could be read is reported",
                                            "copy the file again, or record again"});
    }
    if (reader->is_ours && !reader->facts.end_ns) {
        g_autofree char *message =
            g_strdup_printf("%s: offset %" PRIu64 ": the recording was not finished", name, file->data_end);
        run_add_caveat(run, (struct caveat){CAVEAT_UNFINISHED_FILE, message,
                                            "hotlens was killed, ran out of disk space or is still recording",
                                            "all that was written is reported"});
    }
    if (file->has_hardware_trace && !reader->spe)
        run_add_caveat(run, (struct caveat){"hardware_trace", "The file's hardware trace was not decoded",
                                            "only ordinary samples are reported",
                                            "perf inject --itrace turns a trace into samples"});
}

static void add_totals(struct reader *reader)
{
    struct run *run = reader->run;
    const struct recording_facts *facts = &reader->facts;
    VEC_EACH(counter, &facts->counters.totals)
        counters_add(&run->counters, counter->scope, counter->event, counter->value);
    if (facts->counts)
        stat_read_carried(run, facts->counts);
    uint64_t length_ns = sample_reader_elapsed_ns(&reader->samples, MAX(facts->end_ns, reader->samples.last_ns));
    if (reader->is_overlaid)
        run->duration_ns = MAX(run->duration_ns, timeline_extend_overlay(&run->timeline, length_ns));
    else
        run->duration_ns += length_ns;
    /* Newer perf repeats, per event, what the ring's own records have counted. */
    bool is_repeated = reader->file.events.list.items[0].attr.read_format & PERF_FORMAT_LOST;
    uint64_t lost =
        is_repeated ? MAX(reader->lost_records, reader->lost_samples) : reader->lost_records + reader->lost_samples;
    run->lost_records += lost;
    sched_reader_finish(g_steal_pointer(&reader->sched), lost);
}

static bool read_records(struct reader *reader, GError **error)
{
    struct perf_file *file = &reader->file;
    struct record_consumer consumer = {take_record, show_progress, reader, take_tool_record, NULL};
    reader->dialect = dialect_open(file, &reader->samples, &consumer);
    if (reader->dialect)
        begin(reader);
    else
        consumer.ahead = read_ahead_new(file, reader->input, reader->options->skips_stacks);
    perf_stream_read(file, &consumer);
    g_clear_pointer(&consumer.ahead, read_ahead_free);
    if (file->passed_expansion)
        return fail(error,
                    "offset %" PRIu64 ": its records unpack to over %u times their size, which no recording does",
                    file->position, file->passed_expansion);
    if (!file->events.list.count)
        return fail(error, "offset %zu: the file ends before it describes any event", file->size);
    if (!reader->has_begun)
        begin(reader);
    if (!reader->has_begun_schedule)
        begin_schedule(reader);
    if (reader->error) {
        g_propagate_error(error, g_steal_pointer(&reader->error));
        return false;
    }
    /* perf never ends its frame, and a killed recording has not ended its last. */
    if (reader->facts.end_ns && file->is_inside_frame && !file->damage->len)
        perf_file_note_damage(file, file->data_end, "the last of the compressed samples are missing");
    if (reader->spe)
        spe_reader_finish(reader->spe, reader->input->name);
    if (!sample_reader_finish(&reader->samples, error))
        return false;
    add_totals(reader);
    add_caveats(reader);
    return true;
}

static bool read_file(struct run *run, const struct input *input, const struct read_options *options, bool is_raw_spe,
                      GError **error)
{
    struct reader reader = {.run = run, .input = input, .options = options};
    reader.modules = module_set_new(&options->search);
    reader.modules->known_images = options->known_images;
    g_ptr_array_add(run->module_sets, reader.modules);
    reader.machine = machine_new(reader.modules);
    reader.machine->process_ended = add_process_life;
    reader.machine->context = &reader;
    sample_reader_init(&reader.samples, run, options, &reader.file, reader.machine);

    perf_file_init(&reader.file, input->bytes, input->is_mapped);
    if (is_raw_spe)
        reader.spe = spe_reader_open_raw(&reader.file, &reader.samples);
    bool is_read = (is_raw_spe || perf_file_open(&reader.file, error)) && read_records(&reader, error);

    sched_reader_finish(reader.sched, 0);
    spe_reader_free(reader.spe);
    machine_free(reader.machine);
    sample_reader_clear(&reader.samples);
    dialect_free(reader.dialect);
    names_section_free(reader.names);
    recording_facts_clear(&reader.facts);
    perf_file_clear(&reader.file);
    return is_read;
}

bool perf_read(struct run *run, const struct input *input, const struct read_options *options, GError **error)
{
    return read_file(run, input, options, false, error);
}

bool perf_read_raw_spe(struct run *run, const struct input *input, const struct read_options *options, GError **error)
{
    return read_file(run, input, options, true, error);
}

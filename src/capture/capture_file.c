#include "capture/capture_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/targets.h"
#include "formats/perf/names.h"
#include "model/naming.h"

void capture_file_init(struct capture_file *file, const struct record_plan *plan)
{
    *file = (struct capture_file){.plan = plan, .strings = g_string_chunk_new(1024)};
}

void capture_file_clear(struct capture_file *file)
{
    recorder_free(file->recorder);
    perf_events_clear(&file->events);
    recording_facts_clear(&file->facts);
    g_string_chunk_free(file->strings);
    g_clear_error(&file->write_error);
}

const char *capture_file_keep(struct capture_file *file, char *text)
{
    const char *kept = g_string_chunk_insert(file->strings, text);
    g_free(text);
    return kept;
}

void capture_file_add_refusal(struct capture_file *file, const char *id, const char *message, struct refusal refusal)
{
    vec_push(&file->facts.caveats, (struct caveat){id, message, g_string_chunk_insert(file->strings, refusal.cause),
                                                   g_string_chunk_insert(file->strings, refusal.cure)});
}

void capture_file_describe_start(struct capture_file *file)
{
    struct recording_facts *facts = &file->facts;
    facts->run = targets_describe(file->plan, file->strings);
    facts->real_ns = clock_read_ns(CLOCK_REALTIME);
    facts->start_ns = facts->snapshot_ns = clock_now_ns();
    facts->monotonic_ns = clock_read_ns(CLOCK_MONOTONIC);
    facts->boot_ns = clock_read_ns(CLOCK_BOOTTIME);
    if (file->plan->delay_ns) {
        char *message = g_strdup_printf("The first %s were not sampled", text_duration(file->plan->delay_ns).text);
        vec_push(&facts->caveats, (struct caveat){CAVEAT_DELAYED, capture_file_keep(file, message), "-D asked for that",
                                                  "Time and Usage are of the whole run"});
    }
    if (file->plan->skips_new_tasks)
        vec_push(&facts->caveats, (struct caveat){CAVEAT_NOT_INHERITED, "New threads and processes were not sampled",
                                                  "-i asked for that", "Time and Usage include them"});
}

bool capture_file_create(struct capture_file *file, GError **error)
{
    file->recorder = recorder_start(file->plan->output, &file->events, &file->facts, error);
    if (!file->recorder)
        return false;
    recorder_follow_detours(file->recorder, file->plan->detours);
    if (file->plan->delay_ns)
        recorder_leave_out_before(file->recorder, clock_now_ns() + file->plan->delay_ns);
    return true;
}

void capture_file_withdraw(struct capture_file *file)
{
    recorder_stop(file->recorder, NULL);
    perf_writer_withdraw(recorder_writer(file->recorder));
}

void capture_file_close(struct capture_file *file, const struct child *child)
{
    if (child && child->has_exited) {
        file->facts.run.has_exit_status = true;
        file->facts.run.exit_status = child_exit_status(child);
    }
    bool is_written = recorder_stop(file->recorder, &file->write_error);
    VEC_EACH(rank, recorder_ranks(file->recorder))
        vec_push(&file->facts.ranks, *rank);
    if (is_written)
        perf_writer_finish(recorder_writer(file->recorder), NULL, &file->write_error);
}

static bool read_into(struct capture_file *file, const struct read_options *reading, struct run *run, GError **error)
{
    g_autoptr(GBytes) bytes = file_map_read_only(perf_writer_fd(recorder_writer(file->recorder)), error);
    g_autoptr(GHashTable) images = live_binaries_images(recorder_binaries(file->recorder));
    struct read_options options = *reading;
    options.known_images = images;
    struct input input = {file->plan->output, bytes, true, clock_read_ns(CLOCK_REALTIME)};
    if (!bytes || !run_read_input(run, &input, &options, error))
        return false;
    live_binaries_keep_held(recorder_binaries(file->recorder), &run->profile);
    profile_name_locations(&run->profile, DETAIL_SOURCE);
    return true;
}

static bool add_names(struct capture_file *file, struct run *run, GError **error)
{
    byte_buffer names = {0};
    names_section_encode(&run->profile, &names);
    bool is_written = perf_writer_finish(recorder_writer(file->recorder), &names, error);
    vec_clear(&names);
    return is_written;
}

bool capture_file_read_back(struct capture_file *file, const struct read_options *reading, struct run *run,
                            struct record_outcome *outcome, GError **error)
{
    bool is_written = !file->write_error;
    if (!is_written)
        g_propagate_error(error, g_steal_pointer(&file->write_error));
    outcome->exit_status = file->facts.run.exit_status;
    outcome->has_file = reading && read_into(file, reading, run, is_written ? error : NULL);
    is_written = is_written && (outcome->has_file || !reading) && add_names(file, run, error);
    outcome->file_size = (uint64_t)lseek(perf_writer_fd(recorder_writer(file->recorder)), 0, SEEK_END);

    g_autoptr(GError) problem = NULL;
    if (!live_binaries_finish(recorder_binaries(file->recorder), &problem))
        run_add_caveat(run, (struct caveat){"store_failed", "A binary was not kept in the build-id store",
                                            problem->message, "the recording still carries its function names"});
    return is_written;
}

#include "formats/rank_file.h"

#include "base/count_folder.h"
#include "base/error.h"
#include "base/file.h"
#include "formats/perf/facts.h"
#include "formats/stat/writer.h"
#include "formats/zones/contents.h"
#include "formats/zones/reader.h"

enum {
    HEAD_SIZE = 1 << 16, /* text files have the tag in it, before all but the command */
    SAMPLED_SIZE = 4096,
};

struct rank_file {
    struct rank_tag tag;
    uint64_t fingerprint;
    bool is_schedule;
    int exit_status; /* 0 where the format tells it only at the end */
};

static bool identify_perf(const struct input *input, struct rank_file *file)
{
    struct perf_file perf;
    perf_file_init(&perf, input->bytes, false);
    g_autoptr(GStringChunk) strings = g_string_chunk_new(256);
    struct recording_facts facts = {0};
    bool is_ours;
    bool is_tagged = perf_file_open(&perf, NULL) && recording_facts_read(&perf, &facts, strings, &is_ours, NULL) &&
                     rank_tag_parse(facts.run.rank, &file->tag);
    file->is_schedule = facts.cpus.count;
    file->exit_status = facts.run.exit_status;
    recording_facts_clear(&facts);
    perf_file_clear(&perf);
    return is_tagged;
}

static bool identify_zones(const struct input *input, struct rank_file *file)
{
    g_auto(zone_contents) contents = {0};
    bool is_tagged = zone_contents_read(&contents, input, NULL) && rank_tag_parse(contents.facts.rank, &file->tag);
    file->exit_status = contents.facts.exit_status;
    return is_tagged;
}

static bool identify_text(const char *text, size_t size, struct rank_file *file)
{
    static const char *const starts[] = {"desc: " CALLGRIND_RANK_DESCRIPTION, STAT_NOTE "\"rank\" : \""};
    for (const char *line = text, *end; line < text + MIN(size, HEAD_SIZE); line = end + 1) {
        if (!(end = memchr(line, '\n', MIN(size - (size_t)(line - text), 64 * HEAD_SIZE))))
            break;
        for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
            size_t length = strlen(starts[i]);
            if ((size_t)(end - line) > length && memcmp(line, starts[i], length) == 0) {
                g_autofree char *rest = g_strndup(line + length, (size_t)(end - line) - length);
                return rank_tag_parse(rest, &file->tag);
            }
        }
    }
    return false;
}

/* The headers and totals of a rank's files differ, so their ends are enough. */
static uint64_t fingerprint_of(const uint8_t *bytes, size_t size)
{
    size_t length = MIN(size, SAMPLED_SIZE);
    g_autoptr(GBytes) head = g_bytes_new_static(bytes, length);
    g_autoptr(GBytes) tail = g_bytes_new_static(bytes + size - length, length);
    return id_pair(g_bytes_hash(head), g_bytes_hash(tail)) + size;
}

static bool identify(const struct input *input, struct rank_file *file)
{
    size_t size;
    const void *bytes = g_bytes_get_data(input->bytes, &size);
    *file = (struct rank_file){0};
    bool is_tagged = perf_file_is(input->bytes)   ? identify_perf(input, file)
                     : zone_file_is(input->bytes) ? identify_zones(input, file)
                                                  : size && identify_text(bytes, size, file);
    if (is_tagged)
        file->fingerprint = fingerprint_of(bytes, size);
    return is_tagged;
}

static bool read_untagged(struct run *run, const struct input *input, const struct read_options *options,
                          format_reader *read, GError **error)
{
    size_t processes = run->profile.processes.count;
    size_t lanes = run->timeline.zones.lanes.count;
    size_t rounds = run->counters.round;
    size_t ranks = run->job.ranks.count + run->job.left_out;
    if (!read(run, input, options, error))
        return false;
    if (job_adopt_processes(run, processes) || run->job.ranks.count + run->job.left_out > ranks)
        return true;
    run->job.has_strangers |= run->profile.processes.count > processes || run->timeline.zones.lanes.count > lanes ||
                              run->counters.round > rounds;
    return true;
}

static bool read_tagged(struct run *run, const struct input *input, const struct read_options *options,
                        format_reader *read, const struct rank_file *file, GError **error)
{
    struct rank_reading reading;
    if (!job_begin_file(run, &file->tag, file->fingerprint, &reading, error))
        return false;
    bool is_read = true;
    if (file->is_schedule && run->schedule)
        run_add_caveat(run, (struct caveat){"one_schedule", "The schedule is that of the first rank's file",
                                            "a report takes one scheduler trace", "choose another with --rank"});
    else if (!options->copy)
        is_read = read(run, input, options, error);
    job_end_file(run, &reading);
    run->job.ranks.items[reading.position].exit_status |= file->exit_status;
    return is_read;
}

bool rank_file_read(struct run *run, const struct input *input, const struct read_options *options, format_reader *read,
                    GError **error)
{
    struct rank_file file;
    bool is_tagged = identify(input, &file);
    if (is_tagged && !filter_takes_rank(&options->filter, file.tag.rank)) {
        run->file_count--;
        run->job.left_out++;
        return true;
    }
    if (!(is_tagged ? read_tagged(run, input, options, read, &file, error)
                    : read_untagged(run, input, options, read, error)))
        return false;
    if (run->job.has_strangers && run->job.ranks.count)
        return fail(error, "the ranks of a job and files of no rank do not add up to one run; give them apart");
    if (options->copy)
        return options->copy(input, is_tagged ? &file.tag : NULL, options->context, error);
    return !options->drain || options->drain(run, true, options->context, error);
}

bool path_is_of_rank(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    if (is_rank_name(name))
        return true;
    g_autoptr(GPtrArray) files = g_file_test(path, G_FILE_TEST_IS_DIR) ? folder_files(path, NULL) : NULL;
    if (files)
        return files->len && path_is_of_rank(files->pdata[0]);
    g_autoptr(GBytes) bytes = file_map_path(path);
    return bytes && identify(&(struct input){.name = path, .bytes = bytes}, &(struct rank_file){0});
}

#include "cli/input.h"

#include "analysis/trust.h"
#include "base/file.h"
#include "cli/commands.h"
#include "cli/progress.h"
#include "model/naming.h"
#include "pmu/cpu_model.h"
#include "render/render.h"

#include <sys/stat.h>
#include <unistd.h>

static bool take_path(void *field, const char *text, G_GNUC_UNUSED GError **error)
{
    append_word(field, text);
    return true;
}

static bool take_time_range(void *field, const char *text, GError **error)
{
    struct sample_filter *filter = field;
    g_auto(GStrv) ends = g_strsplit(text, ",", -1);
    if (g_strv_length(ends) != 2)
        return fail_as(error, ERROR_USAGE, "give a start and an end, such as 1.5s,2s; either may be left out");
    if ((*g_strstrip(ends[0]) && !parse_duration(ends[0], &filter->from_ns, error)) ||
        (*g_strstrip(ends[1]) && !parse_duration(ends[1], &filter->until_ns, error)))
        return false;
    return !*ends[1] || filter->until_ns > filter->from_ns ||
           fail_as(error, ERROR_USAGE, "the end must follow the start");
}

static bool take_cpus_or_model(void *field, const char *text, GError **error)
{
    struct input_settings *settings = field;
    if (strspn(text, G_CSET_DIGITS ",- ") == strlen(text))
        return take_cpus(&settings->read.filter.cpus, text, error);
    settings->cpu_model = text;
    return cpu_model_named(text, error);
}

static bool take_ranks(void *field, const char *text, GError **error)
{
    number_list *ranges = field;
    g_auto(GStrv) parts = g_strsplit(text, ",", -1);
    bool is_valid = *parts;
    for (char **part = parts; is_valid && *part; part++) {
        guint64 first = 0;
        guint64 last = 0;
        is_valid = parse_range(*part, INT32_MAX, &first, &last);
        vec_push(ranges, (uint32_t)first);
        vec_push(ranges, (uint32_t)last);
    }
    return is_valid || fail_as(error, ERROR_USAGE, "'%s' is not a list of ranks; write it like 0,2-5", text);
}

static bool take_existing_path(void *field, const char *text, GError **error)
{
    return take_text(field, text, error) && (access(text, R_OK) == 0 || fail_errno(error, "%s", text));
}

#define FIELD(name) offsetof(struct input_settings, name)

const struct option_spec input_options[] = {
    OPTION_HEADING("Files"),
    {"input", 'i', "FILE", take_path, FIELD(paths), .help = "a file to read; the same as giving FILE"},
    {"output", 'o', "FILE", take_text, FIELD(output), .help = "write to FILE instead of standard output"},
    OPTION_HEADING("Filters"),
    {"event", 'e', "EVENT,...", take_events, FIELD(read.filter.events), .help = "only these events"},
    {"process", 'p', "NAME|PID,...", take_words, FIELD(read.filter.processes),
     .help = "only these processes (also --pid)"},
    {"pid", 0, "PID", take_words, FIELD(read.filter.processes), .help = NULL},
    {"thread", 't', "NAME|TID,...", take_words, FIELD(read.filter.threads),
     .help = "only these threads (also --tid, --comms)"},
    {"tid", 0, "TID", take_words, FIELD(read.filter.threads), .help = NULL},
    {"comms", 'c', "NAME", take_words, FIELD(read.filter.threads), .help = NULL},
    {"module", 0, "NAME,...", take_words, FIELD(read.filter.modules),
     .help = "only samples in these modules (also --dsos)"},
    {"dsos", 'd', "NAME", take_words, FIELD(read.filter.modules), .help = NULL},
    {"cpu", 'C', "LIST|MODEL", take_cpus_or_model, 0,
     .help = "only these CPUs, such as 0,2-5; for counters, the core, such as hip09"},
    {"rank", 0, "LIST", take_ranks, FIELD(read.filter.rank_ranges), .help = "only these ranks of a job, such as 0,2-5"},
    {"time", 0, "FROM,TO", take_time_range, FIELD(read.filter),
     .help = "only this stretch from the start, such as 1.5s,2s"},
    OPTION_HEADING("Names"),
    {"symfs", 0, "DIR", take_existing_path, FIELD(read.search.symfs), .help = "look for binaries under DIR"},
    {"kallsyms", 0, "FILE", take_existing_path, FIELD(read.search.kallsyms),
     .help = "the recorded kernel's /proc/kallsyms"},
    {"vmlinux", 'k', "FILE", take_existing_path, FIELD(read.search.vmlinux), .help = "the recorded kernel's ELF file"},
    {"names", 0, "FILE", take_existing_path, FIELD(read.mark_names),
     .help = "the #defines that name the ids of hl_mark() or of MesaTracer"},
    {"no-demangle", 0, NULL, take_flag, FIELD(keeps_mangled_names), .help = "show names as the linker has them"},
    {"no-inline", 0, NULL, take_flag, FIELD(hides_inlined), .help = "count inlined functions as part of their callers"},
    {"demangle", .take = take_nothing},
    {"inline", .take = take_nothing},
    {"force", 'f', .take = take_nothing},
    {0},
};

void input_settings_clear(struct input_settings *settings)
{
    filter_clear(&settings->read.filter);
    g_strfreev(settings->read.lwpf_events);
    g_strfreev(settings->paths);
}

bool paths_are_same_file(const char *path, const char *other)
{
    struct stat a;
    struct stat b;
    return other && stat(path, &a) == 0 && stat(other, &b) == 0 && file_is_same(&a, &b);
}

bool input_choose_files(struct input_settings *settings, char *const *operands, GError **error)
{
    for (char *const *path = operands; *path; path++)
        append_word(&settings->paths, *path);
    if (!settings->paths) {
        bool has_only_perfs = access(DEFAULT_FILE, F_OK) != 0 && access("perf.data", F_OK) == 0;
        append_word(&settings->paths, has_only_perfs ? "perf.data" : DEFAULT_FILE);
    }
    for (char **path = settings->paths; *path; path++)
        if (paths_are_same_file(*path, settings->output))
            return fail_as(error, ERROR_USAGE, "%s is the recording itself; writing to it would destroy it", *path);
    return true;
}

static void show_progress(double fraction, G_GNUC_UNUSED void *context)
{
    progress_set("Reading", fraction);
}

struct run *input_read(struct input_settings *settings, GError **error)
{
    g_autoptr(recorded_run) run = run_new();
    run->profile.keeps_threads_apart = settings->keeps_threads_apart;
    run->profile.keeps_mangled_names = settings->keeps_mangled_names;
    run->profile.hides_inlined = settings->hides_inlined;
    run->timeline.tracks.are_wanted = settings->keeps_tracks;
    run->timeline.tracks.keeps_sched_events = settings->keeps_sched_events;
    run->profile.log.is_wanted = settings->keeps_samples;
    settings->read.progress = show_progress;
    /* Samples that go to the terminal are their own sign of progress. */
    if (!settings->read.take_samples || settings->output || !isatty(STDOUT_FILENO))
        progress_start();
    bool is_read = run_read_all(run, settings->paths, g_strv_length(settings->paths), &settings->read, error);
    if (is_read && !run->facts.file && run->counters.cpu_id)
        is_read = fail(error, "%s only describes a CPU; give the counts beside it", *settings->paths);
    if (is_read && settings->read.filter.rank_ranges.count && !run->job.ranks.count)
        is_read = fail(error, "%s has none of the ranks that --rank names", *settings->paths);
    if (!settings->read.filter.rank_ranges.count)
        job_note_gaps(run);
    run_end_reading(run);
    progress_set("Finding names", -1);
    if (is_read && !settings->read.take_samples)
        profile_name_locations(&run->profile, DETAIL_SOURCE);
    progress_stop();
    return is_read ? g_steal_pointer(&run) : NULL;
}

void input_expect_file(const char *path)
{
    enum {
        LARGE_FILE_BYTES = 256 << 10
    };
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size >= LARGE_FILE_BYTES)
        memory_prefer_huge_heap();
}

struct run *input_read_for_good(struct input_settings *settings, GError **error)
{
    static struct run *volatile run;
    input_expect_file(*settings->paths);
    return run = input_read(settings, error);
}

void input_warn_of_damage(const struct run *run)
{
    g_autoptr(report_document) document = document_new();
    trust_add_caveats(document, run, SEVERITY_WARNING);
    struct text_style style = text_style_for(stderr);
    render_text(document, &style, stderr);
}

FILE *output_open(const char *path, GError **error)
{
    return output_is_standard(path) ? stdout : file_create_private(path, error);
}

bool output_close(FILE *out, const char *path, GError **error)
{
    bool is_written = fflush(out) == 0 && !ferror(out);
    if (out != stdout)
        is_written = fclose(out) == 0 && is_written;
    return is_written || fail_errno(error, "cannot write %s", path ? path : "the output");
}

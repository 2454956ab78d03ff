#include "cli/recording.h"

#include "analysis/access_totals.h"
#include "cli/commands.h"
#include "cli/event_choice.h"
#include "cli/page_output.h"
#include "cli/progress.h"
#include "cli/rank_output.h"

#include <signal.h>
#include <unistd.h>

static bool take_frequency(void *field, const char *text, GError **error)
{
    *(uint64_t *)field = HIGHEST_FREQUENCY;
    return strcmp(text, "max") == 0 || parse_count(text, field, error);
}

static bool take_call_graph(void *field, const char *text, GError **error)
{
    struct record_plan *plan = field;
    g_auto(GStrv) parts = g_strsplit(text, ",", 2);
    if (!parse_choice(parts[0] ? parts[0] : "", call_graph_names, &plan->call_graph, error))
        return false;
    /* After fp, perf's number is a depth, which the kernel limits anyway. */
    plan->stack_bytes = 0;
    if (!parts[1] || plan->call_graph == CALL_GRAPH_FP)
        return true;
    if (!parse_count(parts[1], &plan->stack_bytes, error))
        return false;
    if (plan->stack_bytes > MAX_STACK_BYTES + 8)
        return fail_as(error, ERROR_USAGE, "the kernel copies at most %d bytes of a stack", MAX_STACK_BYTES);
    plan->stack_bytes = MIN((plan->stack_bytes + 7) / 8 * 8, MAX_STACK_BYTES);
    return true;
}

/* As in perf: a number of pages, or of bytes if it has a unit; rounded up to a power of two. */
static bool take_ring_size(void *field, const char *text, GError **error)
{
    uint64_t size;
    if (!parse_count(text, &size, error))
        return false;
    if (g_ascii_isdigit(text[strlen(text) - 1]))
        size = MIN(size, UINT32_MAX) * (uint64_t)getpagesize();
    *(uint64_t *)field = UINT64_C(1) << g_bit_storage(CLAMP(size, 2, UINT64_C(1) << 30) - 1);
    return true;
}

static bool take_ring_sizes(void *field, const char *text, GError **error)
{
    struct record_plan *plan = field;
    const char *comma = strchr(text, ',');
    g_autofree char *first = g_strndup(text, strcspn(text, ","));
    return (comma == text || take_ring_size(&plan->ring_bytes, first, error)) &&
           (!comma || take_ring_size(&plan->aux_bytes, comma + 1, error));
}

static bool take_stacks(void *field, G_GNUC_UNUSED const char *text, G_GNUC_UNUSED GError **error)
{
    enum call_graph *call_graph = field;
    *call_graph = *call_graph == CALL_GRAPH_NONE ? CALL_GRAPH_AUTO : *call_graph;
    return true;
}

/* perf needs -k mono to match samples with a JIT's dump. We match them without it. */
static bool take_clock(G_GNUC_UNUSED void *field, const char *text, GError **error)
{
    return g_regex_match_simple("^(1|4|raw|(clock_)?mono(tonic)?(_raw)?)$", text, G_REGEX_CASELESS, 0) ||
           fail_as(error, ERROR_USAGE, "times are always those of CLOCK_MONOTONIC_RAW");
}

#define FIELD(name) offsetof(struct recording_settings, name)

const struct option_spec recording_options[] = {
    {"output", 'o', "FILE", take_text, FIELD(plan.output),
     .help = "write to FILE, not " DEFAULT_FILE "; an old one becomes FILE.old"},
    {"event", 'e', "EVENT,...", take_events, FIELD(plan.events),
     .help = "what to sample (cycles, else cpu-clock), or a preset: cache, branch, tlb or stalls"},
    {"all-user", 0, NULL, take_flag, FIELD(plan.skips_kernel),
     .help = "leave out the kernel, as :u after each event does"},
    {"freq", 'F', "HZ", take_frequency, FIELD(plan.frequency),
     .help = "samples a second for each running thread (999), or max"},
    {"count", 'c', "N", take_count, FIELD(plan.period), .help = "sample every N events instead"},
    {"call-graph", 0, "MODE", take_call_graph, FIELD(plan),
     .help = "auto (the default), fp, dwarf[,BYTES], lbr or none", .choices = call_graph_names},
    {NULL, 'g', NULL, take_stacks, FIELD(plan.call_graph), .help = "record stacks (the default, except in mem)"},
    {"off-cpu", 0, NULL, take_flag, FIELD(plan.records_waits),
     .help = "also record where threads wait, and for how long"},
    {"data", 'd', NULL, take_flag, FIELD(plan.samples_memory),
     .help = "also record data addresses, where the event has them"},
    {"branch-any", 'b', NULL, take_branch_filter, FIELD(plan.branch_types),
     .help = "also record the latest taken branches with each sample"},
    {"branch-filter", 'j', "KIND,...", take_branch_filter, FIELD(plan.branch_types),
     .help = "only these: any, cond, any_call, any_ret, ind_call, u, k, ...", .choices = branch_filter_names},
    {"pid", 'p', "PID,...", take_numbers, FIELD(plan.processes), .help = "sample running processes"},
    {"tid", 't', "TID,...", take_numbers, FIELD(plan.threads), .help = "sample running threads"},
    {"all-cpus", 'a', NULL, take_flag, FIELD(plan.all_cpus), .help = "sample the whole machine"},
    {"cpu", 'C', "LIST", take_cpus, FIELD(plan.cpus), .help = "sample whatever runs on these CPUs, such as 0,2-5"},
    {"duration", 0, "TIME", take_duration, FIELD(plan.duration_ns),
     .help = "stop after TIME, such as 30s, and end the command"},
    {"sampler", 0, "KIND", .offset = FIELD(plan.sampler), .help = "auto (the default), perf or ptrace",
     .choices = sampler_names},
    {"mmap-pages", 'm', "SIZE[,SIZE]", take_ring_sizes, FIELD(plan),
     .help = "each CPU's ring, and SPE's, in pages or such as 8M"},
    {"quiet", 'q', NULL, take_flag, FIELD(is_quiet), .help = "print nothing but errors"},
    /* What these of perf's ask for is always done. */
    {"compression-level", 'z', "[N]", .take = take_nothing},
    {"timestamp", 'T', .take = take_nothing},
    {"sample-cpu", .take = take_nothing},
    {"clockid", 'k', "CLOCK", .take = take_clock},
    {"period", 'P', .take = take_nothing},
    {"raw-samples", 'R', .take = take_nothing},
    {"buildid-all", .take = take_nothing},
    {"buildid-mmap", .take = take_nothing},
    /* And these tune perf's own workings. */
    {"no-buildid", 'B', .take = take_nothing},
    {"no-buildid-cache", 'N', .take = take_nothing},
    {"aio", 0, "[N]", .take = take_nothing},
    {"per-thread", .take = take_nothing},
    {"verbose", 'v', .take = take_nothing},
    {0},
};

const struct option_spec narrowing_options[] = {
    {"delay", 'D', "MS", take_delay, FIELD(plan.delay_ns),
     .help = "leave out the start, in milliseconds or such as 2s"},
    {"no-inherit", 'i', NULL, take_flag, FIELD(plan.skips_new_tasks),
     .help = "leave out the threads and processes that the command starts"},
    {0},
};

void target_clear(struct record_plan *plan)
{
    vec_clear(&plan->processes);
    vec_clear(&plan->threads);
    vec_clear(&plan->cpus);
    g_strfreev(plan->events);
}

void recording_settings_clear(struct recording_settings *settings)
{
    target_clear(&settings->plan);
}

bool target_settle(struct record_plan *plan, char *const *command, GError **error)
{
    plan->command = *command ? command : NULL;
    if (!plan->output)
        plan->output = DEFAULT_FILE;
    if (!plan->command && plan_measures_command(plan))
        return fail_as(error, ERROR_USAGE, "give a command after --, or running processes with -p, or -a for all");
    if (plan->all_cpus && (plan->processes.count || plan->threads.count))
        return fail_as(error, ERROR_USAGE, "-a takes every process, so it does not go with -p or -t");
    if (plan->duration_ns && plan->delay_ns >= plan->duration_ns)
        return fail_as(error, ERROR_USAGE, "--duration counts from the start, so it must be longer than the delay");
    if (strcmp(plan->output, "-") == 0)
        return fail_as(error, ERROR_USAGE, "standard output is the command's; record to a file");
    return true;
}

bool recording_settle(struct recording_settings *settings, char *const *command, GError **error)
{
    struct record_plan *plan = &settings->plan;
    plan->is_rate_chosen = plan->frequency || plan->period;
    if (!target_settle(plan, command, error))
        return false;
    if (plan->frequency && plan->period)
        return fail_as(error, ERROR_USAGE, "give a frequency with -F or a period with -c, not both");
    if (plan->branch_types && plan->call_graph == CALL_GRAPH_LBR)
        return fail_as(error, ERROR_USAGE, "-b and -j need the record that --call-graph lbr would fill with calls");
    if (plan->skips_new_tasks && (plan->records_waits || plan_takes_whole_cpus(plan)))
        return fail_as(error, ERROR_USAGE, "-i does not go with --off-cpu, -a or -C; choose with report --thread");
    g_auto(event_list) events = {0};
    if (!expand_presets(plan, settings->is_quiet, error) || !plan_parse_events(plan, NULL, &events, error))
        return false;
    VEC_EACH(event, &events)
        if (plan->delay_ns && pmu_is_spe(event->pmu))
            return fail_as(error, ERROR_USAGE, "-D does not go with SPE; choose a stretch with report --time");
    VEC_EACH(event, &events)
        for (const struct event_spec *other = events.items; other < event; other++)
            if (strcmp(other->name, event->name) == 0)
                return fail_as(error, ERROR_USAGE, "event '%s' is given twice", event->name);
    return true;
}

static void show_progress(double fraction, G_GNUC_UNUSED void *context)
{
    progress_start();
    progress_set("Finding names", fraction < 1 ? fraction : -1);
}

void recording_run(const struct recording_settings *settings, bool keeps_stacks, struct run *run,
                   struct record_outcome *outcome, GError **error)
{
    const struct record_plan *plan = &settings->plan;
    if (!plan->command && !plan->duration_ns && !settings->is_quiet)
        fputs("Recording; Ctrl-C stops.\n", stderr);
    struct read_options reading = {.drops_callers = !keeps_stacks,
                                   .progress = settings->is_quiet ? NULL : show_progress};
    record(plan, &reading, run, outcome, error);
    progress_stop();
}

int recording_exit(const struct record_outcome *outcome)
{
    if (outcome->was_interrupted) {
        sigset_t interrupt;
        sigemptyset(&interrupt);
        sigaddset(&interrupt, SIGINT);
        signal(SIGINT, SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
        raise(SIGINT);
    }
    return outcome->exit_status;
}

void present_after_command(struct run *run, const struct presentation *presentation, GError **error)
{
    g_autoptr(report_document) document = report_build(run, &presentation->report, error);
    setvbuf(stderr, NULL, _IOFBF, BUFSIZ);
    if (document && presentation->format == FORMAT_TEXT)
        fputc('\n', stderr);
    if (document)
        report_deliver(document, run, presentation, NULL, stderr, error);
    fflush(stderr);
}

int recording_run_and_report(struct recording_settings *settings, struct presentation *presentation, GError **error)
{
    if (!rank_settle_plan(&settings->plan, &settings->is_quiet, error))
        return 0;
    g_autoptr(recorded_run) run = run_new();
    page_prepare_run(presentation, run);
    struct record_outcome outcome;
    recording_run(settings, !settings->is_quiet, run, &outcome, error);
    if (outcome.has_file && !settings->is_quiet) {
        presentation->report.is_about_memory &= run_has_accesses(run);
        present_after_command(run, presentation, *error ? NULL : error);
    }
    return *error ? 0 : recording_exit(&outcome);
}

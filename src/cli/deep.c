#include "cli/deep.h"

#include "analysis/deep/inquiry.h"
#include "analysis/deep/plan.h"
#include "base/clock.h"
#include "base/count_folder.h"
#include "base/output_file.h"
#include "base/rank.h"
#include "base/text.h"
#include "cli/input.h"
#include "cli/kept_input.h"
#include "cli/pass_process.h"
#include "formats/investigation/folder.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

enum {
    DEEP_FREQUENCY = 2999, /* so that a loop with a tenth of a short run can be judged */
    FAULT_SAMPLES = 2000,
    OWN_FAILURE = 125, /* from here on, an exit status means that the command did not run to its end */
};

#define DEFAULT_LIMIT_NS (30 * NS_PER_SECOND)

const struct option_spec deep_options[] = {
    {"deep", 0, NULL, take_flag, offsetof(struct deep_settings, is_wanted),
     .help = "run CMD several times, follow the evidence, and rank what to fix"},
    {"pass-limit", 0, "TIME", take_duration, offsetof(struct deep_settings, limit_ns),
     .help = "with --deep, stop each run but the first after TIME (30s)"},
    {0},
};

struct session {
    const struct record_plan *plan;
    bool is_quiet;
    uint64_t limit_ns;
    struct output_file output;
    struct kept_input *input;
    struct run *run;
    int exit_status;
    int stop_signal;
};

static bool check_plan(const struct record_plan *plan, GError **error)
{
    if (!plan_measures_command(plan))
        return fail_as(error, ERROR_USAGE,
                       "--deep runs a command several times, so it does not go with -p, -t, -a or -C");
    if (plan->delay_ns || plan->skips_new_tasks || plan->skips_kernel)
        return fail_as(error, ERROR_USAGE, "--deep weighs whole runs, so it does not go with -D, -i or --all-user");
    if (rank_of_self())
        return fail_as(error, ERROR_USAGE,
                       "--deep cannot run one rank of a job again; run the program without its launcher");
    if (plan->events || plan->period || plan->branch_types || plan->records_waits || plan->samples_memory ||
        plan->call_graph == CALL_GRAPH_NONE)
        return fail_as(
            error, ERROR_USAGE,
            "--deep chooses what to record, so it does not go with -e, -c, -b, -d, --off-cpu or --call-graph none");
    return true;
}

/* The user's options that hold for every pass with stacks. */
static char *sampling_words(const struct record_plan *plan, enum sampler_choice sampler)
{
    GString *words = g_string_new(NULL);
    g_string_printf(words, "--sampler %s --call-graph %s", sampler_names[sampler], call_graph_names[plan->call_graph]);
    if (plan->stack_bytes)
        g_string_append_printf(words, ",%" PRIu64, plan->stack_bytes);
    if (plan->ring_bytes)
        g_string_append_printf(words, " -m %" PRIu64, plan->ring_bytes / (uint64_t)getpagesize());
    return g_string_free(words, FALSE);
}

static char *pass_words(const struct session *session, enum pass_kind kind)
{
    /* Where the kernel may not be sampled, only a tracer sees the time in system calls. */
    bool needs_tracer = kind == PASS_WAITS && session->run->profile.events.items->excludes_kernel;
    g_autofree char *sampling = sampling_words(session->plan, needs_tracer ? SAMPLER_PTRACE : session->plan->sampler);
    switch (kind) {
    case PASS_WAITS:
        return g_strdup_printf("record --off-cpu %s", sampling);
    case PASS_FAULTS: /* an odd period, so as not to fall into step with the sizes of buffers */
        return g_strdup_printf("record -e page-faults -c %" PRIu64 " %s",
                               (uint64_t)inquiry_count(session->run, "page-faults") / FAULT_SAMPLES | 1, sampling);
    case PASS_TOPDOWN:
        return g_strdup("stat -M health,topdown");
    case PASS_CACHES:
        return g_strdup("record -e cache --call-graph none");
    case PASS_BRANCHES:
        return g_strdup("record -e branch --call-graph none");
    case PASS_MEMORY:
        return g_strdup("mem --preset loads");
    case PASS_BANDWIDTH:
        return g_strdup("stat -M bandwidth");
    default:
        return g_strdup("count --cache-sim=yes --branch-sim=yes");
    }
}

static bool run_hotlens(struct session *session, const char *words, const char *output, struct pass_process *process,
                        GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_auto(GStrv) options = g_strsplit(words, " ", -1);
    g_strv_builder_add(builder, "hotlens");
    g_strv_builder_addv(builder, (const char **)options);
    g_strv_builder_add_many(builder, "-q", "-o", output, "--", NULL);
    g_strv_builder_addv(builder, (const char **)session->plan->command);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    process->argv = argv;
    bool has_run = pass_process_run(process, error);
    process->argv = NULL;
    session->stop_signal = process->stop_signal;
    return has_run;
}

/* False without an error if the first pass has said itself why it could not run. */
static bool run_first(struct session *session, bool keeps_tracks, GError **error)
{
    const struct record_plan *plan = session->plan;
    g_autofree char *sampling = sampling_words(plan, plan->sampler);
    g_autoptr(GString) words = g_string_new(NULL);
    g_string_printf(words, "profile %s -F %" PRIu64, sampling,
                    plan->frequency ? MIN(plan->frequency, INT32_MAX) : DEEP_FREQUENCY);
    if (plan->duration_ns)
        g_string_append_printf(words, " --duration %" PRIu64 "ns", plan->duration_ns);
    g_autofree char *path = g_build_filename(session->output.path, TRACE_SAMPLES_FILE, NULL);
    struct pass_process process = {.input_fd = kept_input_first(session->input)};
    bool has_run = run_hotlens(session, words->str, path, &process, error);
    kept_input_end_first(session->input);
    session->exit_status = process.exit_status;
    if (!has_run || access(path, F_OK) != 0) {
        count_folder_remove(session->output.path);
        output_file_withdraw(&session->output);
        return false;
    }
    struct input_settings input = {
        .paths = (char *[]){path, NULL}, .keeps_threads_apart = keeps_tracks, .keeps_tracks = keeps_tracks};
    session->run = input_read(&input, error);
    return session->run;
}

static char *failure_text(const struct session *session, const struct pass_process *process)
{
    g_autofree char *log = NULL;
    g_file_get_contents(process->log, &log, NULL, NULL);
    const char *own = log && process->exit_status >= OWN_FAILURE ? g_strrstr(log, "hotlens: ") : NULL;
    if (own)
        return g_strndup(own + strlen("hotlens: "), strcspn(own, "\n") - strlen("hotlens: "));
    return g_strdup_printf("the program ended with exit status %d, and with %d the first time", process->exit_status,
                           session->exit_status);
}

static const char *obstacle_to_passes(struct session *session)
{
    if (session->stop_signal)
        return "the investigation was interrupted";
    if (session->exit_status >= OWN_FAILURE)
        return "the first run did not end normally, so the program was not run again";
    return kept_input_again(session->input) < 0 ? "standard input was too large to keep; redirect it from a file"
                                                : NULL;
}

static bool run_pass(struct session *session, enum pass_kind kind, GError **error)
{
    struct pass *pass = &session->run->investigation->passes[kind];
    if ((pass->problem = g_strdup(obstacle_to_passes(session))))
        return true;
    if (!session->is_quiet)
        fprintf(stderr, "hotlens: running it again for %s, because %s\n", pass_names[kind].title, pass->reason);
    g_autofree char *words = pass_words(session, kind);
    g_autofree char *path = pass_path(session->output.path, kind);
    g_autofree char *log = g_strconcat(path, ".log", NULL);
    struct pass_process process = {.input_fd = kept_input_again(session->input), .log = log, session->limit_ns};
    if (!run_hotlens(session, words, path, &process, error))
        return false;
    pass->was_cut = process.was_cut;
    if (process.exit_status == session->exit_status || process.was_cut)
        pass_read(session->run->investigation, session->output.path, kind, &(struct symbol_search){0});
    else
        pass->problem = failure_text(session, &process);
    unlink(log);
    return true;
}

static bool investigate(struct session *session, const struct report_options *options, GError **error)
{
    struct investigation *investigation = session->run->investigation = investigation_new();
    for (enum pass_kind kind; (kind = plan_next_pass(session->run, options)) != PASS_COUNT;)
        if (!run_pass(session, kind, error) || !investigation_save_index(investigation, session->output.path, error))
            return false;
    return investigation_save_index(investigation, session->output.path, error);
}

static bool make_folder(struct session *session, GError **error)
{
    if (!output_file_create(&session->output, session->plan->output, error) ||
        !output_file_become_folder(&session->output, error))
        return false;
    g_autofree char *passes = g_build_filename(session->output.path, PASSES_FOLDER, NULL);
    struct investigation *empty = investigation_new();
    bool is_made = (g_mkdir_with_parents(passes, 0700) == 0 || fail_errno(error, "cannot create %s", passes)) &&
                   investigation_save_index(empty, session->output.path, error);
    investigation_free(empty);
    return is_made;
}

int deep_run_and_report(const struct deep_settings *deep, const struct recording_settings *settings,
                        struct presentation *presentation, GError **error)
{
    const struct record_plan *plan = &settings->plan;
    /* JSON or CSV on stderr stays whole, unless a person is reading it. */
    struct session session = {plan, settings->is_quiet || !format_is_brief(presentation->format),
                              deep->limit_ns ? deep->limit_ns : DEFAULT_LIMIT_NS, .output.fd = -1};
    if (plan->duration_ns)
        session.limit_ns = MIN(session.limit_ns, plan->duration_ns);
    if (check_plan(plan, error) && make_folder(&session, error) && (session.input = kept_input_new(error))) {
        if (!session.is_quiet || (!settings->is_quiet && isatty(STDERR_FILENO)))
            fprintf(stderr,
                    "hotlens: --deep will run the program more than once, as the evidence calls for.\n"
                    "Later runs get the same input, their output is hidden, and each is stopped after %s.\n",
                    text_duration(session.limit_ns).text);
        if (run_first(&session, presentation->format == FORMAT_HTML, error) &&
            investigate(&session, &presentation->report, error) && !settings->is_quiet) {
            present_after_command(session.run, presentation, error);
        }
    }
    run_free(session.run);
    kept_input_free(session.input);
    output_file_clear(&session.output);
    if (session.stop_signal && session.stop_signal != SIGINT && !session.exit_status)
        return 128 + session.stop_signal;
    return *error ? 0
                  : recording_exit(&(struct record_outcome){.exit_status = session.exit_status,
                                                            .was_interrupted = session.stop_signal == SIGINT});
}

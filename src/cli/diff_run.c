#include "cli/diff_run.h"

#include "base/clock.h"
#include "base/count_folder.h"
#include "base/janitor.h"
#include "base/spawn.h"
#include "base/text.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FIRST_LOOK = 6,   /* pairs */
    SHOWN_LOG = 2000, /* bytes of a failed command's messages */
};

static const char *const side_names[] = {"before", "after"};
static const int stopping_signals[] = {SIGINT, SIGTERM, SIGHUP};

struct session {
    const struct run_plan *plan;
    struct input_settings *input;
    struct comparison *comparison;
    char **tool;
    char **words[SIDE_COUNT];
    char *scratch;
    struct janitor janitor;
    uint64_t started_ns;
    size_t pairs, next_look;
    size_t pairs_at_change; /* when a change was first seen; 0 for none */
};

static volatile sig_atomic_t stop_signal;
static volatile sig_atomic_t running_pid;

/* A terminal sends its Ctrl-C to the whole group itself. */
static void note_stop(int number, siginfo_t *info, G_GNUC_UNUSED void *context)
{
    stop_signal = number;
    if (running_pid && info->si_code != SI_KERNEL)
        kill(running_pid, number);
}

static void catch_stops(bool catches)
{
    struct sigaction action = {.sa_sigaction = note_stop, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (size_t i = 0; i < G_N_ELEMENTS(stopping_signals); i++)
        if (signal(stopping_signals[i], SIG_DFL) == SIG_IGN)
            signal(stopping_signals[i], SIG_IGN);
        else if (catches)
            sigaction(stopping_signals[i], &action, NULL);
}

struct run *diff_read(struct input_settings *input, const char *path, GError **error)
{
    struct input_settings own = *input;
    own.paths = (char *[]){(char *)path, NULL};
    return input_read(&own, error);
}

static bool needs_shell(const char *command)
{
    return strpbrk(command, "|&;<>()$`*?[{~#!\n") || memchr(command, '=', strcspn(command, " "));
}

static bool parse_commands(struct session *session, GError **error)
{
    static const char *const tools[] = {"profile", "record", "count", "stat", "mem", "sched", "trace", NULL};
    const struct run_plan *plan = session->plan;
    const char *tool = plan->tool           ? plan->tool
                       : plan->needs_stacks ? "profile -F 4999"
                                            : "profile -F 4999 --call-graph none";
    if (!g_shell_parse_argv(tool, NULL, &session->tool, NULL) || !g_strv_contains(tools, session->tool[0]))
        return fail_as(error, ERROR_USAGE, "--with takes profile, count, stat, mem, sched or trace, and its options");
    /* If one has the cost of a shell, so has the other. */
    bool has_shell = needs_shell(plan->commands[BEFORE]) || needs_shell(plan->commands[AFTER]);
    EACH_SIDE(side) {
        if (!g_shell_parse_argv(plan->commands[side], NULL, &session->words[side], NULL))
            return fail_as(error, ERROR_USAGE, "'%s' is not a command", plan->commands[side]);
        if (has_shell) {
            g_strfreev(session->words[side]);
            session->words[side] = g_strdupv((char *[]){"/bin/sh", "-c", (char *)plan->commands[side], NULL});
        }
    }
    return true;
}

static bool fail_with_log(const char *command, int status, const char *log_path, GError **error)
{
    g_autofree char *log = NULL;
    size_t size = 0;
    g_file_get_contents(log_path, &log, &size, NULL);
    const char *tail = size ? g_strchomp(log + size - MIN(size, SHOWN_LOG)) : "";
    return fail(error, "'%s' failed with exit status %d, so there is nothing to compare%s%s", command,
                shell_exit_status(status), *tail ? ". Its last words:\n" : "", tail);
}

/* A recorder changes its process's signals and limits, so each run has a process of its own. */
static bool measure(struct session *session, enum side side, const char *output, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, "hotlens");
    g_strv_builder_addv(builder, (const char **)session->tool);
    g_strv_builder_add_many(builder, "-q", "-o", output, "--", NULL);
    g_strv_builder_addv(builder, (const char **)session->words[side]);
    g_auto(GStrv) argv = g_strv_builder_end(builder);

    g_autofree char *log_path = g_build_filename(session->scratch, "log", NULL);
    /* A run that outlives us still writes to the folder, so the janitor waits for it too. */
    struct spawn_plan spawn = {OWN_PROGRAM, argv,
                               environ,     SPAWN_NO_INPUT,
                               log_path,    .shared_fd = session->janitor.pid ? &session->janitor.fd : NULL};
    pid_t pid;
    int cause = spawn_program(&spawn, &pid);
    if (cause)
        return fail(error, "cannot start hotlens %s: %s", session->tool[0], g_strerror(cause));
    int status = 0;
    running_pid = pid;
    bool has_ended = TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid;
    running_pid = 0;
    if (!has_ended)
        return fail_errno(error, "cannot wait for '%s'", session->plan->commands[side]);
    return !status || stop_signal || fail_with_log(session->plan->commands[side], status, log_path, error);
}

static uint64_t elapsed_ns(const struct session *session)
{
    return clock_read_ns(CLOCK_MONOTONIC) - session->started_ns;
}

/* The first pair meets cold caches. It is dropped, unless runs are too long to spare one. */
static bool run_pair(struct session *session, enum side first, bool may_warm_up, GError **error)
{
    const struct run_plan *plan = session->plan;
    g_auto(GStrv) paths = g_new0(char *, SIDE_COUNT + 1);
    EACH_SIDE(side)
        paths[side] = g_strdup_printf("%s/%s/" KEPT_RUN_NAME, plan->keep ? plan->keep : session->scratch,
                                      side_names[side], session->pairs + 1);
    bool is_good =
        measure(session, first, paths[first], error) && (stop_signal || measure(session, !first, paths[!first], error));
    bool counts = is_good && !stop_signal && !(may_warm_up && elapsed_ns(session) < plan->budget_ns / 10);
    EACH_SIDE(side) {
        g_autoptr(recorded_run) run = counts && is_good ? diff_read(session->input, paths[side], error) : NULL;
        is_good &= run || !counts;
        if (run)
            comparison_add(session->comparison, side, run, plan->commands[side]);
        if (!run || !plan->keep)
            folder_remove(paths[side]);
    }
    session->pairs += counts;
    return is_good;
}

/* Once something has changed, the rest gets as many runs again to show itself. Before the first look, a name that is in
 * no run yet may only be a rare function. */
static bool look(struct session *session, bool *is_clear, GError **error)
{
    struct diff_outcome outcome;
    bool is_early = session->pairs < FIRST_LOOK;
    session->next_look += 2 * (1 + session->pairs / 32); /* a look takes longer as the runs add up */
    if (!comparison_judge(session->comparison, &outcome, is_early ? NULL : error))
        return is_early;
    if (is_early || !outcome.has_change)
        session->pairs_at_change = 0;
    else if (!session->pairs_at_change)
        session->pairs_at_change = session->pairs;
    *is_clear = is_early ? outcome.is_exact
                         : outcome.is_clear || (outcome.has_change && session->pairs >= 2 * session->pairs_at_change);
    return true;
}

/* Each two pairs have both orders, so that going first favours neither. */
static bool run_pairs(struct session *session, GError **error)
{
    const struct run_plan *plan = session->plan;
    enum side first = BEFORE;
    for (bool is_first = true, is_done = false; !is_done && !stop_signal; is_first = false) {
        first = session->pairs % 2 ? !first : g_random_boolean();
        uint64_t pair_start_ns = elapsed_ns(session);
        bool is_clear = false;
        if (!run_pair(session, first, is_first, error) ||
            (session->pairs >= session->next_look && !look(session, &is_clear, error)))
            return false;
        uint64_t now_ns = elapsed_ns(session);
        bool has_time = now_ns + (now_ns - pair_start_ns) <= plan->budget_ns || !session->pairs;
        is_done = plan->runs ? session->pairs >= plan->runs : is_clear || !has_time;
        if (is_done && !plan->runs && !is_clear)
            comparison_note_spent_budget(session->comparison, plan->budget_ns);
        if (isatty(STDERR_FILENO))
            fprintf(stderr, "\r\033[KRunning both in turn… %zu each, %s; Ctrl-C gives the answer so far",
                    session->pairs, text_duration(now_ns).text);
    }
    return session->pairs || fail(error, "stopped before both commands had run");
}

static bool make_folders(struct session *session, GError **error)
{
    g_autofree char *scratch = janitor_choose_path(&session->janitor, g_get_tmp_dir(), "hotlens-diff-");
    if (mkdir(scratch, 0700) != 0)
        return fail_errno(error, "cannot create %s", scratch);
    session->scratch = g_steal_pointer(&scratch);
    EACH_SIDE(side) {
        const char *top = session->plan->keep ? session->plan->keep : session->scratch;
        g_autofree char *path = g_build_filename(top, side_names[side], NULL);
        g_autoptr(GDir) folder = g_mkdir_with_parents(path, 0777) == 0 ? g_dir_open(path, 0, NULL) : NULL;
        if (!folder)
            return fail_errno(error, "cannot create %s", path);
        if (g_dir_read_name(folder))
            return fail(error, "%s holds files already; give --keep a new folder", path);
    }
    return true;
}

bool diff_run(const struct run_plan *plan, struct input_settings *input, struct comparison *comparison, GError **error)
{
    struct session session = {plan, input, comparison, .next_look = 2, .started_ns = clock_read_ns(CLOCK_MONOTONIC)};
    comparison_pair_runs(comparison);
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, the kernel discards exit statuses */
    catch_stops(true);
    bool is_run = parse_commands(&session, error) && make_folders(&session, error) && run_pairs(&session, error);
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
    if (session.scratch)
        folder_remove(session.scratch);
    janitor_dismiss(&session.janitor);
    catch_stops(false);
    /* A gate that a CI system cancels has not passed. */
    if (stop_signal && stop_signal != SIGINT)
        raise(stop_signal);
    g_free(session.scratch);
    g_strfreev(session.tool);
    EACH_SIDE(side)
        g_strfreev(session.words[side]);
    return is_run;
}

#include "capture/stat.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/output_file.h"
#include "base/text.h"
#include "capture/counting.h"
#include "capture/targets.h"

#include <math.h>
#include <poll.h>

#define TARGET_CHECK_NS (50 * NS_PER_MS) /* nothing tells of the end of a process that is not our child */

/* Of one count over the repeats, by Welford's method. */
struct average {
    struct count mean;
    double squares;
    unsigned runs;
};

struct session {
    const struct stat_plan *plan;
    const struct stat_output *output;
    struct counting *counting;
    struct run_facts facts;
    struct output_file file;
    off_t file_size;
    GString *pending; /* for the file */
    GError *write_error;
    count_list counts;
    size_t asked_for; /* of `counts` */
    VEC(struct average) averages;
    bool has_started, is_stopped_early, has_ended_in_delay;
};

/* If the file cannot be written, the command still runs to its end. */
static void flush(struct session *session)
{
    GString *pending = session->pending;
    if (!session->write_error && !file_write_at(session->file.fd, pending->str, pending->len, session->file_size))
        fail_errno(&session->write_error, "cannot write %s", session->file.path);
    session->file_size += (off_t)pending->len;
    g_string_truncate(pending, 0);
}

static void write_counts(struct session *session, uint64_t time_ns)
{
    const struct stat_output *output = session->output;
    g_autoptr(GString) echo = g_string_new(NULL);
    for (size_t i = 0; i < session->counts.count; i++) {
        if (i < session->asked_for || !output->is_for_perf_scripts)
            stat_write_count(session->pending, &output->style, &session->counts.items[i], time_ns);
        if (i < session->asked_for && output->echo)
            stat_write_count(echo, &output->echo_style, &session->counts.items[i], time_ns);
    }
    flush(session);
    if (output->echo)
        fputs(echo->str, output->echo);
}

static void read_counts(struct session *session)
{
    session->counts.count = 0;
    session->asked_for = counting_read(session->counting, &session->counts);
}

static void add_to_averages(struct session *session)
{
    vec_extend_to(&session->averages, session->counts.count);
    for (size_t i = 0; i < session->counts.count; i++) {
        const struct count *count = &session->counts.items[i];
        struct average *average = &session->averages.items[i];
        struct count *mean = &average->mean;
        if (!average->runs)
            *mean = *count;
        if (count->state != COUNT_MEASURED || strcmp(count->event, mean->event) != 0)
            continue;
        double step = count->value - mean->value;
        mean->value += step / ++average->runs;
        mean->missed += (count->missed - mean->missed) / average->runs;
        mean->running_ns += (count->running_ns - mean->running_ns) / average->runs;
        average->squares += step * (count->value - mean->value);
        if (average->runs > 1 && mean->value > 0)
            mean->spread = sqrt(average->squares / (average->runs - 1) / average->runs) / mean->value;
    }
}

/* Or until `end_ns` has passed since `start_ns`, and then false. */
static bool wait_until_over(struct session *session, struct run_watch *watch, bool has_child, uint64_t start_ns,
                            uint64_t end_ns)
{
    const struct stat_plan *plan = session->plan;
    bool watches_targets = !has_child && !plan_takes_whole_cpus(&plan->target);
    uint64_t due_ns = MIN(plan->interval_ns && end_ns == UINT64_MAX ? plan->interval_ns : UINT64_MAX, end_ns);
    while (!run_watch_is_over(watch) && !(watches_targets && targets_have_exited(&plan->target))) {
        uint64_t elapsed_ns = clock_now_ns() - start_ns;
        if (elapsed_ns >= end_ns)
            return false;
        if (elapsed_ns >= due_ns) {
            read_counts(session);
            write_counts(session, elapsed_ns);
            due_ns = (elapsed_ns / plan->interval_ns + 1) * plan->interval_ns;
            continue;
        }
        uint64_t wait_ns = MIN(due_ns - elapsed_ns, watches_targets ? TARGET_CHECK_NS : 3600 * NS_PER_SECOND);
        ppoll(&(struct pollfd){run_watch_fd(watch), .events = POLLIN}, 1,
              &(struct timespec){(time_t)(wait_ns / NS_PER_SECOND), (long)(wait_ns % NS_PER_SECOND)}, NULL);
    }
    return true;
}

static bool start_file(struct session *session, GError **error)
{
    if (!output_file_create(&session->file, session->plan->target.output, error))
        return false;
    struct counters machine = {0};
    count_describe_machine(&session->plan->target, &machine);
    stat_write_start(session->pending, &session->facts);
    stat_write_machine(session->pending, &machine);
    flush(session);
    if (session->write_error)
        g_propagate_error(error, g_steal_pointer(&session->write_error));
    return !*error;
}

static bool count_while(struct session *session, struct child *child, struct run_watch *watch, GError **error)
{
    if (!counting_open(session->counting, child, error) || (!session->has_started && !start_file(session, error)))
        return false;
    counting_start(session->counting);
    uint64_t start_ns = clock_now_ns();
    if (child && !child_start(child, error))
        return false;
    session->has_started = true;
    uint64_t delay_ns = session->plan->target.delay_ns;
    if (delay_ns) {
        session->has_ended_in_delay |= wait_until_over(session, watch, child, start_ns, delay_ns);
        read_counts(session); /* the next reading starts from this one */
        start_ns = clock_now_ns();
    }
    wait_until_over(session, watch, child, start_ns, UINT64_MAX);
    uint64_t elapsed_ns = clock_now_ns() - start_ns;
    counting_stop(session->counting);
    read_counts(session);
    if (session->plan->interval_ns)
        write_counts(session, elapsed_ns);
    else
        add_to_averages(session);
    return true;
}

static bool count_once(struct session *session, struct record_outcome *outcome, GError **error)
{
    const struct record_plan *target = &session->plan->target;
    struct child *child = target->command ? child_prepare(target->command, error) : NULL;
    if (target->command && !child)
        return false;
    /* The next repeat must inherit what hotlens was given. */
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    struct run_watch *watch = run_watch_new(child, target->duration_ns);

    bool is_counted = count_while(session, child, watch, error);
    if (is_counted && child) {
        session->facts.has_exit_status = true;
        session->facts.exit_status = outcome->exit_status = child_exit_status(child);
        outcome->was_interrupted = child_was_interrupted(child);
        session->is_stopped_early = outcome->exit_status != 0;
    }
    run_watch_free(watch);
    child_free(child);
    counting_close(session->counting);
    setrlimit(RLIMIT_NOFILE, &files);
    return is_counted;
}

static void note_delay(struct session *session)
{
    g_autofree char *message =
        g_strdup_printf("The first %s were not counted%s", text_duration(session->plan->target.delay_ns).text,
                        session->has_ended_in_delay ? ", and the run was over by then" : "");
    stat_write_caveat(session->pending,
                      &(struct caveat){CAVEAT_DELAYED, message, "-D asked for that",
                                       "user time, system time and peak memory are of the whole run"});
}

static bool finish(struct session *session, uint64_t runs, struct run *run, GError **error)
{
    session->counts.count = 0;
    VEC_EACH(average, &session->averages)
        vec_push(&session->counts, average->mean);
    write_counts(session, 0);
    counting_write_notes(session->counting, session->pending);
    if (session->plan->target.delay_ns)
        note_delay(session);
    g_autofree char *message =
        g_strdup_printf("The counts are of %s, of the %s that were asked for", runs > 1 ? "the first runs" : "one run",
                        text_with_commas(session->plan->repeats).text);
    if (runs < session->plan->repeats)
        stat_write_caveat(session->pending, &(struct caveat){"repeats_stopped", message, "the command failed",
                                                             "make it exit with status 0"});
    stat_write_end(session->pending, &session->facts, runs);
    flush(session);
    if (session->write_error) {
        g_propagate_error(error, g_steal_pointer(&session->write_error));
        return false;
    }
    g_autoptr(GBytes) bytes = file_map_read_only(session->file.fd, error);
    struct input input = {session->plan->target.output, bytes, true, .modified_real_ns = clock_read_ns(CLOCK_REALTIME)};
    return bytes && run_read_input(run, &input, &(struct read_options){0}, error);
}

bool stat_count(const struct stat_plan *plan, const struct stat_output *output, struct run *run,
                struct record_outcome *outcome, GError **error)
{
    *outcome = (struct record_outcome){0};
    struct session session = {plan, output, counting_new(plan, error), .file = {.fd = -1}};
    if (!session.counting)
        return false;
    g_autoptr(GStringChunk) strings = g_string_chunk_new(1024);
    g_autoptr(GString) pending = session.pending = g_string_new(NULL);
    session.facts = targets_describe(&plan->target, strings);
    uint64_t runs = 0;
    while (runs < MAX(plan->repeats, 1) && !session.is_stopped_early && count_once(&session, outcome, error))
        runs++;
    if (runs)
        outcome->has_file = finish(&session, runs, run, *error ? NULL : error);
    else
        output_file_withdraw(&session.file);

    output_file_clear(&session.file);
    counting_free(session.counting);
    vec_clear(&session.counts);
    vec_clear(&session.averages);
    g_clear_error(&session.write_error);
    return !*error;
}

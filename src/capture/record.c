#include "capture/record.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "capture/capture_file.h"
#include "capture/counting.h"
#include "capture/perf_sampler.h"
#include "capture/ptrace_sampler.h"
#include "capture/sampling_attr.h"
#include "formats/perf/encode.h"
#include "formats/stat/writer.h"
#include "pmu/event.h"
#include "pmu/event_list.h"

#include <inttypes.h>

const char *const call_graph_names[] = {"auto", "fp", "dwarf", "lbr", "none", NULL};
const char *const sampler_names[] = {"auto", "perf", "ptrace", NULL};

struct session {
    struct record_plan plan;
    struct child *child;
    struct run_watch *watch;
    struct capture_file file;
    struct perf_sampler *perf; /* NULL under ptrace */
    GError *perf_refusal;
    bool traces_waits;
    struct stat_plan stat_plan;
    struct counting *counting; /* optional */
};

static const char *keep(struct session *session, char *text)
{
    return capture_file_keep(&session->file, text);
}

static void add_refusal(struct session *session, const char *id, const char *message, enum privilege privilege)
{
    capture_file_add_refusal(&session->file, id, message, permissions_explain(privilege));
}

static void limit_frequency(struct session *session)
{
    struct record_plan *plan = &session->plan;
    uint64_t wanted = plan->frequency ? plan->frequency : DEFAULT_FREQUENCY;
    uint64_t limit = (uint64_t)kernel_setting("perf_event_max_sample_rate", 100000);
    if (plan->frequency || wanted > limit)
        plan->frequency = MIN(wanted, limit);
    if (!plan->period && wanted > limit && wanted != HIGHEST_FREQUENCY)
        vec_push(&session->file.facts.caveats,
                 (struct caveat){
                     "rate_limited",
                     keep(session, g_strdup_printf("Sampled at %" PRIu64 " Hz, not %" PRIu64, limit, wanted)),
                     "that is kernel.perf_event_max_sample_rate",
                     keep(session, g_strdup_printf("sudo sysctl kernel.perf_event_max_sample_rate=%" PRIu64, wanted))});
}

/* Why ptrace cannot do what the plan asks, or NULL. */
static const char *ptrace_obstacle(const struct record_plan *plan)
{
    if (!plan_measures_command(plan))
        return "samples only a command that hotlens starts";
    if (plan->call_graph == CALL_GRAPH_LBR || plan->branch_types)
        return "cannot read branch records";
    if (plan->skips_new_tasks)
        return "follows every thread; leave -i out, and choose one with report --thread";
    g_auto(event_list) events = {0};
    if (plan->events && (!plan_parse_events(plan, NULL, &events, NULL) || events.count > 1 ||
                         !event_counts_time(&events.items[0].attr) || events.items[0].has_own_rate))
        return "measures only cpu-clock";
    const struct perf_event_attr *attr = events.count ? &events.items[0].attr : NULL;
    if (plan->skips_kernel || (attr && (attr->exclude_kernel || attr->exclude_user)))
        return "cannot tell the kernel's time from the program's; leave out --all-user, :u and :k";
    return NULL;
}

static void choose_ptrace(struct session *session)
{
    struct record_plan plan = session->plan;
    if (plan.call_graph == CALL_GRAPH_FP)
        plan.call_graph = CALL_GRAPH_DWARF; /* there is no kernel to walk the frames */
    struct perf_event_attr attr = sampling_attr(&plan);
    event_parse_name("cpu-clock", &attr);
    attr.sample_type = (attr.sample_type & ~(uint64_t)PERF_SAMPLE_CALLCHAIN) | PERF_SAMPLE_PERIOD;
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
    attr.sample_type |= plan.records_waits ? PERF_SAMPLE_IDENTIFIER : 0;
    perf_events_clear(&session->file.events);
    perf_events_add(&session->file.events, &attr, sizeof attr)->name = g_strdup("cpu-clock");
    if (session->perf_refusal)
        add_refusal(session, "ptrace_sampler",
                    "Sampled with ptrace, so kernel code and hardware events were not measured", PRIVILEGE_SAMPLE_OWN);
}

static bool choose_sampler(struct session *session, GError **error)
{
    const struct record_plan *plan = &session->plan;
    const char *obstacle = ptrace_obstacle(plan);
    if (plan->sampler == SAMPLER_PTRACE && obstacle)
        return fail_as(error, ERROR_USAGE, "the ptrace sampler %s", obstacle);
    if (plan->sampler != SAMPLER_PTRACE) {
        bool without_kernel = false;
        session->perf =
            perf_sampler_open(plan, session->child, &session->file.events, &without_kernel, &session->perf_refusal);
        if (session->perf && without_kernel)
            add_refusal(session, "kernel_not_sampled", "Time in the kernel was not sampled", PRIVILEGE_SAMPLE_KERNEL);
        if (session->perf)
            return true;
        if (!g_error_matches(session->perf_refusal, HOTLENS_ERROR, ERROR_DENIED) || obstacle ||
            plan->sampler == SAMPLER_PERF) {
            g_propagate_error(error, g_steal_pointer(&session->perf_refusal));
            return false;
        }
    }
    choose_ptrace(session);
    return true;
}

/* Where the kernel does not sample the switches, a tracer looks for sleeping threads. */
static bool choose_wait_source(struct session *session, GError **error)
{
    const struct record_plan *plan = &session->plan;
    if (!plan->records_waits || perf_events_with_id(&session->file.events, OUTSIDE_WAIT_ID))
        return true;
    struct refusal refusal = permissions_explain(PRIVILEGE_SAMPLE_KERNEL);
    if (!plan_measures_command(plan))
        return fail_as(error, ERROR_DENIED,
                       "cannot record the waits of running processes: %s; to allow it: %s; or start the command "
                       "with hotlens",
                       refusal.cause, refusal.cure);
    session->traces_waits = true;
    sampling_attr_add_waits(plan, false, &session->file.events);
    if (plan->sampler == SAMPLER_PTRACE)
        refusal = refusal_of("the sampler is ptrace", "use the default sampler as root");
    capture_file_add_refusal(&session->file, "waits_sampled",
                             "Waits were found by looking at intervals, and time in the run queue was not measured",
                             refusal);
    return true;
}

static void describe_start(struct session *session)
{
    struct run_facts *facts = &session->file.facts.run;
    g_assert(session->file.events.list.count);
    capture_file_describe_start(&session->file);
    facts->sampler = sampler_names[session->perf ? SAMPLER_PERF : SAMPLER_PTRACE];
    facts->call_graph = call_graph_names[session->plan.call_graph];
    facts->stack_bytes = session->file.events.list.items[0].attr.sample_stack_user;
}

/* The counts are an addition, so the recording goes on without them. */
static void start_counting(struct session *session)
{
    if (!session->plan.counts_too || !session->perf || !plan_measures_command(&session->plan))
        return;
    session->stat_plan = (struct stat_plan){session->plan, .is_beside_sampler = true};
    session->counting = counting_new(&session->stat_plan, NULL);
    if (session->counting)
        counting_open(session->counting, session->child, NULL);
}

static const char *counts_text(struct session *session)
{
    count_list counts = {0};
    if (session->counting) {
        counting_stop(session->counting);
        counting_read(session->counting, &counts);
    }
    /* Each of a tracer's stops is a switch. */
    counts_add_usage(session->child, session->perf && !session->traces_waits, &counts);
    struct counters machine = {0};
    count_describe_machine(&session->plan, &machine);
    GString *text = g_string_new(NULL);
    stat_write_machine(text, &machine);
    VEC_EACH(count, &counts)
        stat_write_count(text, &(struct stat_style){0}, count, 0);
    vec_clear(&counts);
    return keep(session, g_string_free(text, FALSE));
}

static void describe_shared_counters(struct session *session)
{
    static const double LEAST_FULL_SHARE = 0.9;
    VEC_EACH(event, &session->file.events.list) {
        double share = event->attr.type == PERF_TYPE_SOFTWARE ? 1 : perf_sampler_running_share(session->perf, event);
        if (share >= LEAST_FULL_SHARE)
            continue;
        const char *cause =
            keep(session, g_strdup_printf("%s had one for %.0f%% of the time", event->name, 100 * share));
        vec_push(&session->file.facts.caveats,
                 (struct caveat){"sampled_in_turns",
                                 "The events took turns on the counters, so their totals are too low", cause,
                                 "sample fewer events at once"});
        return;
    }
}

static void describe_end(struct session *session)
{
    session->file.facts.end_ns = clock_now_ns();
    if (session->perf)
        describe_shared_counters(session);
    if (session->child && session->child->has_exited && plan_measures_command(&session->plan))
        session->file.facts.counts = counts_text(session);
}

static void describe_gaps(struct session *session, const struct ptrace_gaps *gaps)
{
    static const char cure[] = "sample with perf events; hotlens doctor says how to allow them";
    const struct rusage *usage = &session->child->usage;
    if (*gaps->privileged)
        vec_push(
            &session->file.facts.caveats,
            (struct caveat){"privileged_not_sampled",
                            keep(session, g_strdup_printf("%s and its children were not sampled", gaps->privileged)),
                            "a traced program would not get its privileges", "run hotlens as root"});
    if (*gaps->tracer)
        vec_push(&session->file.facts.caveats,
                 (struct caveat){"debuggee_not_sampled",
                                 keep(session, g_strdup_printf("The children of %s were not sampled", gaps->tracer)),
                                 "a process can have only one tracer", cure});
    if (gaps->placeless_ns > (timeval_ns(usage->ru_utime) + timeval_ns(usage->ru_stime)) / 100)
        vec_push(&session->file.facts.caveats,
                 (struct caveat){"placeless_time",
                                 keep(session, g_strdup_printf("%s of CPU time is shown as [unknown]",
                                                               text_duration(gaps->placeless_ns).text)),
                                 "it was used in bursts that ptrace did not catch", cure});
}

static struct ptrace_plan plan_tracing(const struct session *session)
{
    const struct perf_events *events = &session->file.events;
    const struct perf_event_attr *attr = &events->list.items[0].attr;
    struct ptrace_plan plan = {attr->freq ? NS_PER_SECOND / attr->sample_freq : attr->sample_period,
                               events->list.items[events->list.count - 1].attr.sample_stack_user,
                               .finds_waits = session->traces_waits};
    if (session->perf) {
        plan.period_ns = NS_PER_SECOND / DEFAULT_FREQUENCY;
        plan.drain_kernel = perf_sampler_drain;
        plan.context = session->perf;
    }
    return plan;
}

static bool sample(struct session *session, GError **error)
{
    struct feed *feed = recorder_feed(session->file.recorder);
    if (session->perf && !session->traces_waits)
        return perf_sampler_run(session->perf, session->watch, feed, error);
    if (session->perf) {
        perf_sampler_begin(session->perf, feed);
        feed_leave_tasks_to_kernel(feed);
    }
    struct ptrace_plan plan = plan_tracing(session);
    g_autoptr(GError) problem = NULL;
    struct ptrace_gaps gaps = {0};
    if (ptrace_sampler_run(&plan, session->child, session->watch, feed, &gaps, &problem)) {
        if (session->perf)
            perf_sampler_end(session->perf);
        describe_gaps(session, &gaps);
        return true;
    }
    if (problem->code == ERROR_DENIED && session->perf_refusal)
        g_prefix_error(&problem, "%s\n", session->perf_refusal->message);
    g_propagate_error(error, g_steal_pointer(&problem));
    return false;
}

static bool run_session(struct session *session, const struct read_options *reading, struct run *run,
                        struct record_outcome *outcome, GError **error)
{
    const struct record_plan *plan = &session->plan;
    if (plan->command && !session->child && !(session->child = child_prepare(plan->command, error)))
        return false;
    session->watch = run_watch_new(session->child, plan->duration_ns);
    limit_frequency(session);
    if (!choose_sampler(session, error) || !choose_wait_source(session, error))
        return false;
    start_counting(session);
    describe_start(session);
    if (!capture_file_create(&session->file, error))
        return false;

    if (!sample(session, error)) {
        capture_file_withdraw(&session->file);
        return false;
    }
    describe_end(session);
    if (plan->after_sampling)
        plan->after_sampling(plan->context);
    perf_sampler_free(g_steal_pointer(&session->perf));
    outcome->was_interrupted = session->child && child_was_interrupted(session->child);
    capture_file_close(&session->file, session->child);
    run_watch_free(g_steal_pointer(&session->watch)); /* from here on, Ctrl-C may end hotlens */
    return capture_file_read_back(&session->file, reading, run, outcome, error);
}

bool record(const struct record_plan *plan, const struct read_options *reading, struct run *run,
            struct record_outcome *outcome, GError **error)
{
    struct session session = {.plan = *plan, .child = plan->child};
    capture_file_init(&session.file, &session.plan);
    *outcome = (struct record_outcome){0};
    bool is_recorded = run_session(&session, reading, run, outcome, error);
    perf_sampler_free(session.perf);
    counting_free(session.counting);
    run_watch_free(session.watch);
    if (!plan->child)
        child_free(session.child);
    capture_file_clear(&session.file);
    g_clear_error(&session.perf_refusal);
    return is_recorded;
}

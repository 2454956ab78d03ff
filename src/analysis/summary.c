#include "analysis/summary.h"

#include "analysis/code_tables.h"
#include "analysis/diagnosis.h"
#include "analysis/exact_summary.h"
#include "analysis/off_cpu.h"
#include "analysis/zones/tables.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/whole.h"

/* Shorter runs are mostly start-up, and their CPU times are too coarse to judge. */
static const uint64_t LEAST_JUDGED_NS = 50 * NS_PER_MS;
static const double HOT_FUNCTION_SHARE = 0.1;

struct command_times summary_command_times(const struct view *view)
{
    const struct run *run = view->run;
    const struct counter *wall = counters_find(&run->counters, SCOPE_COMMAND, COUNTER_WALL_TIME);
    const struct counter *user = counters_find(&run->counters, SCOPE_COMMAND, COUNTER_USER_TIME);
    const struct counter *system = counters_find(&run->counters, SCOPE_COMMAND, COUNTER_SYSTEM_TIME);
    if (!wall || !user || !system)
        return (struct command_times){0};
    struct command_times times = {true, whole_part(wall->value), whole_part(user->value), whole_part(system->value),
                                  .cpu_ns = whole_part(user->value + system->value)};

    /* The kernel's accounting leaves out processes that nobody waited for, such as daemons. */
    times.is_cpu_sampled = run->activity.running_ns > 1.2 * (double)times.cpu_ns + (double)LEAST_JUDGED_NS / 2;
    if (times.is_cpu_sampled)
        times.cpu_ns = whole_part(run->activity.running_ns);

    /* Threads that run side by side fill less of the wall time than their CPU time adds up to. */
    double parallelism = activity_parallelism(&run->activity);
    times.knows_waiting = run->job.ranks.count < 2 && !view->options->is_filtered && !run_is_partly_sampled(run) &&
                          (parallelism > 0 || run->profile.threads.count <= 1 || run_has_waits(run));
    double running_ns = (double)times.cpu_ns / MAX(parallelism, 1);
    times.waiting_ns = running_ns < (double)times.wall_ns ? times.wall_ns - whole_part(running_ns) : 0;
    return times;
}

static struct value time_if(bool is_known, uint64_t time_ns)
{
    return is_known ? NANOSECONDS_VALUE(time_ns) : NULL_VALUE;
}

static void add_facts(struct view *view, const struct command_times *times)
{
    struct document *document = view->document;
    const struct run_facts *facts = &view->run->facts;
    const struct fact list[] = {
        {"file", text_value(facts->file)},
        {"files", COUNT_VALUE(view->run->file_count)},
        {"command", text_value(facts->command)},
        {"exit_status", facts->has_exit_status ? INTEGER_VALUE(facts->exit_status) : NULL_VALUE},
        {"host", text_value(facts->host)},
        {"kernel", text_value(facts->kernel_release)},
        {"architecture", text_value(facts->architecture)},
        {"cpu_model", text_value(facts->cpu_model)},
        {"recorder", text_value(facts->recorder)},
        {"sampler", text_value(facts->sampler)},
        {"frequency", facts->frequency ? COUNT_VALUE(facts->frequency) : NULL_VALUE},
        {"call_graph", text_value(facts->call_graph)},
        {"stack_bytes", facts->stack_bytes ? COUNT_VALUE(facts->stack_bytes) : NULL_VALUE},
        {"duration_ns", time_if(view->run->duration_ns, view->run->duration_ns)},
        {"wall_ns", time_if(times->is_known, times->wall_ns)},
        {"cpu_ns", time_if(times->is_known, times->cpu_ns)},
        {"user_ns", time_if(times->is_known && !times->is_cpu_sampled, times->user_ns)},
        {"system_ns", time_if(times->is_known && !times->is_cpu_sampled, times->system_ns)},
        {"waiting_ns", time_if(times->knows_waiting, times->waiting_ns)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(list); i++)
        vec_push(&document->meta, list[i]);
}

static void add_headlines(struct view *view, const struct command_times *times)
{
    struct document *document = view->document;
    const struct run *run = view->run;
    g_autoptr(GString) line = g_string_new(NULL);
    const struct overlay *overlay = &run->timeline.overlay;
    bool is_one_trace = run->job.is_from_folder && overlay->has_zones &&
                        overlay->file_count + (run->schedule != NULL) >= run->file_count;
    if (run->file_count > 1 && !run->job.ranks.count && !is_one_trace)
        g_string_append_printf(line, "%u files, the first of ", run->file_count);
    g_string_append(line, run->facts.command ? run->facts.command : run->facts.file);
    vec_push(&document->headlines,
             (struct headline){run_has_profile(run) ? "Profile" : "Trace", document_text(document, "%s", line->str)});

    g_string_printf(line, "%s wall", text_duration(times->is_known ? times->wall_ns : run->duration_ns).text);
    if (times->is_cpu_sampled)
        g_string_append_printf(line, ", %s CPU (by the samples)", text_duration(times->cpu_ns).text);
    else if (times->is_known)
        g_string_append_printf(line, ", %s CPU (%s user, %s system)", text_duration(times->cpu_ns).text,
                               text_duration(times->user_ns).text, text_duration(times->system_ns).text);
    if (times->knows_waiting)
        g_string_append_printf(line, ", %s waiting", text_duration(times->waiting_ns).text);
    if (run->facts.exit_status)
        g_string_append_printf(line, "; exit status %d", run->facts.exit_status);
    if (view->options->is_filtered)
        g_string_append(line, " (before filters)");
    if (times->is_known || run->duration_ns)
        vec_push(&document->headlines, (struct headline){"Time", document_text(document, "%s", line->str)});
}

/* Samples of a clock should add up to the CPU time. What they miss, the profile says nothing about. */
static void check_coverage(struct view *view, const struct command_times *times)
{
    struct document *document = view->document;
    VEC_EACH(event, &view->profile->events) {
        if (event->counts_waiting || event->is_of_calls)
            continue;
        if (event->excludes_kernel && times->system_ns > times->cpu_ns / 4 && times->system_ns > LEAST_JUDGED_NS) {
            document_add_finding(
                document, "kernel_time_unseen", SEVERITY_WARNING,
                document_text(document, "%s of the CPU time was in the kernel, and is not in the profile",
                              text_percent((double)times->system_ns / (double)times->cpu_ns).text),
                "only user code was sampled",
                "allow kernel samples, or use --sampler ptrace to charge system calls to their callers");
            return;
        }
        uint64_t expected_ns = event->excludes_kernel ? times->user_ns : times->cpu_ns;
        if (event->counts_time && expected_ns > 4 * LEAST_JUDGED_NS && event->cost.total < expected_ns / 4 * 3 &&
            !view->run->lost_records) {
            document_add_finding(document, "unsampled_time", SEVERITY_WARNING,
                                 document_text(document, "The samples cover only %s of the CPU time",
                                               text_percent((double)event->cost.total / (double)expected_ns).text),
                                 "threads and processes that end within one sampling period are never sampled",
                                 "sample faster with -F 10000, or whole CPUs with -a");
            return;
        }
    }
}

void summary_describe_run(struct view *view)
{
    struct command_times times = summary_command_times(view);
    times.knows_waiting &= !run_has_only_counters(view->run);
    add_facts(view, &times);
    if (run_has_only_counters(view->run))
        return;
    add_headlines(view, &times);
    /* A trace's zones and frames say where it waits. */
    if (times.knows_waiting && !run_has_zones(view->run) && times.wall_ns > LEAST_JUDGED_NS &&
        times.waiting_ns > times.wall_ns / 2)
        document_add_finding(
            view->document, "mostly_waiting", SEVERITY_WARNING,
            document_text(view->document, "The program waited for %s of its time",
                          text_percent((double)times.waiting_ns / (double)times.wall_ns).text),
            "it slept, or other programs had the CPU; a profile of CPU time shows only where it ran",
            run_has_waits(view->run)
                ? "the waits table shows where it was blocked"
                : "run it with --off-cpu to see where it waits, or under hotlens sched to see for whom");
    if (times.is_known && !view->options->is_filtered && !run_is_partly_sampled(view->run))
        check_coverage(view, &times);
}

static void add_layers_line(struct view *view)
{
    g_autofree struct cost *layers = self_by_layer(view);
    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t kind = 0; kind < MODULE_KIND_COUNT; kind++)
        if (layers[kind].total)
            g_string_append_printf(line, "%s%s %s", line->len ? ", " : "",
                                   text_percent(view_share(view, layers[kind]).real).text, layer_names[kind]);
    vec_push(&view->document->headlines,
             (struct headline){"Cost", document_text(view->document, "%s: %s", view->event->name, line->str)});
}

void summary_describe_cost(struct view *view)
{
    if (!view->event->cost.total)
        return;
    if (!exact_lacks_modules(view->profile))
        add_layers_line(view);
    if (view->event->is_exact)
        exact_check_cycles(view);
    if (view->event->counts_waiting) /* its hottest function is a system call */
        return;
    if (view->event->is_of_calls) /* and this one's was chosen by the user */
        return;
    struct cost self;
    uint32_t hottest = hottest_function(view, &self);
    const struct function *function = &view->profile->functions.items[hottest];
    double share = view_share(view, self).real;
    bool is_sampled = !view->event->is_exact && !view->event->is_summed;
    if (share < HOT_FUNCTION_SHARE || !function->has_bounds || (self.samples < 10 && is_sampled))
        return;
    struct document *document = view->document;
    g_autofree char *name = text_shorten_name(profile_function_name(view->profile, hottest), 60);
    const char *evidence = !is_sampled
                               ? document_text(document, "%s of %s", text_with_commas(self.total).text,
                                               text_with_commas(view->event->cost.total).text)
                               : document_text(document, "%s of %s samples", text_with_commas(self.samples).text,
                                               text_with_commas(view->event->cost.samples).text);
    document_add_finding(
        document, "hot_function", SEVERITY_INFO,
        document_text(document, "%s takes %s of %s", name, text_percent(share).text, view->event->name), evidence,
        view->event->has_stacks ? "report --table callers shows who calls it"
        : view->event->is_exact ? NULL
                                : "record stacks to see who calls it")
        ->location = hottest_line_of(view, hottest);
}

/* What a scheduler trace holds, what it lacks, and how far it can be trusted. */
#include "analysis/sched/core_classes.h"
#include "analysis/sched/rows.h"
#include "analysis/sched/tables.h"
#include "base/text.h"

bool sched_is_about_cpus(const struct view *view)
{
    return view->run->schedule->chooses_cpus || !run_has_switches(view->run);
}

bool sched_is_about_threads(const struct view *view)
{
    return view->run->schedule->chooses_threads;
}

bool sched_is_subject(const struct view *view)
{
    const struct run *run = view->run;
    return !run->timeline.overlay.has_zones || !run->timeline.zones.lanes.count || run->schedule->chooses_threads ||
           run->schedule->chooses_cpus;
}

bool sched_minds_thread(const struct view *view, const struct sched_thread *thread)
{
    if (sched_is_subject(view))
        return thread->is_chosen;
    VEC_EACH(lane, &view->run->timeline.zones.lanes)
        if (lane->pid == thread->pid)
            return true;
    return false;
}

bool sched_is_about_frequency(const struct view *view)
{
    return view->options->khz;
}

static void add_headline(struct view *view, const char *label, const GString *line)
{
    vec_push(&view->document->headlines, (struct headline){label, document_text(view->document, "%s", line->str)});
}

static void report_no_classes(struct view *view)
{
    const char *const *asked = (const char *const *)view->options->tables;
    if (asked && (g_strv_contains(asked, thread_cores_table.id) || g_strv_contains(asked, class_threads_table.id)))
        document_add_finding(view->document, "no_core_classes", SEVERITY_INFO, "The cores have no classes",
                             "the trace shows no difference in their capacities or top frequencies",
                             "set them as in --cores big=6-7,middle=4-5,little=0-3");
}

static void report_absent_cores(struct view *view)
{
    for (enum core_class class = 0; class < CORE_CLASS_COUNT; class ++) {
        VEC_EACH(cpu, &view->options->cores[class]) {
            if (*cpu < view->run->schedule->cpus.count)
                continue;
            document_add_finding(view->document, "no_such_core", SEVERITY_WARNING,
                                 document_text(view->document, "--cores names CPU %u, but the trace's last is %zu",
                                               *cpu, view->run->schedule->cpus.count - 1),
                                 NULL, NULL);
            return;
        }
    }
}

static void describe_classes(struct view *view)
{
    static const char *const sources[] = {NULL, "given", "capacity", "top frequency", "highest frequency seen"};
    const struct schedule *schedule = view->run->schedule;
    const struct core_classes *classes = view_core_classes(view);
    document_add_fact(view->document, "core_classes", text_value(sources[classes->source]));
    if (!classes->source) {
        report_no_classes(view);
        return;
    }
    report_absent_cores(view);
    g_autoptr(GString) line = g_string_new(NULL);
    for (enum core_class class = 0; class < CORE_CLASS_COUNT; class ++) {
        g_autofree char *lead = g_strdup_printf("%s%s=", line->len ? "," : "", core_class_names[class]);
        for (uint32_t cpu = 0, ranges = 0; cpu < schedule->cpus.count; cpu++) {
            if (classes->of_cpu[cpu] != class)
                continue;
            uint32_t first = cpu;
            while (cpu + 1 < schedule->cpus.count && classes->of_cpu[cpu + 1] == class)
                cpu++;
            g_string_append_printf(line, "%s%u", ranges++ ? "," : lead, first);
            if (cpu > first)
                g_string_append_printf(line, "-%u", cpu);
        }
    }
    if (classes->source == CLASSES_BY_SEEN_FREQUENCY)
        g_string_append(line, ", a guess from the highest frequencies seen; --cores sets them");
    else if (classes->source != CLASSES_GIVEN)
        g_string_append_printf(line, ", by %s", sources[classes->source]);
    if (line->len)
        add_headline(view, "Cores", line);
}

static void report_missing_kinds(struct view *view)
{
    const struct schedule *schedule = view->run->schedule;
    const struct {
        bool is_there;
        const char *name;
    } kinds[] = {{schedule_has_wakeups(schedule), "wake-ups"},
                 {schedule_has(schedule, SCHED_EVENT_FREQUENCY), "frequencies"},
                 {schedule_has(schedule, SCHED_EVENT_IDLE), "idle states"},
                 {schedule_has_irqs(schedule), "interrupts"}};
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (!kinds[i].is_there)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "", kinds[i].name);
    if (names->len)
        document_add_finding(view->document, "not_recorded", SEVERITY_INFO,
                             document_text(view->document, "Some kinds of event were not recorded: %s", names->str),
                             kinds[0].is_there ? NULL : "without wake-ups, a thread counts as asleep until it runs",
                             NULL);
}

static void report_losses(struct view *view, uint64_t events, double unknown_share)
{
    const struct schedule *schedule = view->run->schedule;
    struct document *document = view->document;
    if (!schedule->lost_events && !schedule->gaps)
        return;
    bool is_grave = schedule->gaps && (unknown_share > 0.2 || schedule->lost_events > events / 5);
    document_add_finding(
        document, "lost_events", is_grave ? SEVERITY_SEVERE : SEVERITY_WARNING,
        schedule->lost_events
            ? document_text(document, "%s events were lost", text_with_commas(schedule->lost_events).text)
            : "Events were lost; the file does not say how many",
        schedule->gaps
            ? document_text(document,
                            "what was open at each of %s gaps ends there, and %s of the CPUs' time is unknown",
                            text_with_commas(schedule->gaps).text, text_percent(unknown_share).text)
            : "a buffer overflowed, so a CPU's events may start late or end early",
        "record with a larger buffer (--buffer-size) or for less time");
}

static void report_empty_choice(struct view *view)
{
    const struct schedule *schedule = view->run->schedule;
    bool has_thread = !schedule->chooses_threads;
    VEC_EACH(thread, &schedule->threads)
        has_thread |= thread->is_chosen;
    bool has_cpu = false;
    VEC_EACH(cpu, &schedule->cpus)
        has_cpu |= cpu->is_listed;
    bool has_level = !view->options->khz;
    VEC_EACH(level, &schedule->levels)
        has_level |= level->khz == view->options->khz && level->stays.count;
    const char *missing = !has_thread                                      ? "thread or process"
                          : !has_cpu                                       ? "CPU"
                          : !has_level                                     ? "frequency"
                          : !schedule->length_ns && view->run->duration_ns ? "time"
                                                                           : NULL;
    if (missing)
        document_add_finding(view->document, "nothing_chosen", SEVERITY_WARNING,
                             document_text(view->document, "The trace has no such %s", missing), NULL,
                             "report it without filters to see what it has");
}

/* An overview has a third of the tables. */
static void point_to_other_tables(struct view *view)
{
    const struct schedule *schedule = view->run->schedule;
    if (view->options->length != REPORT_FULL && !view->options->tables && !run_has_profile(view->run) &&
        !schedule->chooses_threads && !schedule->chooses_cpus)
        vec_push(&view->document->headlines,
                 (struct headline){"More", "hotlens report takes --thread NAME, --cpu N and --table all"});
}

void sched_describe(struct view *view)
{
    const struct schedule *schedule = view->run->schedule;
    struct document *document = view->document;
    if (!schedule)
        return;
    uint64_t events = 0;
    VEC_EACH(type, &schedule->types)
        events += type->count;
    uint64_t cpus = 0;
    double busy_ns = 0;
    double idle_ns = 0;
    VEC_EACH(cpu, &schedule->cpus) {
        cpus += cpu->is_listed;
        busy_ns += (double)cpu->busy_ns;
        idle_ns += (double)cpu->idle_ns;
    }
    document_add_fact(document, "trace_ns", NANOSECONDS_VALUE(schedule->length_ns));
    document_add_fact(document, "trace_events", COUNT_VALUE(events));
    document_add_fact(document, "lost_events",
                      measured(schedule->lost_events || !schedule->gaps, COUNT_VALUE(schedule->lost_events)));
    double all_ns = MAX((double)cpus * (double)schedule->length_ns, 1);
    double unknown_share = MAX(all_ns - busy_ns - idle_ns, 0) / all_ns;
    report_losses(view, events, unknown_share);
    if (!run_has_switches(view->run)) {
        bool has_others = schedule_has_wakeups(schedule) || schedule_has(schedule, SCHED_EVENT_FREQUENCY) ||
                          schedule_has(schedule, SCHED_EVENT_IDLE) || schedule_has_irqs(schedule);
        document_add_finding(document, "no_scheduler_events", SEVERITY_WARNING,
                             has_others ? "Switches were not recorded, so there are no tables of usage or threads"
                                        : "The file has no scheduler events",
                             events ? document_text(document, "it has %s other events", text_with_commas(events).text)
                                    : NULL,
                             "record with hotlens sched; its --emit prints the command for a device");
        return;
    }

    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%s events on %s CPU%s: %s busy", text_with_commas(events).text, text_with_commas(cpus).text,
                    cpus == 1 ? "" : "s", text_percent(busy_ns / all_ns).text);
    if (schedule->is_partial)
        g_string_append(line, " with the recorded threads");
    else
        g_string_append_printf(line, ", %s idle, %s unknown", text_percent(idle_ns / all_ns).text,
                               text_percent(unknown_share).text);
    add_headline(view, "Schedule", line);
    describe_classes(view);
    point_to_other_tables(view);
    if (!schedule->is_partial && !run_has_profile(view->run) && sched_is_subject(view))
        report_missing_kinds(view);
    report_empty_choice(view);
}

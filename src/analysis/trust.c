#include "analysis/trust.h"

#include "base/error.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>

enum {
    FEW_SAMPLES = 100
};

static const double MANY_LOST = 0.001;
static const double POOR_STACKS = 0.95;
static const double POOR_NAMES = 0.9;

struct trust {
    bool is_of_calls; /* there are no other samples */
    uint64_t samples;
    uint64_t ends[ROOT_COUNT]; /* samples */
    uint64_t frames, named_frames;
    uint32_t least_named_module;
    uint64_t least_named_frames;
};

static struct trust measure(const struct view *view)
{
    const struct profile *profile = view->profile;
    uint32_t main_event = view_main_event(view);
    struct trust trust = {.is_of_calls =
                              main_event < profile->events.count && profile->events.items[main_event].is_of_calls};
    g_autofree uint64_t *through = g_new0(uint64_t, profile->stacks.nodes.count);
    VEC_EACH(cost, &profile->costs) {
        const struct profile_event *event = &profile->events.items[cost->event];
        if (event->is_exact || (event->is_of_calls && cost->event != main_event))
            continue;
        trust.samples += cost->cost.samples;
        trust.ends[view->stacks.of_node[cost->stack].end] += cost->cost.samples;
        through[cost->stack] += cost->cost.samples;
    }
    g_autofree uint64_t *unnamed = g_new0(uint64_t, MAX(profile->modules.count, 1));
    for (size_t node = profile->stacks.nodes.count; node-- > ROOT_COUNT;) {
        const struct location *location = stack_leaf(profile, (uint32_t)node);
        const struct function *function =
            &profile->functions.items[location_frames(profile, location)[location->frame_count - 1].function];
        through[profile->stacks.nodes.items[node].parent] += through[node];
        trust.frames += through[node];
        *(function->is_named ? &trust.named_frames : &unnamed[function->module]) += through[node];
        if (unnamed[function->module] > trust.least_named_frames) {
            trust.least_named_frames = unnamed[function->module];
            trust.least_named_module = function->module;
        }
    }
    return trust;
}

static struct value complete_share(const struct trust *trust)
{
    uint64_t judged = trust->samples - trust->ends[END_NO_STACK] - trust->ends[END_UNKNOWN];
    return judged >= trust->ends[END_UNKNOWN] ? share_value(trust->ends[STACK_COMPLETE], judged) : NULL_VALUE;
}

static void add_trust_line(struct view *view, const struct trust *trust)
{
    struct document *document = view->document;
    struct value complete = complete_share(trust);
    struct value named = share_value(trust->named_frames, trust->frames);
    document_add_fact(document, "samples",
                      COUNT_VALUE(view->options->is_filtered ? trust->samples : view->run->sample_records));
    document_add_fact(document, "lost", COUNT_VALUE(view->run->lost_records));
    document_add_fact(document, "complete_stacks", complete);
    document_add_fact(document, "named_frames", named);

    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%s %s%s", text_with_commas(trust->samples).text, trust->is_of_calls ? "call" : "sample",
                    trust->samples == 1 ? "" : "s");
    if (!trust->is_of_calls)
        g_string_append_printf(line, ", %s lost", text_with_commas(view->run->lost_records).text);
    if (complete.kind != VALUE_NULL)
        g_string_append_printf(line, ", %s complete stacks", text_percent(complete.real).text);
    else if (trust->samples)
        g_string_append(line, trust->ends[END_UNKNOWN] ? ", stacks unchecked" : ", no stacks");
    if (named.kind != VALUE_NULL)
        g_string_append_printf(line, ", %s named frames", text_percent(named.real).text);
    vec_push(&document->headlines, (struct headline){"Trust", document_text(document, "%s", line->str)});
}

static void check_samples(struct view *view, const struct trust *trust)
{
    struct document *document = view->document;
    const struct run *run = view->run;
    uint64_t drawn = trust->samples; /* a wait is measured, and not drawn by chance */
    VEC_EACH(event, &view->profile->events)
        drawn -= event->counts_waiting ? event->cost.samples : 0;
    if (!trust->samples && view->options->is_filtered && run->sample_records)
        document_add_finding(
            document, "no_samples", SEVERITY_WARNING, "No samples pass the filters",
            document_text(document, "the recording has %s", text_with_commas(run->sample_records).text),
            "report it without filters to see its processes, threads and length");
    else if (!trust->samples && run_is_partly_sampled(run))
        document_add_finding(document, "no_samples", SEVERITY_WARNING, "There are no samples",
                             "-D or -i may have left out all the work", "record without them");
    else if (!trust->samples)
        document_add_finding(document, "no_samples", SEVERITY_WARNING, "There are no samples",
                             "the program used too little CPU time, or the event never fired",
                             view_more_samples_advice(view));
    else if (drawn && drawn < FEW_SAMPLES)
        document_add_finding(document, "few_samples", SEVERITY_WARNING, "There are too few samples for exact shares",
                             document_text(document, "with %" PRIu64 ", a share can be off by %.0f points", drawn,
                                           98 / sqrt((double)drawn)),
                             view_more_samples_advice(view));

    double lost = (double)run->lost_records / ((double)run->lost_records + (double)run->sample_records);
    if (lost > MANY_LOST)
        document_add_finding(document, "lost_samples", lost > 0.05 ? SEVERITY_SEVERE : SEVERITY_WARNING,
                             document_text(document, "%s of the records were lost", text_percent(lost).text),
                             "the rings filled up before they were read, so busy moments count too little",
                             "lower -F, copy less with --call-graph dwarf,16384, or allow larger rings with ulimit -l");
    if (run->throttles * 100 > run->sample_records)
        document_add_finding(document, "throttled", SEVERITY_WARNING, "The kernel paused sampling to protect itself",
                             document_text(document, "it did so %s times, and what ran then is missing",
                                           text_with_commas(run->throttles).text),
                             "lower -F, or raise -c");
}

static const char *stack_cure(const struct view *view, enum stack_end end)
{
    switch (end) {
    case STACK_CUT_COPY_TOO_SMALL:
        return view->run->facts.stack_bytes >= 65000
                   ? "build with -fno-omit-frame-pointer, which carries stacks on past the kernel's 64 KB"
               : view->run->facts.stack_bytes ? "copy more with --call-graph dwarf,65528, lower -F, or raise ulimit -l"
                                              : "record with hotlens, or give perf --call-graph dwarf,65528";
    case STACK_CUT_NO_UNWIND_INFO:
        return "build with -fasynchronous-unwind-tables, and give hand-written assembly CFI directives";
    case STACK_CUT_NO_BINARY:
        return "report on the machine that recorded it, or give its files with --symfs";
    case STACK_CUT_GENERATED_CODE:
        return "self costs are still right; java needs -XX:+PreserveFramePointer, and samples at the very start or "
               "end of a JIT function stay cut";
    case STACK_CUT_NO_FRAME_POINTER:
        return "record with hotlens's default --call-graph auto, or build with -fno-omit-frame-pointer";
    case STACK_CUT_OTHER_STACK:
        return "build with frame pointers, which lead from a signal or system stack back to the first; for Go, use "
               "1.21 or later";
    case STACK_CUT_ARCHITECTURE:
        return "only x86-64 and AArch64 stacks are unwound; for others, use perf record -g";
    default:
        return "self costs are still right; the stack_ends table has the reasons";
    }
}

static void check_stacks(struct view *view, const struct trust *trust)
{
    struct value complete = complete_share(trust);
    if (complete.kind == VALUE_NULL || complete.real >= POOR_STACKS || trust->samples - trust->ends[STACK_COMPLETE] < 3)
        return;
    enum stack_end commonest = STACK_COMPLETE + 1;
    for (enum stack_end end = commonest; end < STACK_END_COUNT; end++)
        if (trust->ends[end] > trust->ends[commonest])
            commonest = end;
    struct document *document = view->document;
    document_add_finding(document, "cut_stacks", complete.real < 0.5 ? SEVERITY_SEVERE : SEVERITY_WARNING,
                         document_text(document, "%s of the stacks are cut, so inclusive costs are too low",
                                       text_percent(1 - complete.real).text),
                         document_text(document, "the main reason: %s", stack_end_text(commonest)),
                         stack_cure(view, commonest));
}

static void check_names(struct view *view, const struct trust *trust)
{
    if ((double)trust->named_frames >= POOR_NAMES * (double)trust->frames)
        return;
    struct document *document = view->document;
    const struct module *module = profile_module(view->profile, trust->least_named_module);
    const GError *problem = module->kind == MODULE_KERNEL ? module->set->kernel->problem : module->problem;
    const char *cause = "it is stripped, so its functions go by file offset";
    const char *cure = "install its debug symbols, set DEBUGINFOD_URLS, or build it unstripped";
    if (view->profile->given_location_ids.count && !problem) {
        cause = "the file that was read has no names for them";
        cure = "give the profiler that wrote it their symbols, or read its own recording";
    } else if (module->kind == MODULE_KERNEL) {
        cause = problem ? problem->message : "the kernel's symbols do not cover it";
        cure = "give the recorded kernel's symbols with --kallsyms or --vmlinux; hotlens doctor checks this machine's";
    } else if (module->kind == MODULE_GENERATED) {
        cause = "the runtime did not name the code that it generated";
        cure = "have it write a perf map: node --perf-basic-prof, java -XX:+DumpPerfMapAtExit, python -X perf";
    } else if (module->kind == MODULE_UNKNOWN && g_strcmp0(view->run->facts.sampler, "ptrace") == 0) {
        cause = "they stand for CPU time that ptrace did not catch";
        cure = "sample with perf events; hotlens doctor says how to allow them";
    } else if (module->kind == MODULE_UNKNOWN && view->run->lost_records) {
        cause = "they are in no recorded mapping, and mappings may be among the lost records";
        cure = "record again with a lower -F or larger rings (-m)";
    } else if (module->kind == MODULE_UNKNOWN) {
        cause = "they are in no recorded mapping, as happens when frame pointers lead astray";
        cure = "record with hotlens's default --call-graph auto";
    } else if (problem && !module->carried_names.ranges.count) {
        cause = problem->message;
        cure = "give the files that ran with --symfs, or set DEBUGINFOD_URLS";
    }
    document_add_finding(document, "unnamed_frames", SEVERITY_WARNING,
                         document_text(document, "%s of the frames are in %s and have no name",
                                       text_percent((double)trust->least_named_frames / (double)trust->frames).text,
                                       module->name),
                         cause, cure);
}

/* A binary that was rebuilt deserves a word even if little of the profile is in it. */
static void check_binaries(struct view *view, const struct trust *trust)
{
    VEC_EACH(entry, &view->profile->modules) {
        const struct module *module = entry->module;
        bool was_told = (double)trust->named_frames < POOR_NAMES * (double)trust->frames &&
                        module->profile_id == trust->least_named_module;
        if (!was_told && entry->leaf_samples * 100 >= trust->samples && !module->carried_names.ranges.count &&
            g_error_matches(module->problem, HOTLENS_ERROR, ERROR_MISMATCH)) {
            document_add_finding(
                view->document, "binary_changed", SEVERITY_WARNING,
                document_text(view->document, "%s is not the file that ran, so it gives no names", module->name),
                module->problem->message, "give the files that ran with --symfs, or record again");
            return;
        }
    }
}

void trust_add_caveats(struct document *document, const struct run *run, enum severity least)
{
    VEC_EACH(caveat, &run->caveats) {
        enum severity severity = caveat_is_about_file(caveat) ? SEVERITY_WARNING : SEVERITY_INFO;
        if (severity >= least)
            document_add_finding(document, caveat->id, severity, caveat->message, caveat->cause, caveat->cure);
    }
}

void trust_examine(struct view *view)
{
    trust_add_caveats(view->document, view->run, SEVERITY_INFO);
    if (!run_has_profile(view->run))
        return;
    bool has_samples = false;
    VEC_EACH(event, &view->profile->events)
        has_samples |= !event->is_exact && !event->is_summed;
    if (!has_samples) {
        static const char *const unmeasured[] = {"samples", "lost", "complete_stacks", "named_frames"};
        for (size_t i = 0; i < G_N_ELEMENTS(unmeasured); i++)
            document_add_fact(view->document, unmeasured[i], NULL_VALUE);
        return;
    }
    struct trust trust = measure(view);
    add_trust_line(view, &trust);
    if (!trust.is_of_calls)
        check_samples(view, &trust);
    if (!trust.samples)
        return;
    check_stacks(view, &trust);
    check_names(view, &trust);
    check_binaries(view, &trust);
}

static void fill_stack_ends(struct view *view, struct table *table)
{
    struct cost costs[ROOT_COUNT] = {0};
    EACH_COST_OF_EVENT(cost, view)
        cost_add(&costs[view->stacks.of_node[cost->stack].end], cost->cost);
    ranking rows = view_rank(view, table, costs, NULL, ROOT_COUNT);
    VEC_EACH(row, &rows)
        table_add_row(table, view_event(view), COST_CELLS(view, row), text_value(stack_end_text(row->id)));
    vec_clear(&rows);
}

const struct table_kind stack_ends_table = {
    "stack_ends",
    "How the stacks end",
    (const struct column[]){EVENT_COLUMN, COST_COLUMNS, {"end", "End", COLUMN_PLAIN}, {0}},
    fill_stack_ends,
    .needs_stacks = true,
    .needs_samples = true};

/* A comparison in words: its verdict, what it rests on, and what differs that should not. */
#include "analysis/diff/comparison.h"
#include "base/whole.h"

#include <math.h>

enum {
    NAMED_CHANGES = 3,
    TOTALS_WITH_BOUNDS = 2, /* that fit one line */
    NAME_WIDTH = 60,
};

static const double NOTABLE_SHARE_CHANGE = 0.01;

static const struct setting_text {
    const char *id, *plural, *effect;
    enum severity severity;
} setting_texts[SETTING_COUNT] = {
    [SETTING_CPU] = {"different_cpus", "CPUs", "a change may be the machine's; measure both on one", SEVERITY_WARNING},
    [SETTING_ARCHITECTURE] = {"different_architectures", "architectures", "a change may be the machine's",
                              SEVERITY_WARNING},
    [SETTING_CPU_LEVEL] = {"different_cpu_levels", "CPU levels",
                           "libraries choose their code by it; count both with one --cpu-level", SEVERITY_WARNING},
    [SETTING_CACHES] = {"different_caches", "simulated caches", "their misses do not compare", SEVERITY_WARNING},
    [SETTING_CONTENTS] = {"different_contents", "kinds of data", "only what every run has is compared",
                          SEVERITY_WARNING},
    [SETTING_EVENTS] = {"different_events", "events", "only those in every run are compared", SEVERITY_WARNING},
    [SETTING_RATE] = {"different_rates", "sampling rates",
                      "costs still compare, but sampling itself slows a program; use one rate", SEVERITY_WARNING},
    [SETTING_SAMPLER] = {"different_samplers", "samplers", "they charge system calls differently; use one",
                         SEVERITY_WARNING},
    [SETTING_KERNEL] = {"different_kernels", "kernels", "a change may be the kernel's", SEVERITY_INFO},
};

static void check_setting(const struct comparison *comparison, struct document *document, enum setting setting)
{
    const struct setting_text *text = &setting_texts[setting];
    const char *first = NULL;
    EACH_SIDE(side) {
        VEC_EACH(figures, &comparison->sides[side].runs) {
            const char *value = figures->settings[setting];
            if (first && value && value != first) {
                document_add_finding(document, text->id, text->severity,
                                     document_text(document, "The runs have different %s", text->plural),
                                     document_text(document, "%s against %s", first, value), text->effect);
                return;
            }
            first = first ? first : value;
        }
    }
}

static void check_exits(const struct comparison *comparison, struct document *document)
{
    EACH_SIDE(side) {
        VEC_EACH(figures, &comparison->sides[side].runs) {
            if (!figures->exit_status)
                continue;
            document_add_finding(
                document, "failed_run", SEVERITY_SEVERE,
                document_text(document, "A run %s the change failed", side == BEFORE ? "before" : "after"),
                document_text(document, "exit status %d", figures->exit_status),
                "a program that stops early only seems faster");
            break;
        }
    }
}

static const char *row_title(struct comparison *comparison, struct document *document, const struct row *row)
{
    const struct measure *measure = row->measure;
    if (measure->subject <= SUBJECT_METRIC)
        return strcmp(measure->event, COUNTER_WALL_TIME) == 0 ? "wall time" : measure->event;
    g_autofree char *name = text_shorten_name(row_name(comparison, row), NAME_WIDTH);
    const char *extent = measure->subject == SUBJECT_INCLUSIVE    ? " with its calls"
                         : strcmp(measure->event, "self_ns") == 0 ? " itself"
                                                                  : "";
    return document_text(document, "%s%s%s%s", name, row->file ? " in " : "", row->file ? row->file : "", extent);
}

/* A function or zone that calls nothing has two rows that say the same. */
static bool is_first_mention(GHashTable *mentioned, const struct row *row)
{
    const struct row *earlier = g_hash_table_lookup(mentioned, row->name);
    g_hash_table_insert(mentioned, (char *)row->name, (struct row *)row);
    return !earlier || row->measure->subject <= SUBJECT_METRIC || earlier->module != row->module ||
           estimated_change(&earlier->cost) != estimated_change(&row->cost);
}

static const char *change_text(struct document *document, const struct row *row)
{
    return document_text(document, "%s", relative_text(row_relative(row, estimated_change(&row->cost))).text);
}

static const char *bounds_text(struct document *document, const struct row *row)
{
    if (row->cost.low == row->cost.high && row->measure->unit == VALUE_COUNT)
        return document_text(document, "exactly %c%s", row->cost.low < 0 ? '-' : '+',
                             text_with_commas((uint64_t)llround(fabs(row->cost.low))).text);
    if (row->cost.typical[BEFORE] == 0)
        return "it had no cost before";
    return document_text(document, "%s to %s", relative_text(row_relative(row, row->cost.low)).text,
                         relative_text(row_relative(row, row->cost.high)).text);
}

static const char *overall_verdict(const struct comparison *comparison)
{
    bool has[CHANGE_UNCLEAR + 1] = {0};
    VEC_EACH(row, &comparison->rows)
        has[row->verdict] |= row_is_main_total(row);
    if (has[CHANGE_WORSE] != has[CHANGE_BETTER])
        return has[CHANGE_WORSE] ? "worse" : "better";
    return has[CHANGE_SAME] && !has[CHANGE_UNCLEAR] && !has[CHANGE_WORSE] ? "same" : "unclear";
}

/* A gauge is neither worse nor better, but may be all that there is to see. */
static void add_changed_parts(struct comparison *comparison, struct document *document, const char *label,
                              enum change_verdict verdict, int direction)
{
    g_autoptr(GString) parts = g_string_new(NULL);
    g_autoptr(GHashTable) mentioned = g_hash_table_new(NULL, NULL);
    size_t count = 0;
    VEC_EACH(row, &comparison->rows) {
        bool is_part = direction ? row->measure->subject == SUBJECT_GAUGE && estimate_direction(&row->cost) == direction
                                 : row->measure->is_main && row->measure->subject != SUBJECT_TOTAL;
        if (is_part && row->verdict == verdict && is_first_mention(mentioned, row) && count++ < NAMED_CHANGES)
            g_string_append_printf(parts, "%s%s %s", parts->len ? ", " : "", row_title(comparison, document, row),
                                   row->is_present[AFTER] ? change_text(document, row) : "gone");
    }
    if (count > NAMED_CHANGES)
        g_string_append_printf(parts, " and %s more", text_with_commas(count - NAMED_CHANGES).text);
    if (count)
        vec_push(&document->headlines, (struct headline){label, document_text(document, "%s", parts->str)});
}

static void add_verdict_lines(struct comparison *comparison, struct document *document)
{
    const char *verdict = overall_verdict(comparison);
    document_add_fact(document, "verdict", text_value(verdict));
    size_t total_count = 0;
    VEC_EACH(row, &comparison->rows)
        total_count += row_is_main_total(row);
    g_autoptr(GString) totals = g_string_new(NULL);
    VEC_EACH(row, &comparison->rows) {
        if (!row_is_main_total(row))
            continue;
        g_string_append_printf(totals, "%s %s %s", totals->len ? "," : ":", row_title(comparison, document, row),
                               change_text(document, row));
        if (total_count <= TOTALS_WITH_BOUNDS)
            g_string_append_printf(totals, " (%s)", bounds_text(document, row));
    }
    vec_push(&document->headlines,
             (struct headline){"Verdict", total_count ? document_text(document, "%s in total%s", verdict, totals->str)
                                                      : "none in total: these files have no main cost"});
    add_changed_parts(comparison, document, "Worse", CHANGE_WORSE, 0);
    add_changed_parts(comparison, document, "Better", CHANGE_BETTER, 0);
    add_changed_parts(comparison, document, "Higher", CHANGE_UNCLEAR, 1);
    add_changed_parts(comparison, document, "Lower", CHANGE_UNCLEAR, -1);
}

static double mean_frames(const struct comparison *comparison, enum side side)
{
    double frames = 0;
    VEC_EACH(figures, &comparison->sides[side].runs)
        frames += figures->frames;
    return frames / (double)side_run_count(comparison, side);
}

static size_t runs_of(const struct side_runs *side)
{
    return side->runs.count > 1 ? side->runs.count : MAX(side->runs.items->repeats, 1);
}

static void add_side(const struct comparison *comparison, struct document *document, enum side side)
{
    static const char *const ids[][3] = {{"before", "runs_before", "frames_before"},
                                         {"after", "runs_after", "frames_after"}};
    const struct side_runs *own = &comparison->sides[side];
    size_t runs = runs_of(own);
    double frames = round(mean_frames(comparison, side));
    document_add_fact(document, ids[side][0], text_value(own->label));
    document_add_fact(document, ids[side][1], COUNT_VALUE(runs));
    document_add_fact(document, ids[side][2], frames > 0 ? COUNT_VALUE(whole_part(frames)) : NULL_VALUE);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%zu run%s", runs, runs > 1 ? "s" : "");
    if (frames > 0)
        g_string_append_printf(line, " of %s frames", text_with_commas(whole_part(frames)).text);
    g_string_append_printf(line, ": %s", own->label);
    if (own->command && !g_str_has_suffix(own->command, own->label))
        g_string_append_printf(line, " (%s)", own->command);
    vec_push(&document->headlines,
             (struct headline){side == BEFORE ? "Before" : "After", document_text(document, "%s", line->str)});
}

static void describe_noise(struct comparison *comparison, struct document *document)
{
    bool has_main = false;
    VEC_EACH(row, &comparison->rows)
        has_main |= row->measure->is_main;
    bool is_assumed = false;
    bool is_measured = false;
    VEC_EACH(row, &comparison->rows) {
        bool matters = row->measure->is_main || !has_main;
        is_assumed |= matters && row->cost.is_assumed;
        is_measured |= matters && !row->cost.is_assumed && row->cost.low < row->cost.high;
    }
    document_add_fact(document, "noise", text_value(is_assumed ? "assumed" : is_measured ? "measured" : "none"));
    if (!is_assumed)
        return;
    size_t runs = MIN(runs_of(&comparison->sides[BEFORE]), runs_of(&comparison->sides[AFTER]));
    document_add_finding(
        document, runs == 1 ? "single_run" : "few_runs", SEVERITY_WARNING,
        runs == 1 ? "With one run a side, the noise between runs cannot be known"
                  : document_text(document, "With %zu runs a side, the noise between runs cannot be known well", runs),
        document_text(document, "the intervals assume %g%%, and more for waiting, on top of the sampling error",
                      100 * comparison->options->noise),
        "give five runs a side with --before and --after, or use --run with a --budget that allows them");
}

/* Too few runs have a warning of their own. */
static void describe_budget(struct comparison *comparison, struct document *document)
{
    bool is_open = false;
    VEC_EACH(row, &comparison->rows)
        is_open |= row_is_main_total(row) && row->verdict == CHANGE_UNCLEAR && !row->cost.is_assumed;
    if (comparison->spent_budget_ns && is_open && strcmp(overall_verdict(comparison), "unclear") == 0)
        document_add_finding(document, "budget_spent", SEVERITY_INFO, "The time ran out before the totals were clear",
                             document_text(document, "%zu runs each fitted in %s", side_run_count(comparison, BEFORE),
                                           text_duration(comparison->spent_budget_ns).text),
                             "allow more with --budget, give a smaller input, or count instructions: --with count");
}

static void describe_gates(struct comparison *comparison, struct document *document)
{
    const char *outcome = comparison->options->gates.count ? "passed" : NULL;
    g_autoptr(GHashTable) mentioned = g_hash_table_new(NULL, NULL);
    VEC_EACH(row, &comparison->rows) {
        bool crosses = row_crosses_gate(row);
        if (!crosses && !row_may_cross_gate(row))
            continue;
        outcome = crosses || strcmp(outcome, "failed") == 0 ? "failed" : "undecided";
        if (crosses && !is_first_mention(mentioned, row))
            continue;
        document_add_finding(
            document, crosses ? "above_limit" : "limit_undecided", crosses ? SEVERITY_SEVERE : SEVERITY_WARNING,
            document_text(document, "%s is %s, %s the limit of %g%%", row_title(comparison, document, row),
                          change_text(document, row),
                          !crosses                         ? "too uncertain for"
                          : estimate_direction(&row->cost) ? "beyond"
                                                           : "very likely beyond",
                          100 * row->gate->limit),
            bounds_text(document, row), crosses ? NULL : "the gate lets it pass; make more runs, or use count");
    }
    document_add_fact(document, "gate", text_value(outcome));
    if (outcome)
        vec_push(&document->headlines, (struct headline){"Gate", outcome});
}

/* Without a verdict on any part, a share that moved is the only lead. */
static void describe_shift(struct comparison *comparison, struct document *document)
{
    const struct row *largest = NULL;
    VEC_EACH(row, &comparison->rows) {
        if (!row->has_share || !row->measure->is_main)
            continue;
        if (row_is_changed(row))
            return;
        if (row->share.low > NOTABLE_SHARE_CHANGE && (!largest || row->share.low > largest->share.low))
            largest = row;
    }
    if (largest)
        document_add_finding(document, "share_moved", SEVERITY_INFO,
                             document_text(document, "The share of %s rose from %s to %s",
                                           row_title(comparison, document, largest),
                                           text_percent(largest->share.typical[BEFORE]).text,
                                           text_percent(largest->share.typical[AFTER]).text),
                             "these runs do not tell whether it got slower or the rest faster", "make more runs");
}

static void check_frames(const struct comparison *comparison, struct document *document)
{
    double frames[] = {mean_frames(comparison, BEFORE), mean_frames(comparison, AFTER)};
    bool has_profile = false;
    VEC_EACH(row, &comparison->rows)
        has_profile |= row->measure->is_of_profile;
    if (comparison->is_per_frame && has_profile && fabs(frames[AFTER] - frames[BEFORE]) > 0.1 * frames[BEFORE])
        document_add_finding(document, "different_frames", SEVERITY_WARNING,
                             "Samples and counters include the start, which weighs more on the side with fewer frames",
                             document_text(document, "%.0f against %.0f frames a run", frames[BEFORE], frames[AFTER]),
                             "make the runs long, or leave the start out with --time");
}

static void check_strays(struct comparison *comparison, struct document *document)
{
    VEC_EACH(row, &comparison->rows) {
        enum side side = row->cost.strays[AFTER] ? AFTER : BEFORE;
        if (!row_is_main_total(row) || !row->cost.strays[side])
            continue;
        document_add_finding(document, "slow_runs", SEVERITY_WARNING,
                             document_text(document, "%zu of %zu runs %s the change took far more %s than any %s it",
                                           row->cost.strays[side], side_run_count(comparison, side),
                                           side == AFTER ? "after" : "before", row_title(comparison, document, row),
                                           side == AFTER ? "before" : "after"),
                             "they count in full, not as outliers", "make more runs, to see whether it recurs");
        return;
    }
}

static void check_lengths(const struct comparison *comparison, struct document *document)
{
    uint64_t before_ns = comparison->sides[BEFORE].runs.items->watched_ns;
    uint64_t after_ns = comparison->sides[AFTER].runs.items->watched_ns;
    uint64_t least_ns = MIN(before_ns, after_ns);
    if (least_ns && MAX(before_ns, after_ns) - least_ns > least_ns / 10 && !comparison->is_per_frame &&
        !comparison->options->filter->until_ns)
        document_add_finding(
            document, "different_lengths", SEVERITY_WARNING, "The runs watched the machine for different times",
            document_text(document, "%s against %s", text_duration(before_ns).text, text_duration(after_ns).text),
            "totals grow with that, so unless both cover the same work, choose like stretches with --time");
}

static void check_code(const struct comparison *comparison, struct document *document)
{
    bool has_code = !comparison->options->report->function;
    VEC_EACH(row, &comparison->rows)
        has_code |= row->measure->subject == SUBJECT_LINE;
    if (!has_code)
        document_add_finding(document, "no_lines", SEVERITY_INFO, "The function's lines cannot be compared",
                             "one side has no cost in it, or no line numbers", "build both with -g");
}

void describe_comparison(struct comparison *comparison, struct document *document)
{
    EACH_SIDE(side)
        add_side(comparison, document, side);
    document_add_fact(document, "paired", FLAG_VALUE(comparison->is_paired));
    document_add_fact(document, "per_frame", FLAG_VALUE(comparison->is_per_frame));
    add_verdict_lines(comparison, document);
    describe_gates(comparison, document);
    check_exits(comparison, document);
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++)
        check_setting(comparison, document, setting);
    VEC_EACH(note, &comparison->notes->findings)
        vec_push(&document->findings, *note);
    describe_noise(comparison, document);
    describe_budget(comparison, document);
    describe_shift(comparison, document);
    check_strays(comparison, document);
    check_lengths(comparison, document);
    check_frames(comparison, document);
    check_code(comparison, document);
}

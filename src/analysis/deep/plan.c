#include "analysis/deep/plan.h"

#include "analysis/causes.h"
#include "analysis/deep/loop_counts.h"
#include "analysis/deep/loop_shape.h"
#include "analysis/diagnosis.h"
#include "base/clock.h"
#include "base/whole.h"

#include <math.h>

enum {
    LEAST_FAULTS = 2000
};

static const double LEAST_NS = 10 * NS_PER_MS;
static const double LEAST_SHARE = 0.1;

static char *waits_reason(const struct inquiry *inquiry)
{
    const struct command_times *times = &inquiry->times;
    double waiting = share_value(times->waiting_ns, times->wall_ns).real;
    double in_kernel = share_value(times->system_ns, times->cpu_ns).real;
    size_t threads = inquiry->first->profile->threads.count;
    double parallelism = activity_parallelism(&inquiry->first->run->activity);
    if (waiting >= LEAST_SHARE && (double)times->waiting_ns >= LEAST_NS)
        return g_strdup_printf("no thread ran for %s of the time", text_percent(waiting).text);
    if (threads > 1 && (double)times->wall_ns >= LEAST_NS && parallelism < (1 - LEAST_SHARE) * (double)threads &&
        (threads > 2 || inquiry->first->profile->processes.count == 1))
        return g_strdup_printf("of %zu threads, %.1f ran at a time", threads, parallelism);
    if (threads > 1 && lock_share_of(inquiry) >= LEAST_SHARE / 2)
        return g_strdup("threads spend time taking locks");
    if (inquiry->first->event->excludes_kernel && in_kernel >= 2 * LEAST_SHARE && (double)times->system_ns >= LEAST_NS)
        return g_strdup_printf("%s of the CPU time was in the kernel, unseen", text_percent(in_kernel).text);
    return NULL;
}

static char *faults_reason(const struct inquiry *inquiry)
{
    const struct run *run = inquiry->first->run;
    double faults = inquiry_count(run, "page-faults");
    double in_kernel = share_value(inquiry->times.system_ns, inquiry->times.cpu_ns).real;
    bool is_frequent = faults * 20000 >= (double)inquiry->times.cpu_ns; /* one in 20 µs */
    if (faults < LEAST_FAULTS || !is_frequent || in_kernel < LEAST_SHARE || g_strcmp0(run->facts.sampler, "perf") != 0)
        return NULL;
    return g_strdup_printf("%s faults, with %s of the CPU time in the kernel",
                           text_with_commas(whole_part(faults)).text, text_percent(in_kernel).text);
}

static char *hot_code_reason(const struct inquiry *inquiry)
{
    uint64_t total = 0;
    VEC_EACH(stretch, &inquiry->stretches)
        total += stretch->cost.total;
    double share = cpu_share_of(inquiry->first, total);
    double running = 1 - share_value(inquiry->times.waiting_ns, inquiry->times.wall_ns).real;
    if (share * (inquiry->passes[PASS_WAITS] ? inquiry->cpu_part : running) < LEAST_SHARE)
        return NULL;
    return g_strdup_printf("the program's own hot code takes %s of the CPU time", text_percent(share).text);
}

/* The metrics that call for a pass, each from its own limit on. */
static const struct sign {
    enum pass_kind pass;
    const char *metric, *title;
    double least;
} signs[] = {
    {PASS_CACHES, "memory_bound", "memory bound", 0.2},
    {PASS_CACHES, "l1d_miss_rate", "the L1D miss rate", 0.03},
    {PASS_BRANCHES, "bad_speculation", "bad speculation", 0.1},
    {PASS_BRANCHES, "mispredicts_per_instruction", "mispredictions for each instruction", 0.005},
};

/* Counters that stay 0, as under an emulator, measure nothing. */
static double metric_of(const struct inquiry *inquiry, const char *metric)
{
    const struct view *pass = inquiry->passes[PASS_TOPDOWN];
    double value = pass ? metrics_value(pass->diagnosis->metrics, metric) : NAN;
    return value > 0 ? value : NAN;
}

static char *counters_reason(const struct inquiry *inquiry, enum pass_kind kind)
{
    for (const struct sign *sign = signs; sign < signs + G_N_ELEMENTS(signs); sign++)
        if (sign->pass == kind && metric_of(inquiry, sign->metric) >= sign->least)
            return g_strdup_printf("%s is %s", sign->title, text_percent(metric_of(inquiry, sign->metric)).text);
    return NULL;
}

/* Whether the counters have cleared the suspect of that pass, or the pass has measured it. */
static bool is_settled(const struct inquiry *inquiry, enum pass_kind kind)
{
    bool is_counted = false;
    for (const struct sign *sign = signs; sign < signs + G_N_ELEMENTS(signs); sign++)
        is_counted |= sign->pass == kind && !isnan(metric_of(inquiry, sign->metric));
    return inquiry->investigation->passes[kind].reason ? inquiry->passes[kind] != NULL : is_counted;
}

static bool has_lead(const struct inquiry *inquiry, const char *id)
{
    VEC_EACH(lead, &inquiry->leads)
        if (g_str_equal(lead->id, id))
            return true;
    return false;
}

static char *reason_for(const struct inquiry *inquiry, enum pass_kind kind)
{
    const struct run *run = inquiry->first->run;
    bool streams = has_lead(inquiry, "memory_bandwidth");
    switch (kind) {
    case PASS_WAITS:
        return waits_reason(inquiry);
    case PASS_FAULTS:
        return faults_reason(inquiry);
    case PASS_TOPDOWN:
        return inquiry->first->event->counts_time || run->counters.has_no_pmu ? NULL : hot_code_reason(inquiry);
    case PASS_CACHES:
    case PASS_BRANCHES:
        return counters_reason(inquiry, kind);
    case PASS_MEMORY:
        return streams || has_lead(inquiry, "cache_misses") ? g_strdup("a hot loop misses the caches") : NULL;
    case PASS_BANDWIDTH:
        return streams ? g_strdup("a hot loop streams through memory") : NULL;
    default: /* its counts also tell contended atomics from others */
        return is_settled(inquiry, PASS_CACHES) && is_settled(inquiry, PASS_BRANCHES) &&
                       !has_lead(inquiry, "lock_contention")
                   ? NULL
                   : hot_code_reason(inquiry);
    }
}

enum pass_kind plan_next_pass(struct run *run, const struct report_options *options)
{
    g_autoptr(report_document) document = document_new();
    struct inquiry inquiry;
    inquiry_open(&inquiry, run, options, document);
    call_leads_find(&inquiry);
    loop_leads_find(&inquiry);
    struct pass *passes = run->investigation->passes;
    enum pass_kind kind = PASS_COUNT;
    while (kind && !passes[kind - 1].reason)
        kind--;
    while (kind < PASS_COUNT && !(passes[kind].reason = reason_for(&inquiry, kind)))
        kind++;
    inquiry_close(&inquiry);
    return kind;
}

#include "analysis/memory_findings.h"

#include "analysis/access_totals.h"
#include "analysis/memory_tables.h"
#include "analysis/spot_tables.h"
#include "base/clock.h"
#include "base/text.h"

#include <inttypes.h>

/* docs/memory.md lists these. A share of the cost is one of the latency or, where some is untimed, of the samples. */
enum {
    LEAST_SAMPLES = 10,
    LEAST_SAMPLES_FOR_ABSENCE = 100,
};

static const double MANY_WALKS = 0.05;      /* of the accesses */
static const double COSTLY_WALKS = 0.25;    /* of the cost */
static const double COSTLY_MISSES = 0.3;    /* of the cost */
static const double COSTLY_REMOTE = 0.1;    /* of the cost */
static const double COSTLY_SHARING = 0.02;  /* of the cost */
static const double SEVERE = 0.5;           /* of the cost */
static const double FEW_L1_MISSES = 0.02;   /* of the accesses */
static const double FEW_LLC_MISSES = 0.001; /* of the accesses */
static const uint64_t LEAST_JUDGED_NS = 50 * NS_PER_MS;

struct examination {
    struct view *view;
    struct document *document;
    const struct memory_profile *memory;
    struct access_totals all;
    bool goes_by_latency;
};

static double ratio(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

static double cost_share(const struct examination *exam, uint64_t samples, uint64_t latency)
{
    return exam->goes_by_latency ? ratio(latency, exam->all.latency) : ratio(samples, exam->all.samples);
}

static const char *cost_name(const struct examination *exam)
{
    return exam->goes_by_latency ? "memory latency" : "loads and stores";
}

/* The loads and stores that one finding is about. */
struct culprits {
    uint64_t samples;
    double cost_share;
    uint32_t location; /* of the costliest instruction */
    uint32_t object;   /* the costliest, or NO_ID */
};

typedef bool accusation(struct access_kind kind);

/* Returns the owner that has the most of it, or NO_ID. */
static uint32_t sum_accused(const struct access_cells *cells, size_t owners, accusation *is_accused, struct cost *sum)
{
    g_autofree uint64_t *costs = g_new0(uint64_t, MAX(owners, 1));
    uint32_t worst = NO_ID;
    VEC_EACH(cell, &cells->list) {
        if (!operation_touches_memory(cell->kind.operation) || !is_accused(cell->kind))
            continue;
        cost_add(sum, (struct cost){cell->samples, cell->latency});
        costs[cell->owner] += cell->latency + cell->samples;
        if (worst == NO_ID || costs[cell->owner] > costs[worst])
            worst = cell->owner;
    }
    return worst;
}

static struct culprits find_culprits(const struct examination *exam, accusation *is_accused)
{
    const struct memory_profile *memory = exam->memory;
    struct cost sum = {0};
    uint32_t location = sum_accused(&memory->by_location, exam->view->profile->locations.count, is_accused, &sum);
    return (struct culprits){sum.samples, cost_share(exam, sum.samples, sum.total), location,
                             sum_accused(&memory->by_object, memory->objects.count, is_accused, &(struct cost){0})};
}

static void accuse(const struct examination *exam, const struct culprits *culprits, const char *id, const char *deed,
                   const char *advice)
{
    struct view *view = exam->view;
    const char *data = culprits->object == NO_ID ? "" : data_object_name(view, culprits->object);
    document_add_finding(exam->document, id, culprits->cost_share >= SEVERE ? SEVERITY_SEVERE : SEVERITY_WARNING,
                         document_text(exam->document, "Accesses that %s make up %s of the %s", deed,
                                       text_percent(culprits->cost_share).text, cost_name(exam)),
                         document_text(exam->document, "%s of %s samples; the costliest are at %s%s%s",
                                       text_with_commas(culprits->samples).text,
                                       text_with_commas(exam->all.samples).text,
                                       instruction_name(view, culprits->location), *data ? ", and in " : "", data),
                         advice)
        ->location = instruction_source(view, culprits->location);
}

static bool walks_page_tables(struct access_kind kind)
{
    return kind.traits & TRAIT(TLB_MISS);
}

/* A line that another core holds is a matter of sharing, which neither prefetching nor blocking cures. */
static bool misses_last_level(struct access_kind kind)
{
    return (kind.traits & (TRAIT(LLC_MISS) | TRAIT(SNOOPED))) == TRAIT(LLC_MISS);
}

static bool misses_only_l2(struct access_kind kind)
{
    return (kind.level == LEVEL_L3 || kind.level == LEVEL_L2_MISS) && !(kind.traits & TRAIT(SNOOPED));
}

static bool is_remote(struct access_kind kind)
{
    return kind.traits & TRAIT(REMOTE);
}

static void check_misses(const struct examination *exam)
{
    struct culprits walks = find_culprits(exam, walks_page_tables);
    if (walks.samples >= LEAST_SAMPLES &&
        (ratio(walks.samples, exam->all.samples) >= MANY_WALKS || walks.cost_share >= COSTLY_WALKS))
        accuse(exam, &walks, "huge_pages", "miss the TLB",
               "put that data on huge pages, with madvise(MADV_HUGEPAGE) or GLIBC_TUNABLES=glibc.malloc.hugetlb=1");

    struct culprits misses = find_culprits(exam, misses_last_level);
    if (misses.samples >= LEAST_SAMPLES && misses.cost_share >= COSTLY_MISSES)
        accuse(exam, &misses, "prefetch_or_blocking", "miss every cache",
               "if the data is used again, use blocking, so that each piece stays in the cache; if it is not, "
               "prefetch it some iterations ahead, or lay it out in the order of use");
    misses = find_culprits(exam, misses_only_l2);
    if (misses.samples >= LEAST_SAMPLES && misses.cost_share >= COSTLY_MISSES)
        accuse(exam, &misses, "blocking", "miss the L2 cache",
               "use blocking, with pieces that fit the L2 cache, or make the data smaller");

    struct culprits remote = find_culprits(exam, is_remote);
    if (remote.samples >= LEAST_SAMPLES && remote.cost_share >= COSTLY_REMOTE)
        accuse(
            exam, &remote, "numa_placement", "go to another NUMA node",
            "have each thread touch its own data first and pin it, or run under numactl --cpunodebind and --membind");
}

static void check_sharing(const struct examination *exam, enum sharing_kind kind)
{
    const struct hot_spot *worst = NULL;
    struct cost sum = {0};
    uint64_t lines = 0;
    VEC_EACH(line, &exam->memory->lines.list) {
        /* Only misses cost anything: a line may be written rarely, or by threads that take turns on one core. */
        const struct sharing *sharing = line->sharing;
        if (sharing_of(line) != kind || MIN(sharing->handovers, sharing->misses) < LEAST_SAMPLES)
            continue;
        lines++;
        cost_add(&sum, (struct cost){sharing->misses, sharing->miss_latency});
        if (!worst || sharing->miss_latency + sharing->misses > worst->sharing->miss_latency + worst->sharing->misses)
            worst = line;
    }
    double share = cost_share(exam, sum.samples, sum.total);
    if (!worst || share < COSTLY_SHARING)
        return;
    bool is_false = kind == SHARING_FALSE;
    struct view *view = exam->view;
    document_add_finding(
        exam->document, is_false ? "false_sharing" : "true_sharing",
        share >= SEVERE ? SEVERITY_SEVERE : SEVERITY_WARNING,
        document_text(exam->document, "%s sharing of %s cache line%s makes up %s of the %s",
                      is_false ? "False" : "True", text_with_commas(lines).text, lines == 1 ? "" : "s",
                      text_percent(share).text, cost_name(exam)),
        document_text(exam->document, "%zu threads use %s bytes of line 0x%" PRIx64 " in %s (offsets %s), mostly at %s",
                      worst->sharing->threads.count, is_false ? "different" : "the same", worst->address,
                      line_contents(view, worst), line_offsets(view, worst), instruction_name(view, worst->location)),
        is_false ? "give each thread's data a cache line of its own, with alignas(128) or padding"
                 : "padding will not help: keep a copy for each thread and combine them later, or update it less often")
        ->location = instruction_source(view, worst->location);
}

static uint64_t busy_ns(const struct run *run)
{
    const struct counter *user = counters_find(&run->counters, SCOPE_COMMAND, COUNTER_USER_TIME);
    return user ? user->value : run->duration_ns;
}

/* A hypervisor may grant a load event and then leave its samples empty. */
static bool all_tell_their_operation(const struct run *run)
{
    uint64_t untold = 0;
    VEC_EACH(event, &run->profile.events)
        untold += event->tells_operation ? event->cost.samples : 0;
    VEC_EACH(cell, &run->memory.by_location.list)
        untold -= MIN(untold, cell->samples);
    return !untold;
}

static void check_compute_bound(const struct examination *exam)
{
    const struct run *run = exam->view->run;
    const uint64_t *traits = exam->all.by_trait;
    const struct trace_health *trace = &exam->memory->trace;
    bool has_few_misses = traits[ACCESS_L1_KNOWN] >= LEAST_SAMPLES_FOR_ABSENCE &&
                          ratio(traits[ACCESS_L1_MISS], traits[ACCESS_L1_KNOWN]) < FEW_L1_MISSES &&
                          ratio(traits[ACCESS_LLC_MISS], traits[ACCESS_L1_KNOWN]) < FEW_LLC_MISSES &&
                          ratio(traits[ACCESS_TLB_MISS], traits[ACCESS_L1_KNOWN]) < FEW_L1_MISSES;
    bool has_no_accesses = !exam->all.samples && !exam->view->options->is_filtered && !trace->invalid_packets &&
                           !trace->truncations && !run->lost_records && all_tell_their_operation(run) &&
                           (run->sample_records >= LEAST_SAMPLES_FOR_ABSENCE || busy_ns(run) >= LEAST_JUDGED_NS);
    if (!exam->memory->watches_loads || !(has_few_misses || has_no_accesses))
        return;
    document_add_finding(
        exam->document, "compute_bound", SEVERITY_INFO, "No memory traffic: compute bound",
        has_no_accesses ? "no load or store was sampled"
                        : document_text(exam->document, "%s of %s sampled accesses hit the L1 cache",
                                        text_percent(1 - ratio(traits[ACCESS_L1_MISS], traits[ACCESS_L1_KNOWN])).text,
                                        text_with_commas(traits[ACCESS_L1_KNOWN]).text),
        "if it is slow while it runs, look at its arithmetic and branches with hotlens annotate");
}

static void check_trace(const struct examination *exam)
{
    struct document *document = exam->document;
    const struct trace_health *trace = &exam->memory->trace;
    const struct fact facts[] = {
        {"spe_period", trace->period ? COUNT_VALUE(trace->period) : NULL_VALUE},
        {"spe_truncations", trace->buffers ? COUNT_VALUE(trace->truncations) : NULL_VALUE},
        {"spe_collisions", trace->buffers ? COUNT_VALUE(trace->collisions) : NULL_VALUE},
        {"spe_invalid_packets", COUNT_VALUE(trace->invalid_packets)},
        {"spe_dropped_records", COUNT_VALUE(trace->dropped_records)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(facts); i++)
        vec_push(&document->meta, facts[i]);
    if (trace->period)
        vec_push(&document->headlines,
                 (struct headline){"SPE", document_text(document, "one operation in %s was picked, before any filter",
                                                        text_with_commas(trace->period).text)});
}

static void check_precision(const struct examination *exam)
{
    const struct memory_profile *memory = exam->memory;
    uint64_t forgotten = MAX(memory->pages.most_forgotten, memory->lines.most_forgotten);
    document_add_fact(exam->document, "memory_page_error", COUNT_VALUE(memory->pages.most_forgotten));
    document_add_fact(exam->document, "memory_line_error", COUNT_VALUE(memory->lines.most_forgotten));
    if (forgotten)
        document_add_finding(exam->document, "approximate_addresses", SEVERITY_INFO,
                             memory->pages.most_forgotten ? "The counts of pages and cache lines are approximate"
                                                          : "The counts of cache lines are approximate",
                             document_text(exam->document,
                                           "over %s were touched, so a row may lack up to %s of its samples",
                                           text_with_commas(MAX_HOT_SPOTS).text, text_with_commas(forgotten).text),
                             "all other tables are exact; --time, --thread or --process narrows the run");

    uint64_t loads = exam->all.by_operation[OPERATION_LOAD];
    uint64_t timed = exam->all.by_trait[ACCESS_TIMED];
    if (timed && !exam->goes_by_latency)
        document_add_finding(exam->document, "partial_latency", SEVERITY_INFO, "Latencies are of the slow loads alone",
                             document_text(exam->document,
                                           "%s of %s loads were timed; IBS times those that miss the L1",
                                           text_with_commas(timed).text, text_with_commas(loads).text),
                             "read a mean as the cost of a miss, beside the number of misses");
}

static void append_share(GString *line, uint64_t part, uint64_t whole, const char *label)
{
    if (whole)
        g_string_append_printf(line, ", %s %s", text_percent(ratio(part, whole)).text, label);
}

static void add_headline(const struct examination *exam)
{
    const struct access_totals *all = &exam->all;
    const uint64_t *traits = all->by_trait;
    g_autoptr(GString) line = g_string_new(NULL);
    uint64_t loads = all->by_operation[OPERATION_LOAD];
    uint64_t stores = all->by_operation[OPERATION_STORE];
    g_string_printf(line, "%s load%s, %s store%s", text_with_commas(loads).text, loads == 1 ? "" : "s",
                    text_with_commas(stores).text, stores == 1 ? "" : "s");
    append_share(line, traits[ACCESS_TLB_MISS], traits[ACCESS_TLB_KNOWN], "TLB walks");
    append_share(line, traits[ACCESS_SNOOPED], traits[ACCESS_SNOOP_KNOWN] ? all->samples : 0, "snooped");
    append_share(line, traits[ACCESS_REMOTE], traits[ACCESS_LLC_KNOWN] ? all->samples : 0, "remote");
    vec_push(&exam->document->headlines, (struct headline){"Memory", document_text(exam->document, "%s", line->str)});
}

void memory_examine(struct view *view)
{
    if (!run_has_accesses(view->run))
        return;
    struct examination exam = {view, view->document, &view->run->memory,
                               .all = totals_of_memory_accesses(&view->run->memory)};
    /* Where hits have no latency, even a single miss would be all of it. */
    exam.goes_by_latency =
        exam.all.latency && exam.all.by_trait[ACCESS_TIMED] * 10 >= exam.all.by_operation[OPERATION_LOAD] * 9;
    add_headline(&exam);
    if (exam.memory->trace.has_trace)
        check_trace(&exam);
    check_sharing(&exam, SHARING_FALSE);
    check_sharing(&exam, SHARING_TRUE);
    check_misses(&exam);
    check_compute_bound(&exam);
    check_precision(&exam);
}

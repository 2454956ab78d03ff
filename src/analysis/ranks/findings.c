/* What holds a job back: a rank, a host or a function. */
#include "analysis/ranks/balance.h"
#include "analysis/ranks/tables.h"
#include "base/text.h"
#include "base/whole.h"

#include <math.h>

static const double LEAST_GAIN = 0.05;  /* of the costliest rank's total */
static const double LEAST_EXCESS = 0.1; /* over the mean */
static const double SEVERE_GAIN = 0.25;

enum {
    MOST_PARTS = 2
};

static struct short_text cost_text(const struct balance *balance, double cost)
{
    return balance->counts_time ? text_duration(whole_part(cost)) : text_with_commas(whole_part(cost));
}

/* Even equal ranks get unequal numbers of samples, and the more ranks, the further out is the largest. */
static bool matters(const struct balance *balance, double excess, double mean)
{
    double deviation = sqrt(MAX(mean, excess) * balance->sample_cost);
    double noise = (2 + sqrt(2 * log((double)balance->rank_count))) * deviation;
    return excess > MAX(noise, LEAST_EXCESS * mean) && excess >= LEAST_GAIN * (double)balance->total.max;
}

static enum severity severity_of(const struct balance *balance, double gain)
{
    return gain >= SEVERE_GAIN * (double)balance->total.max ? SEVERITY_SEVERE : SEVERITY_WARNING;
}

static const char *rank_name(struct view *view, uint32_t position)
{
    const struct rank_tag *tag = &view->run->job.ranks.items[position].tag;
    return document_text(view->document, "%u%s%s", tag->rank, *tag->host ? " on " : "", tag->host);
}

/* A rank that sleeps or reads files has no more samples than the others, but they still spin until it comes. */
static bool find_absent_straggler(struct view *view, const struct balance *balance)
{
    uint32_t late = 0;
    while (balance->ranks[late].mpi > balance->mpi.min)
        late++;
    double mean = spread_mean(&balance->mpi);
    double waited = mean - (double)balance->mpi.min;
    bool is_told_by_work = waited < (late == balance->work.max_rank ? 4 : 2) * spread_gain(&balance->work);
    if (is_told_by_work || waited < mean / 3 || waited < 3 * LEAST_GAIN * (double)balance->total.max ||
        !matters(balance, waited, mean))
        return false;
    struct document *document = view->document;
    document_add_finding(
        document, "straggler", severity_of(balance, waited),
        document_text(document, "Rank %s keeps the others waiting, and not by computing", rank_name(view, late)),
        document_text(document, "it has %s of %s in MPI, against a mean of %s",
                      cost_text(balance, (double)balance->mpi.min).text, balance->event, cost_text(balance, mean).text),
        document_text(document, "record with --off-cpu, and see where it waits with report --rank %u",
                      view->run->job.ranks.items[late].tag.rank));
    return true;
}

static void find_straggler(struct view *view, const struct balance *balance)
{
    const struct rank_spread *work = &balance->work;
    if (find_absent_straggler(view, balance) || !matters(balance, spread_gain(work), spread_mean(work)))
        return;
    struct document *document = view->document;
    const char *waiting = !balance->mpi.sum
                              ? ""
                              : document_text(document, "; in MPI it has %s, against %s",
                                              cost_text(balance, (double)balance->ranks[work->max_rank].mpi).text,
                                              cost_text(balance, spread_mean(&balance->mpi)).text);
    document_add_finding(document, "straggler", severity_of(balance, spread_gain(work)),
                         document_text(document, "Rank %s is the straggler, with %.1f times the mean work",
                                       rank_name(view, work->max_rank), (double)work->max / spread_mean(work)),
                         document_text(document, "it has %s of %s%s, against a mean of %s%s",
                                       cost_text(balance, (double)work->max).text, balance->event,
                                       balance->mpi.sum ? " outside MPI" : "",
                                       cost_text(balance, spread_mean(work)).text, waiting),
                         document_text(document, "report --rank %u shows what it does",
                                       view->run->job.ranks.items[work->max_rank].tag.rank));
}

/* A host is slow if even its quickest rank stands out from the ranks elsewhere. */
static void find_slow_host(struct view *view, const struct balance *balance)
{
    struct string_pool names = {0};
    g_autofree struct rank_spread *hosts = g_new0(struct rank_spread, balance->rank_count);
    for (uint32_t i = 0; i < balance->rank_count; i++)
        spread_add(&hosts[string_pool_id(&names, view->run->job.ranks.items[i].tag.host)], i,
                   rank_work(&balance->ranks[i]));
    const struct rank_spread *slowest = hosts;
    for (size_t i = 1; i < names.strings.count; i++)
        if (hosts[i].min > slowest->min)
            slowest = &hosts[i];
    string_pool_clear(&names);
    if (slowest->rank_count < 2 || slowest->sum == balance->work.sum)
        return;
    double elsewhere = (double)(balance->work.sum - slowest->sum) / (double)(balance->rank_count - slowest->rank_count);
    if (!matters(balance, (double)slowest->min - elsewhere, elsewhere))
        return;
    struct document *document = view->document;
    document_add_finding(
        document, "slow_host", severity_of(balance, spread_mean(slowest) - elsewhere),
        document_text(document, "All %u ranks on %s are slow, with %.1f times the work of the others",
                      slowest->rank_count, view->run->job.ranks.items[slowest->max_rank].tag.host,
                      spread_mean(slowest) / elsewhere),
        document_text(document, "a mean of %s of %s, against %s elsewhere",
                      cost_text(balance, spread_mean(slowest)).text, balance->event,
                      cost_text(balance, elsewhere).text),
        "run without that host: if the same ranks are slow again it is their data, else its clock, memory or load");
}

static void find_uneven_parts(struct view *view, const struct balance *balance)
{
    struct document *document = view->document;
    for (size_t i = 0; i < MIN(balance->parts.count, MOST_PARTS); i++) {
        const struct balance_part *part = &balance->parts.items[i];
        const struct rank_spread *spread = &part->spread;
        if (part->is_mpi || !matters(balance, spread_gain(spread), spread_mean(spread)))
            continue;
        g_autofree char *name = text_shorten_name(balance_part_name(balance, view, part), 60);
        document_add_finding(
            document, "imbalance", SEVERITY_WARNING,
            document_text(document, "%s is uneven across ranks: evening it out would gain up to %s", name,
                          text_percent(spread_gain(spread) / (double)balance->total.max).text),
            document_text(document, "%s on rank %s, against a mean of %s", cost_text(balance, (double)spread->max).text,
                          rank_name(view, spread->max_rank), cost_text(balance, spread_mean(spread)).text),
            balance->source == BALANCE_OF_ZONES
                ? "share its work out more evenly; if it only waits, look at the other ranks"
                : "share its work out more evenly");
    }
}

static void describe_job(struct view *view)
{
    const struct parallel_job *job = &view->run->job;
    struct document *document = view->document;
    struct string_pool hosts = {0};
    VEC_EACH(rank, &job->ranks)
        string_pool_id(&hosts, rank->tag.host);
    size_t host_count = hosts.strings.count;
    string_pool_clear(&hosts);
    uint32_t size = job->ranks.items[0].tag.size;
    document_add_fact(document, "ranks", COUNT_VALUE(job->ranks.count));
    document_add_fact(document, "job_size", size ? COUNT_VALUE(size) : NULL_VALUE);
    document_add_fact(document, "hosts", COUNT_VALUE(host_count));
    const char *text =
        job->ranks.count == 1
            ? document_text(document, "only rank %s", rank_name(view, 0))
            : document_text(document, "%zu ranks on %zu host%s; costs are their sum, wall time is the longest",
                            job->ranks.count, host_count, host_count == 1 ? "" : "s");
    vec_push(&document->headlines, (struct headline){"Job", text});
}

void ranks_examine(struct view *view)
{
    if (view->run->job.ranks.count)
        describe_job(view);
    g_auto(rank_balance) balance = {0};
    if (view->run->job.ranks.count < 2 || !balance_build(&balance, view, balance_main_source(view)) ||
        balance.counts_waiting)
        return;
    /* Counters cannot tell work from spinning, and nor can zones unless some are named after MPI's calls. */
    if (balance.source == BALANCE_OF_PROFILE || balance.mpi.sum) {
        if (!balance.is_exact)
            find_slow_host(view, &balance);
        find_straggler(view, &balance);
    }
    find_uneven_parts(view, &balance);
}

#include "analysis/deep/inquiry.h"
#include "analysis/deep/site_costs.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/whole.h"
#include "pmu/event.h"

enum {
    LEAST_SAMPLES = 10,
    LEAST_FAULTS = 2000,
    MOST_NS_PER_FAULT = 4000, /* in a virtual machine, with clearing the page and freeing it again */
};

#define STALLS (CALLS(SLEEP) | CALLS(IO) | CALLS(FAULT))

static const double LEAST_WAIT_NS = 10 * NS_PER_MS;
static const double LEAST_GAIN = 0.1;
static const double LEAST_ROUTINE_GAIN = 0.2; /* most programs spend some time in the allocator and in I/O */
static const double HOT_LINE_SHARE = 0.1;

struct calls {
    struct inquiry *inquiry;
    struct view *timed; /* the pass whose samples cover the most of the CPU time */
    struct site_costs running, blocked;
    struct site_costs stalled;   /* the waits that the program as a whole waits for */
    double idle_part, lock_part; /* of the time that gains are shares of */
    double idle_ns;
};

static uint32_t event_named(const struct view *view, const char *name)
{
    for (uint32_t i = 0; view && i < view->profile->events.count; i++)
        if (g_str_has_prefix(view->profile->events.items[i].name, name))
            return i;
    return NO_ID;
}

static double cpu_share(const struct calls *calls, unsigned kinds)
{
    struct cost cost = site_costs_sum(&calls->running, kinds);
    return cost.samples >= LEAST_SAMPLES ? cpu_share_of(calls->timed, cost.total) : 0;
}

static double blocked_ns(const struct site_costs *sites, unsigned kinds)
{
    return (double)site_costs_sum(sites, kinds).total;
}

/* A thread that sleeps while another works holds nothing up, and nor does a machine that is busy with other things. */
static double idle_ns_of(const struct view *view, const struct command_times *times)
{
    const struct profile *profile = view->profile;
    const struct profile_event *blocking = &profile->events.items[event_named(view, OFF_CPU_EVENT_NAME)];
    uint32_t preempted = event_named(view, PREEMPTED_EVENT_NAME);
    double main_ns = 0;
    for (size_t i = 0; i < blocking->thread_costs.count; i++)
        if (profile->threads.items[i].tid == profile->processes.items->pid)
            main_ns += (double)blocking->thread_costs.items[i].total;
    if (profile->threads.count == 1)
        return (double)blocking->cost.total;
    double queued_ns = 0;
    if (preempted != NO_ID)
        VEC_EACH(cost, &profile->events.items[preempted].thread_costs)
            queued_ns = MAX(queued_ns, (double)cost->total);
    return CLAMP((double)times->waiting_ns - queued_ns, 0, main_ns);
}

static void divide_time(struct calls *calls)
{
    struct inquiry *inquiry = calls->inquiry;
    struct view *waits = inquiry->passes[PASS_WAITS];
    uint32_t event = event_named(waits, OFF_CPU_EVENT_NAME);
    if (event == NO_ID || !waits->profile->processes.count)
        return;
    calls->blocked = site_costs_of(waits->profile, event, 0);
    struct command_times times = summary_command_times(waits);
    double running_ns = (double)(times.wall_ns - times.waiting_ns) + 1;
    double lock_ns = blocked_ns(&calls->blocked, CALLS(LOCK));
    /* If the main thread's own waits explain the idle time, the other threads only wait for it. */
    double idle_ns = idle_ns_of(waits, &times);
    calls->stalled = site_costs_of(waits->profile, event, waits->profile->processes.items->pid);
    if (blocked_ns(&calls->stalled, STALLS) < idle_ns / 2) {
        vec_clear(&calls->stalled.list);
        calls->stalled = site_costs_of(waits->profile, event, 0);
    }
    calls->idle_ns = MIN(idle_ns, blocked_ns(&calls->stalled, STALLS));
    calls->lock_part = lock_ns / (lock_ns + (double)times.cpu_ns + calls->idle_ns + 1);
    calls->idle_part = (1 - calls->lock_part) * calls->idle_ns / (running_ns + calls->idle_ns);
    inquiry->cpu_part = 1 - calls->idle_part - calls->lock_part;
}

/* "WHAT in FUNCTION", at the site's line. */
static struct lead *add_lead(struct calls *calls, const char *id, const char *what, const struct site_costs *sites,
                             const struct site_cost *site, double gain)
{
    struct inquiry *inquiry = calls->inquiry;
    struct place place = place_of(sites->profile, &site->site.frame);
    const char *message =
        document_text(inquiry->document, "%s in %s", what, inquiry_short_name(inquiry, place.function));
    vec_push(&inquiry->leads, (struct lead){id, message, .place = place, .gain = MIN(gain, 1)});
    return &inquiry->leads.items[inquiry->leads.count - 1];
}

static const char *callee_of(const struct calls *calls, const struct site_costs *sites, const struct site_cost *site)
{
    if (site->site.callee == NO_ID || site->kind == CALL_FAULT)
        return "the line itself";
    const char *name = profile_function_name(sites->profile, site->site.callee);
    name += strspn(name, "_");
    name += g_str_has_prefix(name, "GI_") ? 2 + strspn(name + 2, "_") : 0;
    return inquiry_short_name(calls->inquiry, name + (g_str_has_prefix(name, "libc_") ? strlen("libc_") : 0));
}

/* "71.0% of that under this line's fsync" */
static const char *part_text(const struct calls *calls, const struct site_costs *sites, const struct site_cost *site,
                             unsigned kinds)
{
    return document_text(calls->inquiry->document, "%s of that under this line's %s",
                         text_percent(share_value(site->cost.total, site_costs_sum(sites, kinds).total).real).text,
                         callee_of(calls, sites, site));
}

static void find_lock(struct calls *calls)
{
    const unsigned kinds = CALLS(LOCK) | CALLS(UNLOCK);
    double share = cpu_share(calls, kinds);
    double waited_ns = blocked_ns(&calls->blocked, CALLS(LOCK));
    double gain = calls->lock_part + calls->inquiry->cpu_part * share;
    bool has_waited = waited_ns >= LEAST_WAIT_NS;
    bool has_fought = calls->timed->profile->threads.count > 1 &&
                      (calls->inquiry->waits_in_spin_lock ||
                       calls->running.contended * 10 > site_costs_sum(&calls->running, kinds).total);
    const struct site_costs *sites = has_waited ? &calls->blocked : &calls->running;
    const struct site_cost *site = site_costs_top(sites, CALLS(LOCK));
    if (gain < LEAST_GAIN || !(has_waited || has_fought) || !site)
        return;
    struct lead *lead = add_lead(calls, "lock_contention", "Lock contention", sites, site, gain);
    lead->evidence =
        document_text(calls->inquiry->document, "locking takes %s of the CPU time", text_percent(share).text);
    if (has_waited)
        lead->evidence = document_text(calls->inquiry->document, "threads were blocked on locks for %s, %s; %s",
                                       text_duration(whole_part(waited_ns)).text,
                                       part_text(calls, sites, site, CALLS(LOCK)), lead->evidence);
    lead->advice = "give each thread its own data and merge at the end, or do less while holding the lock";
}

/* The part of the idle time that is owed to some kinds of wait. */
static double idle_gain(const struct calls *calls, unsigned kinds)
{
    double part = blocked_ns(&calls->stalled, kinds) / (blocked_ns(&calls->stalled, STALLS) + 1);
    return calls->idle_ns * part >= LEAST_WAIT_NS ? calls->idle_part * part : 0;
}

static bool find_wait(struct calls *calls, unsigned kinds, const char *id, const char *what, const char *advice)
{
    double gain = idle_gain(calls, kinds);
    if (gain < LEAST_GAIN)
        return false;
    const struct site_cost *site = site_costs_top(&calls->stalled, kinds);
    gain += calls->inquiry->cpu_part * cpu_share(calls, kinds & ~CALLS(FAULT));
    struct lead *lead = add_lead(calls, id, what, &calls->stalled, site, gain);
    lead->evidence = document_text(calls->inquiry->document, "it was blocked off the CPU for %s, %s",
                                   text_duration(whole_part(blocked_ns(&calls->stalled, kinds))).text,
                                   part_text(calls, &calls->stalled, site, kinds));
    lead->advice = advice;
    return true;
}

/* The cost of `kinds` is told at the costliest line of the kind `named`. */
static void find_routine_cost(struct calls *calls, unsigned kinds, unsigned named, struct lead words)
{
    double share = cpu_share(calls, kinds);
    const struct site_cost *site = site_costs_top(&calls->running, named);
    if (share * calls->inquiry->cpu_part < LEAST_ROUTINE_GAIN || !site)
        return;
    struct lead *lead =
        add_lead(calls, words.id, words.message, &calls->running, site, share * calls->inquiry->cpu_part);
    lead->evidence = document_text(calls->inquiry->document, "%s take %s of the CPU time, %s", words.evidence,
                                   text_percent(share).text, part_text(calls, &calls->running, site, kinds));
    lead->advice = words.advice;
}

/* Objects that are kept cannot be reused. */
static void find_allocations(struct calls *calls)
{
    struct lead words = {"allocation_churn", "Allocation churn", "malloc, free, new and delete",
                         .advice = "reuse the objects or buffers, reserve their room once, or take them from a pool"};
    if (!site_costs_top(&calls->running, CALLS(RELEASE)))
        words = (struct lead){"many_allocations", "Many allocations", "malloc, realloc and new",
                              .advice = "reserve the room once, or take the objects from one array or an arena"};
    find_routine_cost(calls, CALLS(ALLOCATE) | CALLS(RELEASE), CALLS(ALLOCATE), words);
}

/* Where the kernel's functions were not sampled, its time is taken to be the faults', as far as their number allows. */
static double fault_share(const struct calls *calls, double faults)
{
    const struct command_times *times = &calls->inquiry->times;
    if (site_costs_top(&calls->running, CALLS(FAULT)))
        return cpu_share(calls, CALLS(FAULT) | CALLS(MAPPING));
    return MIN((double)times->system_ns, faults * MOST_NS_PER_FAULT) / ((double)times->cpu_ns + 1);
}

static void describe_faults(struct calls *calls, struct lead *lead, double faults, double share, double rounds)
{
    struct document *document = calls->inquiry->document;
    const struct site_cost *mapping = site_costs_top(&calls->running, CALLS(MAPPING));
    lead->evidence = document_text(document, "%s faults, for %.1f times its peak memory, take up to %s of the CPU time",
                                   text_with_commas(whole_part(faults)).text, rounds, text_percent(share).text);
    if (mapping && mapping->site.frame.line && !lead->is_remark)
        lead->evidence = document_text(document, "%s; line %u calls %s", lead->evidence, mapping->site.frame.line,
                                       callee_of(calls, &calls->running, mapping));
    lead->advice = lead->is_remark ? "use less memory, or huge pages (madvise with MADV_HUGEPAGE)"
                                   : "keep the memory and reuse it, instead of giving it back and touching new pages";
}

static void find_faults(struct calls *calls)
{
    struct inquiry *inquiry = calls->inquiry;
    double faults = inquiry_count(inquiry->first->run, "page-faults");
    double share = fault_share(calls, faults);
    double rounds = faults * PAGE_BYTES / MAX(inquiry_count(inquiry->first->run, COUNTER_PEAK_MEMORY), 1);
    bool is_churn = rounds >= 2;
    if (faults < LEAST_FAULTS || share * inquiry->cpu_part < (is_churn ? LEAST_GAIN : LEAST_ROUTINE_GAIN))
        return;
    struct view *pass = inquiry->passes[PASS_FAULTS];
    struct site_costs sampled = site_costs_of(pass ? pass->profile : NULL, event_named(pass, "page-faults"), 0);
    const struct site_costs *sites = sampled.list.count ? &sampled : &calls->running;
    const struct site_cost *site = site_costs_top(sites, sampled.list.count ? ALL_CALLS : CALLS(FAULT));
    site = site ? site : site_costs_top(sites, ~CALLS(MAPPING)); /* ptrace charges a fault to its instruction */
    /* Starting many processes faults too, but in the loader. */
    bool is_spread = pass && sampled.list.count && site->cost.total * 10 < pass->event->cost.total;
    if (site && !is_spread) {
        struct lead *lead = add_lead(calls, is_churn ? "page_faults" : "first_touch",
                                     is_churn ? "Page faults churn" : "New memory is first touched", sites, site,
                                     share * inquiry->cpu_part);
        lead->is_remark = !is_churn;
        describe_faults(calls, lead, faults, share, rounds);
    }
    vec_clear(&sampled.list);
}

static void find_hot_line(struct calls *calls)
{
    const struct site_cost *site = site_costs_top(&calls->running, ALL_CALLS);
    double share = site ? cpu_share_of(calls->timed, site->cost.total) : 0;
    if (!site || share < HOT_LINE_SHARE || site->cost.samples < LEAST_SAMPLES)
        return;
    struct lead *lead = add_lead(calls, "hot_line", "No known problem; the hottest line is", &calls->running, site,
                                 share * calls->inquiry->cpu_part);
    lead->evidence =
        document_text(calls->inquiry->document, "it takes %s of the CPU time, with what it calls in libraries",
                      text_percent(share).text);
    lead->advice = "do this work less often, or with a better algorithm; hotlens annotate shows its instructions";
    lead->is_remark = true;
}

void call_leads_find(struct inquiry *inquiry)
{
    struct view *waits = inquiry->passes[PASS_WAITS];
    bool waits_see_more = inquiry->first->event->excludes_kernel && waits && waits->event &&
                          !waits->event->excludes_kernel && !waits->event->counts_waiting;
    struct calls calls = {inquiry, .timed = waits_see_more ? waits : inquiry->first};
    calls.running = site_costs_of(calls.timed->profile, calls.timed->event_id, 0);
    divide_time(&calls);

    find_lock(&calls);
    find_wait(&calls, CALLS(SLEEP), "sleeping", "Sleeping",
              "wait for the event itself instead of sleeping or polling, or sleep once for a batch of work");
    if (!find_wait(&calls, CALLS(IO) | CALLS(FAULT), "io_wait", "Waiting for I/O",
                   "read, write and sync in larger batches, overlap the I/O with other work, or shorten a timeout"))
        find_routine_cost(
            &calls, CALLS(IO), CALLS(IO),
            (struct lead){"system_calls", "I/O system calls are costly", "reads, writes and the like",
                          .advice = "make fewer and larger calls: buffer the data, and flush or sync less often"});
    find_faults(&calls);
    find_allocations(&calls);
    find_hot_line(&calls);
    vec_clear(&calls.running.list);
    vec_clear(&calls.blocked.list);
    vec_clear(&calls.stalled.list);
}

double lock_share_of(const struct inquiry *inquiry)
{
    struct calls calls = {.timed = inquiry->first,
                          .running = site_costs_of(inquiry->first->profile, inquiry->first->event_id, 0)};
    double share = cpu_share(&calls, CALLS(LOCK) | CALLS(UNLOCK));
    vec_clear(&calls.running.list);
    return share;
}

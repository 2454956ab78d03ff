#include "analysis/off_cpu.h"

#include "analysis/own_code.h"
#include "base/clock.h"
#include "base/text.h"
#include "pmu/event.h"

#define LEAST_TOLD_NS (10 * NS_PER_MS)

/* The line that waited, and the function that it called; a library's own functions would be the same for every wait. */
struct wait_site {
    struct frame frame;
    uint32_t callee; /* NO_ID if the thread stopped in the line itself, as at a page fault */
    struct cost cost;
};

struct wait_sites {
    VEC(struct wait_site) list;
    struct cost sum;
};

static bool counts_blocking(const struct profile_event *event)
{
    return event->counts_waiting && event->counts_time && !g_str_equal(event->name, PREEMPTED_EVENT_NAME);
}

bool run_has_waits(const struct run *run)
{
    VEC_EACH(event, &run->profile.events)
        if (counts_blocking(event))
            return true;
    return false;
}

static int compare_sites(const void *left, const void *right)
{
    return COMPARE(((const struct wait_site *)right)->cost.total, ((const struct wait_site *)left)->cost.total);
}

/* The longest first. */
static struct wait_sites sum_by_site(struct profile *profile)
{
    struct wait_sites sites = {0};
    struct id_map lines = {0};
    struct id_map ids = {0};
    VEC_EACH(cost, &profile->costs) {
        if (!counts_blocking(&profile->events.items[cost->event]))
            continue;
        struct own_site own = own_site_of(profile, cost->stack);
        struct wait_site site = {own.frame, .callee = own.callee};
        uint32_t line =
            id_map_intern(&lines, id_pair(site.frame.file, site.frame.line), site.frame.function, lines.count);
        uint32_t id = id_map_intern(&ids, line, site.callee, sites.list.count);
        if (id == sites.list.count)
            vec_push(&sites.list, site);
        g_assert(id < sites.list.count);
        cost_add(&sites.list.items[id].cost, cost->cost);
        cost_add(&sites.sum, cost->cost);
    }
    id_map_clear(&lines);
    id_map_clear(&ids);
    vec_sort(&sites.list, compare_sites);
    return sites;
}

static const char *file_of(const struct view *view, const struct wait_site *site)
{
    return site->frame.file == NO_ID || !site->frame.line ? NULL
                                                          : string_pool_text(&view->profile->strings, site->frame.file);
}

static void fill_waits(struct view *view, struct table *table)
{
    struct wait_sites sites = sum_by_site(view->profile);
    VEC_EACH(site, &sites.list) {
        if (!view_has_room(view, table))
            continue;
        const char *file = file_of(view, site);
        table_add_row(table, share_value(site->cost.total, sites.sum.total), NANOSECONDS_VALUE(site->cost.total),
                      COUNT_VALUE(site->cost.samples), view_function(view, site->frame.function),
                      site->callee == NO_ID ? NULL_VALUE : view_function(view, site->callee), text_value(file),
                      file ? INTEGER_VALUE(site->frame.line) : NULL_VALUE);
    }
    vec_clear(&sites.list);
}

const struct table_kind waits_table = {"waits",
                                       "Where threads were blocked",
                                       (const struct column[]){{"share", "Share", COLUMN_PLAIN},
                                                               {"blocked_ns", "Time", COLUMN_PLAIN},
                                                               {"samples", "Waits", COLUMN_OPTIONAL},
                                                               {"function", "Function", COLUMN_NAME},
                                                               {"call", "In", COLUMN_NAME},
                                                               {"file", "File", COLUMN_PATH},
                                                               {"line", "Line", COLUMN_PLAIN},
                                                               {0}},
                                       fill_waits,
                                       run_has_waits,
                                       .is_for_whole_run = true};

static bool waits_for_own_tasks(struct profile *profile, const struct wait_site *site)
{
    const char *call = site->callee == NO_ID ? "" : profile_function_name(profile, site->callee);
    return g_regex_match_simple("join|^_*(GI_+)?wait(pid|id|3|4)?$", call, 0, 0);
}

/* A wait for the program's own threads or children is the longest of most runs, and says only that they took long. */
static const struct wait_site *choose_site(struct profile *profile, const struct wait_sites *sites)
{
    VEC_EACH(site, &sites->list) {
        if (site->cost.total < sites->list.items[0].cost.total / 4)
            break;
        if (!waits_for_own_tasks(profile, site))
            return site;
    }
    return sites->list.items;
}

static void tell_longest(struct view *view, const struct wait_sites *sites)
{
    const struct wait_site *site = choose_site(view->profile, sites);
    struct cost cost = site->cost;
    struct document *document = view->document;
    g_autofree char *name = text_shorten_name(profile_function_name(view->profile, site->frame.function), 60);
    g_autofree char *call =
        site->callee == NO_ID ? NULL : text_shorten_name(profile_function_name(view->profile, site->callee), 60);
    const char *file = file_of(view, site);
    document_add_finding(
        document, "longest_wait", SEVERITY_INFO,
        document_text(document, "%s of the waiting is in %s%s%s",
                      text_percent((double)cost.total / (double)sites->sum.total).text, name,
                      call ? ", which calls " : "", call ? call : ""),
        document_text(document, "%s of the %s that threads were blocked, all together%s",
                      text_duration(cost.total).text, text_duration(sites->sum.total).text,
                      site == sites->list.items ? "" : "; only waits for threads and children to end were longer"),
        "report -e " OFF_CPU_EVENT_NAME " shows the stacks, and --thread those of one thread")
        ->location = file ? document_text(document, "%s:%u", file, site->frame.line) : NULL;
}

void off_cpu_examine(struct view *view)
{
    if (!run_has_waits(view->run))
        return;
    struct wait_sites sites = sum_by_site(view->profile);
    if (sites.list.count && sites.sum.total >= MAX(LEAST_TOLD_NS, view->run->duration_ns / 10))
        tell_longest(view, &sites);
    vec_clear(&sites.list);
}

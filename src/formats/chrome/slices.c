/* Puts a Chrome trace's events in order and feeds them to the zones and gauges. */
#include "formats/chrome/trace.h"

enum {
    ROUNDING_NS = 2000, /* writers round a start and a length to microseconds, each by itself */
    SEARCHED_DEPTH = 64,
};

static int compare_marks(const void *left, const void *right)
{
    const struct chrome_mark *a = left;
    const struct chrome_mark *b = right;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->order, b->order);
}

static int compare_slices(const void *left, const void *right)
{
    const struct chrome_slice *a = left;
    const struct chrome_slice *b = right;
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns)
           : a->end_ns != b->end_ns   ? COMPARE(b->end_ns, a->end_ns)
                                      : COMPARE(a->order, b->order);
}

static int compare_moments(const void *left, const void *right)
{
    const struct chrome_moment *a = left;
    const struct chrome_moment *b = right;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->order, b->order);
}

/* Most files are in order already. */
static void sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    for (size_t i = 1; i < count; i++) {
        if (compare((char *)items + (i - 1) * size, (char *)items + i * size) > 0) {
            qsort(items, count, size, compare);
            return;
        }
    }
}

#define SORT(vec, compare) sort((vec)->items, (vec)->count, sizeof *(vec)->items, compare)

/* Of two slices with the same times, the outer is written first by Chrome, and last by writers such as Clang. */
static void put_outer_first(struct chrome_thread *thread)
{
    int64_t votes = 0;
    for (size_t i = 1; i < thread->slices.count; i++) {
        const struct chrome_slice *slice = &thread->slices.items[i];
        votes += (slice->start_ns < slice[-1].start_ns) - (slice->end_ns < slice[-1].end_ns);
    }
    for (size_t i = 0; votes > 0 && i < thread->slices.count; i++)
        thread->slices.items[i].order = ~thread->slices.items[i].order;
}

static void add_unmatched(struct chrome_trace *trace, uint32_t lane, const struct chrome_mark *mark, bool is_cut_off)
{
    zones_add_unmatched(trace->feed, lane, mark->name, chrome_elapsed_ns(trace, mark->time_ns),
                        mark->is_end ? UNMATCHED_END
                        : is_cut_off ? UNMATCHED_AT_END
                                     : UNMATCHED_BEGIN);
}

static void pair_marks(struct chrome_trace *trace, struct chrome_thread *thread, uint32_t lane)
{
    SORT(&thread->marks, compare_marks);
    VEC(struct chrome_mark) open = {0};
    VEC_EACH(mark, &thread->marks) {
        if (!mark->is_end) {
            vec_push(&open, *mark);
            continue;
        }
        size_t least = open.count - MIN(open.count, SEARCHED_DEPTH);
        size_t depth = open.count;
        while (depth > least && mark->name != NO_ID && open.items[depth - 1].name != mark->name)
            depth--;
        if (depth == least) {
            add_unmatched(trace, lane, mark, false);
            continue;
        }
        while (open.count > depth)
            add_unmatched(trace, lane, &open.items[--open.count], false);
        const struct chrome_mark *begin = &open.items[--open.count];
        vec_push(&thread->slices, (struct chrome_slice){begin->time_ns, mark->time_ns, begin->name, begin->order});
    }
    VEC_EACH(begin, &open)
        add_unmatched(trace, lane, begin, true);
    vec_clear(&open);
    vec_clear(&thread->marks);
}

/* One that crosses the end of another cannot be on a stack, but keeps its time. */
static void add_crossing(struct chrome_trace *trace, int32_t pid, const struct chrome_slice *slice)
{
    struct async_event event = {pid, slice->name, UINT64_MAX, .time_ns = chrome_elapsed_ns(trace, slice->start_ns)};
    zones_add_async(trace->feed, event);
    event.time_ns = chrome_elapsed_ns(trace, slice->end_ns);
    event.is_end = true;
    zones_add_async(trace->feed, event);
}

static bool ends_before(int64_t end_ns, const struct chrome_slice *slice)
{
    return end_ns <= slice->start_ns ||
           (end_ns - slice->start_ns <= ROUNDING_NS && slice->end_ns - end_ns > end_ns - slice->start_ns);
}

static void feed_slices(struct chrome_trace *trace, struct chrome_thread *thread, uint32_t lane)
{
    SORT(&thread->slices, compare_slices);
    VEC(int64_t) ends = {0};
    VEC_EACH(slice, &thread->slices) {
        if (slice->end_ns == INT64_MAX) {
            add_unmatched(trace, lane, &(struct chrome_mark){slice->start_ns, .name = slice->name}, true);
            continue;
        }
        while (ends.count && ends_before(ends.items[ends.count - 1], slice))
            zones_add_event(trace->feed, lane, chrome_elapsed_ns(trace, ends.items[--ends.count]), ZONE_END_INNERMOST,
                            0);
        int64_t end_ns = ends.count ? MIN(slice->end_ns, ends.items[ends.count - 1]) : slice->end_ns;
        if (slice->end_ns - end_ns > ROUNDING_NS) {
            add_crossing(trace, thread->pid, slice);
            continue;
        }
        zones_add_event(trace->feed, lane, chrome_elapsed_ns(trace, slice->start_ns), ZONE_BEGIN, slice->name);
        vec_push(&ends, end_ns);
    }
    while (ends.count)
        zones_add_event(trace->feed, lane, chrome_elapsed_ns(trace, ends.items[--ends.count]), ZONE_END_INNERMOST, 0);
    vec_clear(&ends);
    vec_clear(&thread->slices);
}

static uint32_t lane_of(struct chrome_trace *trace, const struct chrome_thread *thread)
{
    return zones_thread(trace->feed, thread->pid, thread->tid);
}

static const struct chrome_thread *thread_of(const struct chrome_trace *trace, const struct chrome_moment *moment)
{
    g_assert(trace->threads.items);
    return &trace->threads.items[moment->thread];
}

static bool has_several_counting_processes(const struct chrome_trace *trace)
{
    int64_t pid = INT64_MAX;
    VEC_EACH(moment, &trace->moments) {
        if (moment->phase != 'C')
            continue;
        if (pid != INT64_MAX && pid != thread_of(trace, moment)->pid)
            return true;
        pid = thread_of(trace, moment)->pid;
    }
    return false;
}

static uint32_t add_gauge(struct chrome_trace *trace, uint32_t name, int32_t pid, bool names_process)
{
    struct timeline *timeline = &trace->run->timeline;
    const char *process = g_hash_table_lookup(trace->process_names, GINT_TO_POINTER(pid));
    g_autofree char *source = names_process ? g_strdup_printf("%s (%d)", process ? process : "process", pid) : NULL;
    return zones_takes_process(trace->feed, pid)
               ? gauges_id(&timeline->gauges, zones_text(&timeline->zones, name), NULL, source)
               : NO_ID;
}

static void feed_moments(struct chrome_trace *trace)
{
    SORT(&trace->moments, compare_moments);
    bool names_processes = has_several_counting_processes(trace);
    struct id_map gauge_ids = {0};
    VEC(uint32_t) gauges = {0};
    vec_reserve(&gauges, 1);
    VEC_EACH(moment, &trace->moments) {
        const struct chrome_thread *thread = thread_of(trace, moment);
        uint64_t time_ns = chrome_elapsed_ns(trace, moment->time_ns);
        if (moment->phase == 'i') {
            zones_add_value(trace->feed, lane_of(trace, thread), moment->name, time_ns, 1);
        } else if (moment->phase == 'C') {
            uint32_t id = id_map_intern(&gauge_ids, moment->name, (uint32_t)thread->pid, gauges.count);
            if (id == gauges.count)
                vec_push(&gauges, add_gauge(trace, moment->name, thread->pid, names_processes));
            if (gauges.items[id] != NO_ID)
                gauges_set(&trace->run->timeline.gauges, gauges.items[id], time_ns, moment->value);
        } else {
            zones_add_async(trace->feed, (struct async_event){moment->is_global ? -1 : thread->pid, moment->name,
                                                              moment->cookie, time_ns, .is_end = moment->phase == 'e'});
        }
    }
    id_map_clear(&gauge_ids);
    vec_clear(&gauges);
}

void chrome_feed_zones(struct chrome_trace *trace)
{
    g_autofree bool *has_instants = g_new0(bool, trace->threads.count + 1);
    VEC_EACH(moment, &trace->moments)
        has_instants[moment->thread] |= moment->phase == 'i';
    VEC_EACH(thread, &trace->threads) {
        if (!thread->slices.count && !thread->marks.count && !has_instants[thread - trace->threads.items])
            continue;
        uint32_t lane = lane_of(trace, thread);
        zones_name_thread(trace->feed, lane, thread->name);
        put_outer_first(thread);
        pair_marks(trace, thread, lane);
        feed_slices(trace, thread, lane);
    }
    feed_moments(trace);
}

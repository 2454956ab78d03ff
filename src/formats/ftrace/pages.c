#include "formats/ftrace/pages.h"

#include "formats/ftrace/merge.h"

/* From the kernel's ring_buffer.c. */
enum {
    LENGTH_MASK = (1 << 27) - 1,
    MISSED_EVENTS_BIT = 31,
    MISSED_COUNT_BIT = 30,
    TYPE_BITS = 5,
    DELTA_BITS = 27,
    TYPE_PADDING = 29,
    TYPE_TIME_EXTEND = 30,
    TYPE_TIME_STAMP = 31,
    TIME_STAMP_BITS = 59,
};

struct page_reader {
    struct page_set *set;
    uint64_t counted_lost;
};

struct page_stream {
    struct event_stream stream;
    struct page_reader *reader;
    const struct cpu_pages *source;
    size_t next_extent;
    uint8_t *unpacked;
    struct cursor pages, entries, record;
    uint64_t ticks;
    bool has_gap, owns_events;
    uint64_t missed;
};

static void note_gap(struct page_stream *stream, const void *place, const char *what)
{
    if (stream->source->packing != PACKING_NONE)
        place = stream->source->extents.items[stream->next_extent - 1].bytes.next;
    trace_note_damage(stream->reader->set->reading, place, what);
    stream->has_gap = true;
}

static bool open_extent(struct page_stream *stream)
{
    if (stream->next_extent == stream->source->extents.count)
        return false;
    const struct page_extent *extent = &stream->source->extents.items[stream->next_extent++];
    stream->pages = extent->bytes;
    if (stream->source->packing == PACKING_NONE)
        return true;
    trace_pass(stream->reader->set->reading, extent->bytes.remaining);
    stream->unpacked = g_realloc(stream->unpacked, extent->unpacked_size);
    bool is_whole = unpack_block(stream->source->packing, extent->bytes, stream->unpacked, extent->unpacked_size);
    stream->pages = cursor_over(stream->unpacked, is_whole ? extent->unpacked_size : 0);
    if (!is_whole)
        note_gap(stream, NULL, "compressed pages are damaged");
    return true;
}

static uint64_t take_long(struct cursor *cursor, unsigned size)
{
    return size == 4 ? cursor_u32(cursor) : cursor_u64(cursor);
}

static bool open_page(struct page_stream *stream)
{
    while (!stream->pages.remaining)
        if (!open_extent(stream))
            return false;
    const struct page_set *set = stream->reader->set;
    bool is_whole = stream->pages.remaining >= stream->source->page_size;
    struct cursor page = cursor_split(&stream->pages, MIN(stream->pages.remaining, stream->source->page_size));
    const uint8_t *start = page.next;
    if (stream->source->packing == PACKING_NONE)
        trace_pass(set->reading, page.remaining);
    stream->ticks = cursor_u64(&page);
    if (set->is_hongmeng) {
        cursor_take(&page, sizeof(uint64_t) + 1); /* a length, which the entries' own end makes needless, and the CPU */
        stream->entries = cursor_over(page.next, page.overrun ? 0 : page.remaining);
        return true;
    }
    uint64_t commit = take_long(&page, set->long_size);
    size_t length = page.overrun ? 0 : commit & LENGTH_MASK;
    if (length > page.remaining && is_whole) {
        note_gap(stream, start, "a page's header is damaged");
        stream->entries = (struct cursor){0};
        return true;
    }
    stream->entries = cursor_over(page.next, MIN(length, page.remaining));
    cursor_take(&page, length);
    stream->has_gap |= commit >> MISSED_EVENTS_BIT & 1;
    if (commit >> MISSED_EVENTS_BIT & commit >> MISSED_COUNT_BIT & 1)
        stream->missed += take_long(&page, set->long_size);
    return true;
}

/* These return whether the entry is a record. */
static inline bool take_linux_entry(struct page_stream *stream)
{
    struct cursor *entries = &stream->entries;
    uint32_t header = cursor_u32(entries), type = header & ((1 << TYPE_BITS) - 1), delta = header >> TYPE_BITS;
    if (G_LIKELY(type && type < TYPE_PADDING)) {
        stream->ticks += delta;
        stream->record = cursor_split(entries, (size_t)type * 4);
        return !entries->overrun;
    }
    if (type == TYPE_PADDING && !delta) {
        entries->remaining = 0;
        return false;
    }
    uint64_t extra = cursor_u32(entries);
    if (type == TYPE_TIME_STAMP) {
        stream->ticks = stream->ticks >> TIME_STAMP_BITS << TIME_STAMP_BITS | extra << DELTA_BITS | delta;
    } else if (type == TYPE_TIME_EXTEND) {
        stream->ticks += extra << DELTA_BITS | delta;
    } else {
        stream->ticks += delta;
        stream->record = cursor_split(entries, (extra + 3) / 4 * 4 - 4);
    }
    return !type && !entries->overrun;
}

static inline bool take_hongmeng_entry(struct page_stream *stream, uint32_t *delta)
{
    struct cursor *entries = &stream->entries;
    *delta = cursor_u32(entries);
    size_t size = cursor_u16(entries);
    if (!size) {
        *entries = (struct cursor){0};
        return false;
    }
    stream->record = cursor_split(entries, size);
    cursor_take(entries, MIN(-size % 4, entries->remaining));
    return !entries->overrun;
}

static void report_gap(struct page_stream *stream)
{
    struct page_reader *reader = stream->reader;
    /* An instance that has given nothing of the schedule's has lost nothing of it. */
    if (reader->set->has_instances && !stream->owns_events)
        schedule_count_lost(reader->set->reading->schedule, stream->missed);
    else
        schedule_lose(reader->set->reading->schedule, stream->source->cpu, stream->missed);
    reader->counted_lost += stream->missed;
    stream->has_gap = false;
    stream->missed = 0;
}

static inline bool find_record(struct page_stream *stream)
{
    const struct page_set *set = stream->reader->set;
    for (;;) {
        if (G_UNLIKELY(stream->entries.overrun))
            note_gap(stream, stream->entries.next, "a record runs past the end of its page");
        if (!stream->entries.remaining || stream->entries.overrun) {
            if (open_page(stream))
                continue;
            if (stream->has_gap || stream->source->is_cut)
                report_gap(stream);
            g_clear_pointer(&stream->unpacked, g_free);
            return false;
        }
        uint32_t delta = 0;
        if (set->is_hongmeng ? take_hongmeng_entry(stream, &delta) : take_linux_entry(stream)) {
            uint64_t time = stream->ticks + delta;
            if (set->tick_multiplier)
                time = (uint64_t)((unsigned __int128)time * set->tick_multiplier >> set->tick_shift);
            stream->stream.time_ns = time + (uint64_t)set->offset_ns;
            return true;
        }
    }
}

static bool is_repeated(struct page_stream *stream, const struct sched_event *event)
{
    enum ownership ownership = trace_claim_event(stream->reader->set->reading, event, stream->source->instance);
    stream->owns_events |= ownership == OWNED;
    return ownership == OWNED_BY_ANOTHER;
}

static bool advance(struct event_stream *base)
{
    struct page_stream *stream = (struct page_stream *)base;
    const struct page_set *set = stream->reader->set;
    struct sched_event event;
    event.time_ns = base->time_ns;
    event.cpu = stream->source->cpu;
    if (!ftrace_record_decode(set->formats, stream->record.next, stream->record.remaining, &event)) {
        note_gap(stream, stream->record.next, "a record does not fit its format");
    } else if (!set->has_instances || !is_repeated(stream, &event)) {
        if (G_UNLIKELY(stream->has_gap))
            report_gap(stream);
        if (id_map_get(&set->idle_tids, (uint32_t)event.current_tid, 0) != NO_ID)
            event.current_tid = 0;
        trace_add(set->reading, &event);
    }
    return find_record(stream);
}

void page_set_feed(struct page_set *set)
{
    struct page_reader reader = {.set = set};
    g_autofree struct page_stream *streams = g_new(struct page_stream, set->cpus.count);
    struct merge merge = {0};
    for (size_t i = 0; i < set->cpus.count; i++) {
        streams[i] = (struct page_stream){
            {.rank = id_pair(set->cpus.items[i].cpu, (uint32_t)i), advance}, &reader, .source = &set->cpus.items[i]};
        if (find_record(&streams[i]))
            merge_add(&merge, &streams[i].stream);
    }
    merge_finish(&merge);
    if (set->lost_events > reader.counted_lost)
        schedule_count_lost(set->reading->schedule, set->lost_events - reader.counted_lost);
}

void page_set_clear(struct page_set *set)
{
    VEC_EACH(cpu, &set->cpus)
        vec_clear(&cpu->extents);
    vec_clear(&set->cpus);
    id_map_clear(&set->idle_tids);
    g_clear_pointer(&set->formats, ftrace_formats_free);
}

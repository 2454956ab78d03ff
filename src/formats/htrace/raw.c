#include "formats/htrace/raw.h"

#include "formats/ftrace/pages.h"
#include "formats/scan.h"

enum {
    MAGIC = 0xdf49,
    HEADER_SIZE = 12,
    KIND_OFFSET = 2,
    KIND_HONGMENG = 1,
    FLAGS_OFFSET = 8,
    IS_32_BIT = 1,
    CPU_COUNT_MASK = 31, /* above that flag */
    PAGE_SIZE = 4096,
};

enum segment {
    SEGMENT_FORMATS = 1,
    SEGMENT_CMDLINES = 2,
    SEGMENT_TGIDS = 3,
    SEGMENT_FIRST_CPU = 4,
    SEGMENT_PAGE_FORMAT = 30,
    SEGMENT_STRINGS = 31,
};

struct raw_reader {
    struct trace_reading reading;
    struct page_set pages;
    VEC(struct cursor) cmdlines, tgids;
};

bool hitrace_raw_is(GBytes *bytes)
{
    struct cursor data = cursor_over_bytes(bytes);
    return data.remaining >= HEADER_SIZE && cursor_u16(&data) == MAGIC && cursor_u8(&data) <= KIND_HONGMENG;
}

static void add_pages(struct page_set *set, uint32_t cpu, struct cursor pages)
{
    while (set->cpus.count <= cpu) {
        struct cpu_pages added = {(uint32_t)set->cpus.count, .page_size = PAGE_SIZE};
        vec_push(&set->cpus, added);
    }
    struct cpu_pages *source = &set->cpus.items[cpu];
    if (source->extents.count) {
        struct cursor *last = &source->extents.items[source->extents.count - 1].bytes;
        if (last->next + last->remaining == pages.next) {
            last->remaining += pages.remaining;
            return;
        }
    }
    vec_push(&source->extents, (struct page_extent){.bytes = pages});
}

static void add_hongmeng_pages(struct raw_reader *reader, struct cursor pages)
{
    while (pages.remaining > HONGMENG_CPU_OFFSET) {
        struct cursor page = cursor_split(&pages, MIN(pages.remaining, PAGE_SIZE));
        add_pages(&reader->pages, page.next[HONGMENG_CPU_OFFSET], page);
        trace_pass(&reader->reading, page.remaining);
    }
}

static void read_segment(struct raw_reader *reader, enum segment type, struct cursor body)
{
    struct page_set *set = &reader->pages;
    if (type == SEGMENT_FORMATS) {
        ftrace_formats_add(set->formats, body);
        /* The header's flag tells of the program, and a 32-bit one may run on a 64-bit kernel. */
        set->long_size = set->long_size ?: ftrace_format_field_size(body, "prev_state ip");
    } else if (type == SEGMENT_CMDLINES) {
        vec_push(&reader->cmdlines, body);
    } else if (type == SEGMENT_TGIDS) {
        vec_push(&reader->tgids, body);
    } else if (type == SEGMENT_PAGE_FORMAT) {
        set->long_size = ftrace_format_field_size(body, "commit") ?: set->long_size;
    } else if (type == SEGMENT_STRINGS) {
        ftrace_formats_add_strings(set->formats, body);
    } else if (type >= SEGMENT_FIRST_CPU && type < SEGMENT_PAGE_FORMAT) {
        if (set->is_hongmeng)
            add_hongmeng_pages(reader, body);
        else
            add_pages(set, type - SEGMENT_FIRST_CPU, body);
    }
}

static void read_segments(struct raw_reader *reader, struct cursor data)
{
    while (data.remaining) {
        const uint8_t *start = data.next;
        enum segment type = cursor_u32(&data) & UINT8_MAX;
        uint32_t size = cursor_u32(&data);
        bool is_cut = data.overrun || size > data.remaining;
        read_segment(reader, type, cursor_split(&data, MIN(size, data.remaining)));
        if (is_cut) {
            trace_note_damage(&reader->reading, start, "a segment runs past the end of the file");
            VEC_EACH(cpu, &reader->pages.cpus)
                cpu->is_cut = cpu->extents.count;
            return;
        }
    }
}

static void find_idle_thread(int32_t tid, struct text_span name, void *idle_tids)
{
    if (is_hongmeng_idle(name))
        id_map_intern(idle_tids, (uint32_t)tid, 0, 0);
}

static void set_process(int32_t tid, struct text_span text, void *context)
{
    struct raw_reader *reader = context;
    struct scan scan = scan_of(text);
    int32_t pid;
    if (scan_tid(&scan, &pid) && id_map_get(&reader->pages.idle_tids, (uint32_t)tid, 0) == NO_ID)
        schedule_name_thread(reader->reading.schedule, tid, pid, (struct text_span){0});
}

bool hitrace_raw_read(struct run *run, const struct input *input, const struct read_options *options, GError **error)
{
    struct raw_reader reader = {.pages.reading = &reader.reading};
    if (!trace_begin(&reader.reading, run, input, options, error))
        return false;
    struct cursor data = reader.reading.bytes;
    const uint8_t *header = cursor_take(&data, HEADER_SIZE);
    uint32_t flags = load_u32(header + FLAGS_OFFSET);
    reader.pages.is_hongmeng = header[KIND_OFFSET] == KIND_HONGMENG;
    reader.reading.passes = reader.pages.is_hongmeng ? 2 : 1;
    reader.pages.formats = ftrace_formats_new(reader.reading.schedule);
    read_segments(&reader, data);
    reader.pages.long_size = reader.pages.long_size ?: flags & IS_32_BIT ? 4 : 8;
    trace_list_cpus(&reader.reading, flags >> 1 & CPU_COUNT_MASK);

    VEC_EACH(text, &reader.cmdlines)
        trace_each_task_line(*text, find_idle_thread, &reader.pages.idle_tids);
    page_set_feed(&reader.pages);
    VEC_EACH(text, &reader.cmdlines)
        trace_name_threads(&reader.reading, *text);
    VEC_EACH(text, &reader.tgids)
        trace_each_task_line(*text, set_process, &reader);
    page_set_clear(&reader.pages);
    vec_clear(&reader.cmdlines);
    vec_clear(&reader.tgids);
    return trace_end(&reader.reading, error);
}

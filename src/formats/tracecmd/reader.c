#include "formats/tracecmd/reader.h"

#include "base/error.h"
#include "formats/ftrace/pages.h"
#include "formats/ftrace/text.h"

enum option {
    OPTION_DONE = 0,
    OPTION_CPU_STATS = 2,
    OPTION_BUFFER = 3,
    OPTION_UNAME = 5,
    OPTION_OFFSET = 7,
    OPTION_CPU_COUNT = 8,
    OPTION_TICK_RATE = 14,
    OPTION_HEADERS = 16,
    OPTION_FTRACE_EVENTS = 17,
    OPTION_EVENT_FORMATS = 18,
    OPTION_STRINGS = 20,
    OPTION_CMDLINES = 21,
    OPTION_TEXT_BUFFER = 22,
};

enum {
    LABEL_SIZE = 10,
    SECTION_IS_PACKED = 1,
    MOST_UNPACKED_BYTES = 512 << 20, /* held at once: the sections, and a chunk of each CPU */
    MOST_BUFFERS = 4 * MOST_CPUS,
};

struct dat_reader {
    struct trace_reading reading;
    struct tracing_header header;
    bool has_sections; /* version 7 */
    enum packing packing;
    struct page_set pages;
    uint32_t cpu_count, instance_count;
    struct text_span clock; /* of the first instance with data */
    struct cursor cmdlines, latency_text;
    VEC(struct cursor) buffers; /* their options */
    GPtrArray *unpacked;
    uint64_t held_bytes, packed_bytes, unpacked_bytes;
};

bool trace_dat_is(GBytes *bytes)
{
    return tracing_header_is(cursor_over_bytes(bytes));
}

static struct cursor from_offset(const struct dat_reader *reader, uint64_t offset)
{
    struct cursor rest = reader->reading.bytes;
    cursor_take(&rest, offset);
    return rest;
}

static bool take_label(struct cursor *data, const char label[LABEL_SIZE])
{
    return !data->overrun && data->remaining >= LABEL_SIZE && memcmp(data->next, label, LABEL_SIZE) == 0 &&
           cursor_take(data, LABEL_SIZE);
}

static void note_damage(struct dat_reader *reader, uint64_t offset, const char *what)
{
    size_t size = reader->reading.bytes.remaining;
    if (offset >= size)
        trace_note_fault(&reader->reading, "offset %zu: the file is cut short before %s", size, what);
    else
        trace_note_fault(&reader->reading, "offset %" G_GUINT64_FORMAT ": cannot read %s", offset, what);
}

static bool take_section_header(struct cursor *data, uint64_t *size)
{
    cursor_u16(data); /* its id */
    bool is_packed = cursor_u16(data) & SECTION_IS_PACKED;
    cursor_u32(data); /* its description */
    *size = cursor_u64(data);
    return is_packed;
}

/* Its contents, unpacked; with an overrun if they cannot be had. */
static struct cursor read_section(struct dat_reader *reader, uint64_t offset)
{
    struct cursor data = from_offset(reader, offset);
    uint64_t size;
    if (!take_section_header(&data, &size))
        return cursor_split(&data, size);
    uint32_t packed_size = cursor_u32(&data), unpacked_size = cursor_u32(&data);
    struct cursor packed = cursor_split(&data, packed_size);
    if (packed.overrun || (reader->held_bytes += unpacked_size) > MOST_UNPACKED_BYTES)
        return (struct cursor){.overrun = true};
    uint8_t *bytes = g_malloc(unpacked_size + 1);
    g_ptr_array_add(reader->unpacked, bytes);
    bool is_whole = unpack_block(reader->packing, packed, bytes, unpacked_size);
    return (struct cursor){bytes, is_whole ? unpacked_size : 0, !is_whole};
}

static void read_description(struct dat_reader *reader, enum option option, uint64_t offset)
{
    struct cursor data = read_section(reader, offset);
    if (option == OPTION_HEADERS) {
        cursor_string(&data);
        reader->header.page_format = cursor_split(&data, cursor_u64(&data));
    } else if (option == OPTION_FTRACE_EVENTS) {
        ftrace_formats_add_list(reader->pages.formats, &data);
    } else if (option == OPTION_EVENT_FORMATS) {
        ftrace_formats_add_systems(reader->pages.formats, &data);
    } else if (option == OPTION_STRINGS) {
        ftrace_formats_add_strings(reader->pages.formats, cursor_split(&data, cursor_u32(&data)));
    } else {
        reader->cmdlines = cursor_split(&data, cursor_u64(&data));
    }
    if (data.overrun)
        note_damage(reader, offset, "a section that describes the events");
}

/* tracefs's per_cpu/cpuN/stats */
static uint64_t lost_in_stats(struct cursor stats)
{
    struct scan text = scan_of(span_of(stats));
    uint64_t lost = 0, count;
    for (struct scan line; scan_line(&text, '\n', &line);)
        if ((scan_text(&line, "overrun: ") || scan_text(&line, "dropped events: ")) && scan_number(&line, &count))
            lost += count;
    return lost;
}

/* "Linux HOST RELEASE MACHINE" */
static void read_uname(struct dat_reader *reader, const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, " ", 4);
    if (g_strv_length(words) == 4 && !reader->reading.run->facts.file)
        run_set_facts(reader->reading.run, &(struct run_facts){reader->reading.input->name, .host = words[1],
                                                               .kernel_release = words[2], .architecture = words[3]});
}

static void read_option(struct dat_reader *reader, enum option option, struct cursor data)
{
    if (option == OPTION_CPU_STATS) {
        reader->pages.lost_events += lost_in_stats(data);
    } else if (option == OPTION_BUFFER) {
        vec_push(&reader->buffers, data);
    } else if (option == OPTION_UNAME) {
        read_uname(reader, cursor_string(&data));
    } else if (option == OPTION_OFFSET) {
        reader->pages.offset_ns = g_ascii_strtoll(cursor_string(&data), NULL, 0);
    } else if (option == OPTION_CPU_COUNT && reader->has_sections) {
        reader->cpu_count = cursor_u32(&data);
    } else if (option == OPTION_TICK_RATE) {
        reader->pages.tick_multiplier = cursor_u32(&data);
        reader->pages.tick_shift = cursor_u32(&data) % 64;
    } else if (option == OPTION_TEXT_BUFFER) {
        trace_note_fault(&reader->reading, "a latency tracer's text was not read; open what trace-cmd report prints");
    } else if (reader->has_sections &&
               (option == OPTION_HEADERS || option == OPTION_FTRACE_EVENTS || option == OPTION_EVENT_FORMATS ||
                option == OPTION_STRINGS || option == OPTION_CMDLINES)) {
        read_description(reader, option, cursor_u64(&data));
    }
}

static bool read_options(struct dat_reader *reader, struct cursor *data)
{
    for (enum option option; (option = cursor_u16(data)) != OPTION_DONE;)
        read_option(reader, option, cursor_split(data, cursor_u32(data)));
    return !data->overrun;
}

/* Pages are packed in chunks, after a count that the size leaves out. */
static bool list_chunks(struct dat_reader *reader, struct cpu_pages *pages, struct cursor data)
{
    uint32_t largest = 0;
    for (uint32_t count = cursor_u32(&data); count && !data.overrun; count--) {
        uint32_t packed_size = cursor_u32(&data);
        struct page_extent extent = {.unpacked_size = cursor_u32(&data)};
        extent.bytes = cursor_split(&data, packed_size);
        trace_pass(&reader->reading, packed_size);
        if (data.overrun || !extent.unpacked_size)
            return false;
        reader->held_bytes += extent.unpacked_size - MIN(largest, extent.unpacked_size);
        largest = MAX(largest, extent.unpacked_size);
        reader->unpacked_bytes += extent.unpacked_size;
        if (reader->held_bytes > MOST_UNPACKED_BYTES ||
            reader->unpacked_bytes > unpack_limit(reader->reading.bytes.remaining))
            return false;
        vec_push(&pages->extents, extent);
    }
    return !data.overrun;
}

static void add_cpu(struct dat_reader *reader, struct cpu_pages pages, struct cursor *table)
{
    uint64_t offset = cursor_u64(table), size = cursor_u64(table);
    if (!size || table->overrun)
        return;
    struct cursor data = from_offset(reader, offset);
    size_t file_size = reader->reading.bytes.remaining, present = data.overrun ? 0 : data.remaining;
    /* No two CPUs share their bytes. */
    if (pages.cpu >= MOST_CPUS || pages.page_size < SMALLEST_PAGE || reader->pages.cpus.count == MOST_BUFFERS ||
        (reader->packed_bytes += MIN(size, present)) > file_size) {
        trace_note_damage(&reader->reading, table->next, "the table of CPUs is damaged");
        table->overrun = true;
        return;
    }
    pages.is_cut = size > present;
    if (pages.packing == PACKING_NONE)
        vec_push(&pages.extents, (struct page_extent){.bytes = cursor_over(data.next, MIN(size, present))});
    else
        pages.is_cut = !list_chunks(reader, &pages, cursor_over(data.next, MIN(MIN(size, present) + 4, present)));
    if (pages.is_cut)
        note_damage(reader, size > present ? file_size : offset, "the end of a CPU's events");
    vec_push(&reader->pages.cpus, pages);
}

/* Instances whose clocks differ cannot be merged. Takes back this one's CPUs, from `first`, if that is so. */
static void end_instance(struct dat_reader *reader, size_t first, struct text_span clock)
{
    struct page_set *set = &reader->pages;
    if (set->cpus.count == first)
        return;
    if (!first)
        reader->clock = clock;
    if (!clock.length || !reader->clock.length ||
        (clock.length == reader->clock.length && memcmp(clock.text, reader->clock.text, clock.length) == 0)) {
        set->has_instances = ++reader->instance_count > 1;
        return;
    }
    for (; set->cpus.count > first; set->cpus.count--)
        vec_clear(&set->cpus.items[set->cpus.count - 1].extents);
    run_add_caveat(reader->reading.run, (struct caveat){"other_clock", "A trace instance was left out",
                                                        "its clock is not that of the first", "give all the same -C"});
}

/* Version 6: a table with a row for each CPU, then perhaps the clocks, as in "[local] global counter". */
static void read_flyrecord(struct dat_reader *reader, struct cursor data)
{
    const uint8_t *start = data.next;
    size_t first = reader->pages.cpus.count;
    data.overrun |= !take_label(&data, "flyrecord");
    for (uint32_t cpu = 0; cpu < reader->cpu_count && !data.overrun; cpu++)
        add_cpu(reader, (struct cpu_pages){cpu, reader->instance_count, .page_size = reader->header.page_size}, &data);
    if (data.overrun)
        trace_note_damage(&reader->reading, start, "the table of CPUs is cut short or damaged");
    uint64_t size = cursor_u64(&data);
    struct scan clocks = scan_of(span_of(cursor_split(&data, size < reader->header.page_size ? size : 0)));
    const char *name = scan_past(&clocks, "[") ? clocks.next : NULL;
    end_instance(reader, first,
                 name && scan_past(&clocks, "]") ? span_between(name, clocks.next - 1) : (struct text_span){0});
}

static void read_version_6(struct dat_reader *reader, struct cursor data)
{
    ftrace_formats_add_tracing_data(reader->pages.formats, &data, &reader->header);
    reader->cmdlines = cursor_split(&data, cursor_u64(&data));
    reader->cpu_count = cursor_u32(&data);
    if (take_label(&data, "options  "))
        read_options(reader, &data);
    if (data.overrun)
        trace_note_damage(&reader->reading, data.next, "the header is cut short or damaged");
    else if (take_label(&data, "latency  "))
        reader->latency_text = data;
    else
        read_flyrecord(reader, data);
    VEC_EACH(buffer, &reader->buffers)
        read_flyrecord(reader, from_offset(reader, cursor_u64(buffer)));
}

static void read_buffer(struct dat_reader *reader, struct cursor option)
{
    uint64_t offset = cursor_u64(&option), size;
    struct cursor section = from_offset(reader, offset);
    bool is_packed = take_section_header(&section, &size);
    cursor_string(&option); /* the instance's name */
    const char *clock = cursor_string(&option);
    struct cpu_pages pages = {.instance = reader->instance_count,
                              .page_size = cursor_u32(&option),
                              .packing = is_packed ? reader->packing : PACKING_NONE};
    size_t first = reader->pages.cpus.count;
    for (uint32_t count = cursor_u32(&option); count && !option.overrun; count--) {
        pages.cpu = cursor_u32(&option);
        add_cpu(reader, pages, &option);
    }
    if (option.overrun)
        note_damage(reader, offset, "a table of CPUs");
    end_instance(reader, first, (struct text_span){clock, strlen(clock)});
}

static void read_version_7(struct dat_reader *reader, struct cursor data)
{
    struct id_map seen = {0};
    uint64_t offset = cursor_u64(&data);
    if (!offset)
        trace_note_damage(&reader->reading, data.next, "the header is cut short, or the recording was not finished");
    while (offset) {
        struct cursor section = read_section(reader, offset);
        size_t count = seen.count;
        if (id_map_intern(&seen, offset, 0, count) != count || !read_options(reader, &section)) {
            note_damage(reader, offset, "the options that say where the events are");
            break;
        }
        cursor_u32(&section);
        offset = cursor_u64(&section);
    }
    id_map_clear(&seen);
    VEC_EACH(buffer, &reader->buffers)
        read_buffer(reader, *buffer);
}

static bool read_start(struct dat_reader *reader, struct cursor *data, GError **error)
{
    reader->header = tracing_header_read(data);
    reader->has_sections = strcmp(reader->header.version, "7") == 0;
    const char *packing = reader->has_sections ? cursor_string(data) : "none";
    if (reader->has_sections)
        cursor_string(data); /* the version of its library */
    if (data->overrun)
        return fail(error, "offset %zu: trace.dat is cut short in its header",
                    (size_t)(data->next - reader->reading.bytes.next));
    if (!reader->has_sections && strcmp(reader->header.version, "6") != 0)
        return fail(error, "offset 10: trace.dat of version %.10s; hotlens reads 6 and 7", reader->header.version);
    if (reader->header.is_big_endian)
        return fail(error, "offset 12: trace.dat of a big-endian machine; open what trace-cmd report -t prints for it");
    reader->packing = strcmp(packing, "zstd") == 0   ? PACKING_ZSTD
                      : strcmp(packing, "zlib") == 0 ? PACKING_ZLIB
                                                     : PACKING_NONE;
    return reader->packing != PACKING_NONE || strcmp(packing, "none") == 0 ||
           fail(error, "offset 18: trace.dat is compressed with %.20s; hotlens reads zstd and zlib", packing);
}

static bool counts_ticks(struct text_span clock)
{
    return span_is(clock, "counter") || span_is(clock, "uptime") || span_is(clock, "x86-tsc") ||
           span_is(clock, "ppc-tb");
}

bool trace_dat_read(struct run *run, const struct input *input, const struct read_options *options, GError **error)
{
    struct cursor data = cursor_over_bytes(input->bytes);
    struct dat_reader reader = {.reading.bytes = data, .pages.reading = &reader.reading};
    if (!read_start(&reader, &data, error) || !trace_begin(&reader.reading, run, input, options, error))
        return false;
    g_autoptr(GPtrArray) unpacked = reader.unpacked = g_ptr_array_new_with_free_func(g_free);
    reader.reading.passes = reader.packing == PACKING_NONE ? 1 : 2;
    reader.pages.formats = ftrace_formats_new(reader.reading.schedule);
    (reader.has_sections ? read_version_7 : read_version_6)(&reader, data);

    unsigned long_size = ftrace_format_field_size(reader.header.page_format, "commit");
    reader.pages.long_size = long_size ? long_size : reader.header.long_size;
    if (counts_ticks(reader.clock) && !reader.pages.tick_multiplier)
        trace_note_ticks(&reader.reading);
    trace_list_cpus(&reader.reading, reader.cpu_count);
    if (reader.latency_text.remaining)
        ftrace_text_feed(&reader.reading, (struct scan[]){scan_of(span_of(reader.latency_text))}, 1,
                         (struct text_form){.line_end = '\n'});
    else
        page_set_feed(&reader.pages);
    trace_name_threads(&reader.reading, reader.cmdlines);
    page_set_clear(&reader.pages);
    vec_clear(&reader.buffers);
    return trace_end(&reader.reading, error);
}

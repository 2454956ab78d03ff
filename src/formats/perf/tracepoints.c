#include "formats/perf/tracepoints.h"

#include "formats/perf/print/steps.h"
#include "formats/perf/stream.h"
#include "model/profile.h"

enum {
    TEXT_STORES = 3, /* each takes a batch of texts in turn */
    STORE_BYTES = 64 << 10,
};

struct tracepoint {
    const char *system;
    struct cursor format;
    bool was_tried;
    struct print_steps *steps; /* NULL if the format is of no use */
};

struct tracepoints {
    struct perf_file *file;
    struct module_set *modules;
    bool is_indexed;
    uint8_t long_size;
    struct cursor constant_strings; /* of the kernel, by address */
    struct id_map ids;
    VEC(struct tracepoint) list;

    struct library_printer *printer;
    byte_buffer line;
    GStringChunk *stores[TEXT_STORES];
    size_t text_count;
};

struct tracepoints *tracepoints_new(struct perf_file *file, struct module_set *modules)
{
    struct tracepoints *tracepoints = g_new0(struct tracepoints, 1);
    tracepoints->file = file;
    tracepoints->modules = modules;
    return tracepoints;
}

void tracepoints_free(struct tracepoints *tracepoints)
{
    VEC_EACH(tracepoint, &tracepoints->list)
        g_clear_pointer(&tracepoint->steps, print_steps_free);
    g_clear_pointer(&tracepoints->printer, library_printer_free);
    for (size_t i = 0; i < TEXT_STORES; i++)
        g_clear_pointer(&tracepoints->stores[i], g_string_chunk_free);
    vec_clear(&tracepoints->line);
    id_map_clear(&tracepoints->ids);
    vec_clear(&tracepoints->list);
    g_free(tracepoints);
}

/* The rest of the line that starts with `label`, to be freed; NULL if there is none. */
static char *format_line(struct cursor format, const char *label)
{
    const char *found = format.remaining ? memmem(format.next, format.remaining, label, strlen(label)) : NULL;
    if (!found)
        return NULL;
    const char *start = found + strlen(label);
    const char *end = memchr(start, '\n', (size_t)((const char *)format.next + format.remaining - start));
    return end ? g_strndup(start, (size_t)(end - start)) : NULL;
}

static void index_system(struct tracepoints *tracepoints, struct cursor *data, const char *system)
{
    for (uint32_t count = cursor_u32(data); count && !data->overrun; count--) {
        struct cursor format = cursor_split(data, cursor_u64(data));
        g_autofree char *id = format_line(format, "\nID: ");
        size_t known = tracepoints->list.count;
        if (id && id_map_intern(&tracepoints->ids, g_ascii_strtoull(id, NULL, 10), 0, known) == known)
            vec_push(&tracepoints->list, (struct tracepoint){.system = system, .format = format});
    }
}

/* The file's header gives that of the recorder, which may be a 32-bit program on a 64-bit kernel. */
static uint8_t kernel_long_size(struct cursor page_layout, uint8_t of_recorder)
{
    g_autofree char *field = format_line(page_layout, " commit;");
    const char *size = field ? strstr(field, "size:") : NULL;
    return (size ? g_ascii_strtoull(size + strlen("size:"), NULL, 10) : of_recorder) == 4 ? 4 : 8;
}

static void index_formats(struct tracepoints *tracepoints, struct cursor data)
{
    static const char magic[] = "\x17\x08\x44tracing";
    data.overrun = data.remaining < strlen(magic) || memcmp(data.next, magic, strlen(magic)) != 0;
    cursor_take(&data, strlen(magic));
    cursor_string(&data); /* the version */
    cursor_u8(&data);     /* the byte order */
    uint8_t long_size = cursor_u8(&data);
    cursor_u32(&data);    /* the page size */
    cursor_string(&data); /* the layout of ftrace's pages */
    tracepoints->long_size = kernel_long_size(cursor_split(&data, cursor_u64(&data)), long_size);
    cursor_string(&data); /* and of its records */
    cursor_take(&data, cursor_u64(&data));
    index_system(tracepoints, &data, "ftrace");
    for (uint32_t count = cursor_u32(&data); count && !data.overrun; count--)
        index_system(tracepoints, &data, cursor_string(&data));
    if (data.overrun)
        perf_file_note_damage(tracepoints->file, perf_file_offset_of(tracepoints->file, data.next),
                              "the descriptions of tracepoints are damaged");
    cursor_take(&data, cursor_u32(&data)); /* kernel symbols, which perf leaves empty */
    tracepoints->constant_strings = cursor_split(&data, cursor_u32(&data));
}

static struct tracepoint *find(struct tracepoints *tracepoints, uint64_t id)
{
    struct cursor data = tracepoints->file->features[FEATURE_TRACING_DATA];
    if (!tracepoints->is_indexed && data.remaining) {
        tracepoints->is_indexed = true;
        index_formats(tracepoints, data);
    }
    uint32_t index = id_map_get(&tracepoints->ids, id, 0);
    return index == NO_ID ? NULL : &tracepoints->list.items[index];
}

char *tracepoints_name(struct tracepoints *tracepoints, uint64_t id)
{
    const struct tracepoint *tracepoint = find(tracepoints, id);
    g_autofree char *name = tracepoint ? format_line(tracepoint->format, "name: ") : NULL;
    return name ? g_strconcat(tracepoint->system, ":", name, NULL) : NULL;
}

static void prepare(struct tracepoints *tracepoints, struct tracepoint *tracepoint, const uint8_t *raw, size_t size)
{
    if (!tracepoints->printer)
        tracepoints->printer = library_printer_new(tracepoints->file, tracepoints->modules, tracepoints->long_size,
                                                   tracepoints->constant_strings);
    tracepoint->was_tried = true;
    struct library_format *format = library_format_new(tracepoints->printer, tracepoint->system, tracepoint->format,
                                                       perf_file_offset_of(tracepoints->file, tracepoint->format.next));
    tracepoint->steps = print_steps_new(format, raw, size);
}

const char *tracepoints_text(struct tracepoints *tracepoints, const uint8_t *raw, size_t size)
{
    struct tracepoint *tracepoint = size >= sizeof(uint16_t) ? find(tracepoints, load_u16(raw)) : NULL;
    if (tracepoint && !tracepoint->was_tried)
        prepare(tracepoints, tracepoint, raw, size);
    if (!tracepoint || !tracepoint->steps)
        return NULL;
    GStringChunk **store = &tracepoints->stores[tracepoints->text_count / SAMPLE_BATCH_SIZE % TEXT_STORES];
    if (tracepoints->text_count++ % SAMPLE_BATCH_SIZE == 0) {
        g_clear_pointer(store, g_string_chunk_free);
        *store = g_string_chunk_new(STORE_BYTES);
    }
    byte_buffer *line = &tracepoints->line;
    line->count = 0;
    print_steps_run(tracepoint->steps, raw, size, line);
    return line->count ? g_string_chunk_insert_len(*store, (const char *)line->items, (gssize)line->count) : "";
}

#include "formats/perf/file.h"

#include "base/error.h"

#include <inttypes.h>

enum {
    MAX_DAMAGE_TOLD = 5,
    EVENT_UPDATE_NAME = 2,
};

bool perf_file_is(GBytes *bytes)
{
    size_t size;
    const char *base = g_bytes_get_data(bytes, &size);
    return size >= 8 &&
           (memcmp(base, "PERFILE2", 8) == 0 || memcmp(base, "2ELIFREP", 8) == 0 || memcmp(base, "PERFFILE", 8) == 0);
}

void perf_file_note_damage(struct perf_file *file, uint64_t offset, const char *format, ...)
{
    if (file->damage->len == MAX_DAMAGE_TOLD) {
        file->untold_damage++;
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_ptr_array_add(file->damage, g_strdup_printf("offset %" PRIu64 ": %s", offset, cause));
}

const char *feature_string(struct cursor *feature)
{
    struct cursor text = cursor_split(feature, cursor_u32(feature));
    return cursor_string(&text);
}

static struct cursor section_at(const struct perf_file *file, uint64_t offset, uint64_t size)
{
    struct cursor whole = cursor_over(file->base, file->size);
    cursor_take(&whole, offset);
    return cursor_split(&whole, size);
}

static struct cursor read_section(const struct perf_file *file, struct cursor *table)
{
    uint64_t offset = cursor_u64(table);
    return section_at(file, offset, cursor_u64(table));
}

static void add_ids(struct perf_file *file, const struct perf_event *event, struct cursor ids)
{
    while (ids.remaining >= 8)
        perf_events_add_id(&file->events, event, cursor_u64(&ids));
}

/* An attr says how long it is, except in the oldest files. */
static size_t attr_size(struct cursor attr)
{
    cursor_u32(&attr);
    uint32_t size = cursor_u32(&attr);
    return size ? size : PERF_ATTR_SIZE_VER0;
}

static bool read_events(struct perf_file *file, const struct perf_header *header, GError **error)
{
    struct cursor attrs = section_at(file, header->attrs.offset, header->attrs.size);
    if (attrs.overrun)
        return fail(error, "offset %zu: the file ends before its list of events does", file->size);
    uint64_t count = header->attr_size >= PERF_ATTR_SIZE_VER0 ? attrs.remaining / header->attr_size : 0;
    if (!count || count > MAX_EVENTS)
        return fail(error, "offset 16: the header lists %" PRIu64 " events of %" PRIu64 " bytes each", count,
                    header->attr_size);
    size_t id_bytes = 0;
    for (uint64_t i = 0; i < count; i++) {
        struct cursor entry = cursor_split(&attrs, header->attr_size);
        size_t size = entry.remaining - sizeof(struct perf_section);
        size_t used = MIN(size, attr_size(entry));
        struct perf_event *event = perf_events_add(&file->events, cursor_take(&entry, size), used);
        struct cursor ids = read_section(file, &entry);
        id_bytes += ids.remaining;
        if (id_bytes <= file->size)
            add_ids(file, event, ids);
    }
    return true;
}

static void read_event_names(struct perf_file *file)
{
    struct cursor feature = file->features[FEATURE_EVENT_DESC];
    uint32_t count = cursor_u32(&feature);
    uint32_t size = cursor_u32(&feature);
    for (uint32_t i = 0; i < count && !feature.overrun; i++) {
        cursor_take(&feature, size);
        uint32_t id_count = cursor_u32(&feature);
        struct cursor name = cursor_split(&feature, cursor_u32(&feature));
        struct cursor ids = cursor_split(&feature, 8 * (uint64_t)id_count);
        struct perf_event *event = perf_events_with_id(&file->events, cursor_u64(&ids));
        if (!event && i < file->events.list.count)
            event = &file->events.list.items[i];
        if (event && !feature.overrun)
            perf_event_set_name(event, name);
    }
}

/* Returns where the table is, and fills in the header's list if it was taken away. */
static uint64_t find_feature_table(const struct perf_file *file, struct perf_header *header)
{
    struct perf_spare_table spare = {0};
    if (memcmp(header->features, spare.features, sizeof spare.features) != 0 || file->data_start < sizeof spare)
        return file->data_end;
    memcpy(&spare, file->base + file->data_start - sizeof spare, sizeof spare);
    if (memcmp(spare.magic, SPARE_TABLE_MAGIC, sizeof spare.magic) != 0 || spare.offset > file->data_start)
        return file->data_end;
    memcpy(header->features, spare.features, sizeof spare.features);
    return spare.offset;
}

static void read_features(struct perf_file *file, struct perf_header *header)
{
    uint64_t offset = find_feature_table(file, header);
    struct cursor table = section_at(file, offset, file->size - offset);
    bool is_damaged = false;
    for (size_t bit = 0; bit < FEATURE_BITS; bit++) {
        if (!(header->features[bit / 64] >> bit % 64 & 1))
            continue;
        struct cursor feature = read_section(file, &table);
        if (!feature.overrun && !table.overrun)
            file->features[bit] = feature;
        else
            is_damaged = true;
    }
    if (is_damaged)
        perf_file_note_damage(file, file->data_end, "the sections after the samples are cut short or damaged");
    read_event_names(file);
}

static bool read_file_form(struct perf_file *file, uint64_t header_size, GError **error)
{
    struct perf_header header = {0};
    if (header_size < offsetof(struct perf_header, features) || header_size > 4096)
        return fail(error, "offset 8: a header of %" PRIu64 " bytes is not one of perf's", header_size);
    if (header_size > file->size)
        return fail(error, "offset %zu: the file ends inside its header", file->size);
    memcpy(&header, file->base, MIN(header_size, sizeof header));
    if (!read_events(file, &header, error))
        return false;
    if (header.data.offset > file->size)
        return fail(error, "offset %zu: the file ends before its samples start", file->size);

    file->data_start = header.data.offset;
    file->data_end = file->size;
    if (header.data.size > file->size - file->data_start) {
        perf_file_note_damage(file, file->size, "the file is cut short: %" PRIu64 " bytes of samples are missing",
                              header.data.size - (file->size - file->data_start));
    } else if (!header.data.size) {
        perf_file_note_damage(file, file->data_start, "the recording was never finished");
    } else {
        file->data_end = file->data_start + header.data.size;
        read_features(file, &header);
    }
    return true;
}

void perf_file_init(struct perf_file *file, GBytes *bytes, bool is_mapped)
{
    *file = (struct perf_file){
        .bytes = g_bytes_ref(bytes), .is_mapped = is_mapped, .damage = g_ptr_array_new_with_free_func(g_free)};
    file->base = g_bytes_get_data(bytes, &file->size);
}

bool perf_file_open(struct perf_file *file, GError **error)
{
    if (file->size < PIPE_HEADER_SIZE)
        return fail(error, "offset %zu: the file ends inside its header", file->size);
    if (memcmp(file->base, "2ELIFREP", 8) == 0)
        return fail(error, "offset 0: files from big-endian machines are not supported");
    uint64_t header_size = load_u64(file->base + 8);
    if (header_size != PIPE_HEADER_SIZE)
        return read_file_form(file, header_size, error);
    file->is_pipe = true;
    file->data_start = PIPE_HEADER_SIZE;
    file->data_end = file->size;
    return true;
}

void perf_file_clear(struct perf_file *file)
{
    perf_events_clear(&file->events);
    g_clear_pointer(&file->damage, g_ptr_array_unref);
    g_clear_pointer(&file->bytes, g_bytes_unref);
}

static void read_attr_record(struct perf_file *file, struct cursor body)
{
    size_t size = attr_size(body);
    const uint8_t *attr = cursor_take(&body, size);
    if (attr && file->events.list.count < MAX_EVENTS)
        add_ids(file, perf_events_add(&file->events, attr, size), body);
}

/* Old pipes name each event just after describing it, by its config. */
static void read_event_type_record(struct perf_file *file, struct cursor body)
{
    uint64_t config = cursor_u64(&body);
    VEC_EACH(event, &file->events.list)
        if (event->attr.type == PERF_TYPE_TRACEPOINT && event->attr.config == config && !event->name)
            perf_event_set_name(event, body);
}

static void read_simpleperf_ids(struct perf_file *file, struct cursor body)
{
    cursor_u64(&body);
    while (body.remaining >= 16) {
        uint64_t index = cursor_u64(&body);
        uint64_t id = cursor_u64(&body);
        if (index < file->events.list.count)
            perf_events_add_id(&file->events, &file->events.list.items[index], id);
    }
}

void perf_file_read_description(struct perf_file *file, const uint8_t *record, size_t size)
{
    struct cursor body = cursor_over(record + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE);
    bool lies_in_file = (uintptr_t)record - (uintptr_t)file->base < file->size;
    switch (record_type(record)) {
    case RECORD_ATTR:
        if (file->is_pipe)
            read_attr_record(file, body);
        break;
    case RECORD_EVENT_TYPE:
        read_event_type_record(file, body);
        break;
    case RECORD_SIMPLEPERF_EVENT_ID:
        read_simpleperf_ids(file, body);
        break;
    case RECORD_EVENT_UPDATE: {
        uint64_t what = cursor_u64(&body);
        struct perf_event *event = perf_events_with_id(&file->events, cursor_u64(&body));
        if (event && what == EVENT_UPDATE_NAME)
            perf_event_set_name(event, body);
        break;
    }
    case RECORD_FEATURE: {
        uint64_t feature = cursor_u64(&body);
        if (feature < FEATURE_BITS && lies_in_file)
            file->features[feature] = body;
        if (feature == FEATURE_EVENT_DESC)
            read_event_names(file);
        break;
    }
    default:
        break;
    }
}

#include "formats/zones/contents.h"

#include "base/error.h"
#include "base/file.h"

enum {
    GIVE_BACK_BYTES = 4 << 20
};

void zone_blocks_start(struct zone_blocks *blocks, const struct input *input)
{
    const uint8_t *bytes = g_bytes_get_data(input->bytes, NULL);
    *blocks = (struct zone_blocks){input, load_u32(bytes + offsetof(struct zone_file_header, size)), 0,
                                   ZSTD_createDCtx(), g_malloc((size_t)ZONE_COLUMNS * ZONE_PART_LIMIT)};
}

bool zone_blocks_next(struct zone_blocks *blocks, struct zone_block *block)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(blocks->input->bytes, &size);
    struct cursor cursor = cursor_over(bytes, size);
    cursor_take(&cursor, blocks->offset);
    *block = (struct zone_block){.type = cursor_u32(&cursor), .offset = blocks->offset};
    block->parts = cursor_split(&cursor, cursor_u32(&cursor));
    if (cursor.overrun)
        return false;
    if (blocks->input->is_mapped && blocks->offset - blocks->given_back > GIVE_BACK_BYTES) {
        file_give_back_pages(bytes + blocks->given_back, bytes + blocks->offset);
        blocks->given_back = blocks->offset;
    }
    blocks->offset = size - cursor.remaining;
    return true;
}

void zone_blocks_clear(struct zone_blocks *blocks)
{
    ZSTD_freeDCtx(blocks->unpacker);
    g_free(blocks->room);
}

struct cursor zone_block_part(struct zone_blocks *blocks, struct zone_block *block, size_t index)
{
    uint32_t size = cursor_u32(&block->parts);
    struct cursor stored = cursor_split(&block->parts, cursor_u32(&block->parts));
    if (stored.overrun || stored.remaining == size)
        return stored;
    uint8_t *room = blocks->room + index * ZONE_PART_LIMIT;
    if (ZSTD_decompressDCtx(blocks->unpacker, room, ZONE_PART_LIMIT, stored.next, stored.remaining) != size)
        return (struct cursor){.overrun = true};
    return cursor_over(room, size);
}

static const char *take_text(struct zone_contents *contents, struct cursor *fields)
{
    return g_string_chunk_insert_const(contents->strings, cursor_string(fields));
}

static void read_fact(struct zone_contents *contents, struct cursor *fields)
{
    struct run_facts *facts = &contents->facts;
    const struct {
        const char *key;
        const char **text;
    } known[] = {{"command", &facts->command},
                 {"host", &facts->host},
                 {"rank", &facts->rank},
                 {"kernel_release", &facts->kernel_release},
                 {"architecture", &facts->architecture},
                 {"cpu_model", &facts->cpu_model},
                 {"recorder", &facts->recorder}};
    const char *key = cursor_string(fields);
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (strcmp(key, known[i].key) == 0)
            *known[i].text = take_text(contents, fields);
}

/* Numbers are given out in order, so a table never grows by more than the file holds. */
#define SET_ITEM(table, number, item, fields)                        \
    do {                                                             \
        (fields)->overrun |= !(number) || (number) > (table)->count; \
        if (!(fields)->overrun) {                                    \
            vec_extend_to(table, (number) + 1);                      \
            (table)->items[number] = item;                           \
        }                                                            \
    } while (0)

static void read_name(struct zone_contents *contents, struct cursor *fields)
{
    uint64_t number = cursor_varint(fields);
    struct zone_name name = {.kind = (enum zone_name_kind)cursor_varint(fields)};
    name.value = cursor_varint(fields);
    name.line = (uint32_t)cursor_varint(fields);
    name.text = take_text(contents, fields);
    name.file = take_text(contents, fields);
    SET_ITEM(&contents->names, number, name, fields);
}

static void read_thread(struct zone_contents *contents, struct cursor *fields)
{
    uint64_t number = cursor_varint(fields);
    struct zone_thread_facts thread = {.pid = (uint32_t)cursor_varint(fields)};
    thread.tid = (uint32_t)cursor_varint(fields);
    thread.flags = (uint32_t)cursor_varint(fields);
    thread.name = take_text(contents, fields);
    thread.process = take_text(contents, fields);
    SET_ITEM(&contents->threads, number, thread, fields);
}

/* After damage the numbers would be wrong. */
static void read_call_record(struct zone_contents *contents, enum zone_record_type type, struct cursor *fields)
{
    uint64_t first = cursor_varint(fields);
    uint64_t second = cursor_varint(fields);
    uint64_t frames = ZONE_FIRST_FRAME + contents->call_frames.count;
    if (type == ZONE_RECORD_CALLING_THREAD) {
        struct zone_thread_facts thread = {(uint32_t)first, (uint32_t)second, .name = take_text(contents, fields)};
        thread.process = take_text(contents, fields);
        vec_push(&contents->calling_threads, thread);
        return;
    }
    uint64_t third = cursor_varint(fields);
    uint64_t fourth = cursor_varint(fields);
    fields->overrun |= type == ZONE_RECORD_CALL_FRAME
                           ? first >= frames
                           : first >= contents->calling_threads.count || second < ZONE_FIRST_FRAME || second >= frames;
    if (fields->overrun || contents->damage_offset)
        return;
    if (type == ZONE_RECORD_CALL_FRAME)
        vec_push(&contents->call_frames, (struct zone_call_frame){(uint32_t)first, (uint32_t)second, third, fourth});
    else
        vec_push(&contents->calls, (struct zone_calls){(uint32_t)first, (uint32_t)second, third, fourth});
}

static void read_record(struct zone_contents *contents, enum zone_record_type type, struct cursor *fields)
{
    if (type == ZONE_RECORD_START) {
        contents->start_ns = cursor_varint(fields);
        contents->real_ns = cursor_varint(fields);
    } else if (type == ZONE_RECORD_FACT) {
        read_fact(contents, fields);
    } else if (type == ZONE_RECORD_NAME) {
        read_name(contents, fields);
    } else if (type == ZONE_RECORD_THREAD) {
        read_thread(contents, fields);
    } else if (type == ZONE_RECORD_END) {
        contents->ending.time_ns = cursor_varint(fields);
        contents->ending.dropped = cursor_varint(fields);
        contents->ending.overwritten = cursor_varint(fields);
        contents->ending.exit_status_plus_one = cursor_varint(fields);
        contents->facts.has_exit_status = contents->ending.exit_status_plus_one;
        contents->facts.exit_status = (uint8_t)(MAX(contents->ending.exit_status_plus_one, 1) - 1);
    } else if (type == ZONE_RECORD_MARK) {
        void *id = GUINT_TO_POINTER(cursor_varint(fields));
        g_hash_table_insert(contents->mark_names, id, (char *)take_text(contents, fields));
    } else if (type == ZONE_RECORD_NOTE) {
        struct caveat note = {.id = take_text(contents, fields)};
        note.message = take_text(contents, fields);
        note.cause = take_text(contents, fields);
        note.cure = take_text(contents, fields);
        vec_push(&contents->notes, note);
    } else if (type >= ZONE_RECORD_CALLING_THREAD && type <= ZONE_RECORD_CALLS) {
        read_call_record(contents, type, fields);
    }
}

static bool read_records(struct zone_contents *contents, struct cursor records)
{
    while (records.remaining && !records.overrun) {
        enum zone_record_type type = cursor_u16(&records);
        struct cursor fields = cursor_split(&records, cursor_u16(&records));
        read_record(contents, type, &fields);
        records.overrun |= fields.overrun;
    }
    return !records.overrun;
}

bool zone_contents_read(struct zone_contents *contents, const struct input *input, GError **error)
{
    *contents = (struct zone_contents){.strings = g_string_chunk_new(4096), .mark_names = g_hash_table_new(NULL, NULL)};
    vec_push(&contents->names, (struct zone_name){.text = "", .file = ""});
    vec_push(&contents->threads, (struct zone_thread_facts){.name = "", .process = ""});
    struct zone_file_header header;
    if (g_bytes_get_size(input->bytes) < sizeof header)
        return fail(error, "offset 0: the header is cut short");
    memcpy(&header, g_bytes_get_data(input->bytes, NULL), sizeof header);
    if (header.version != ZONE_FILE_VERSION)
        return fail(error, "offset 8: a zone file of version %u; this hotlens reads version %d, so get a newer one",
                    header.version, ZONE_FILE_VERSION);
    if (header.size < sizeof header)
        return fail(error, "offset 12: the header's size is wrong");

    struct zone_blocks blocks;
    zone_blocks_start(&blocks, input);
    for (struct zone_block block; zone_blocks_next(&blocks, &block);)
        if (block.type == ZONE_BLOCK_RECORDS && !read_records(contents, zone_block_part(&blocks, &block, 0)) &&
            !contents->damage_offset)
            contents->damage_offset = block.offset;
    contents->end_offset = blocks.offset;
    zone_blocks_clear(&blocks);
    return true;
}

void zone_contents_clear(struct zone_contents *contents)
{
    g_clear_pointer(&contents->strings, g_string_chunk_free);
    g_clear_pointer(&contents->mark_names, g_hash_table_unref);
    vec_clear(&contents->names);
    vec_clear(&contents->threads);
    vec_clear(&contents->notes);
    vec_clear(&contents->calling_threads);
    vec_clear(&contents->call_frames);
    vec_clear(&contents->calls);
}

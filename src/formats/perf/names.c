#include "formats/perf/names.h"

#include "base/error.h"

#include <zstd.h>

/* A version, then one zstd frame. Inside, numbers are varints and a string is its index plus one, or 0 for none:
 *
 *   string count, strings
 *   for each module: key, size of the rest, then for each function in address order:
 *     start, address count, and for each address: its step, since_ns, frame count, frames
 *   a frame: function, function's file, file, line
 */
enum {
    NAMES_VERSION = 1,
    COMPRESSION_LEVEL = 6,
    FREE_BYTES = 16 << 20, /* any section may unpack to this much */
    MOST_EXPANSION = 100,
};

struct encoder {
    const struct profile *profile;
    struct id_map string_ids; /* by address, as the profile's strings are interned */
    byte_buffer strings;
};

static void put_string_id(struct encoder *encoder, const char *text, byte_buffer *out)
{
    size_t known = encoder->string_ids.count;
    uint32_t id = text ? id_map_intern(&encoder->string_ids, (uintptr_t)text, 0, known) : NO_ID;
    if (text && id == known)
        buffer_put_string(&encoder->strings, text);
    buffer_put_varint(out, id + 1);
}

static void put_location(struct encoder *encoder, const struct location *location, uint64_t previous, byte_buffer *out)
{
    const struct profile *profile = encoder->profile;
    buffer_put_varint(out, location->address - previous);
    buffer_put_varint(out, location->since_ns);
    buffer_put_varint(out, location->frame_count);
    for (uint32_t i = 0; i < location->frame_count; i++) {
        const struct frame *frame = &location_frames(profile, location)[i];
        const struct function *function = &profile->functions.items[frame->function];
        put_string_id(encoder, function->is_named ? function->linkage_name : NULL, out);
        put_string_id(encoder, function->file, out);
        put_string_id(encoder, string_pool_text(&profile->strings, frame->file), out);
        buffer_put_varint(out, frame->line);
    }
}

static void put_module(struct encoder *encoder, const struct location *first, const struct location *end,
                       byte_buffer *out)
{
    byte_buffer body = {0};
    const struct module *module = profile_module(encoder->profile, first->module);
    uint64_t previous_start = 0;
    while (first < end) {
        const struct location *after = first;
        while (after < end && after->function_start == first->function_start)
            after++;
        buffer_put_varint(&body, first->function_start - previous_start);
        buffer_put_varint(&body, (uint64_t)(after - first));
        previous_start = first->function_start;
        for (uint64_t previous = previous_start; first < after; previous = first++->address)
            put_location(encoder, first, previous, &body);
    }
    buffer_put_string(out, module->key);
    buffer_put_varint(out, body.count);
    buffer_put(out, body.items, body.count);
    vec_clear(&body);
}

static int compare_locations(const void *left, const void *right)
{
    const struct location *a = left;
    const struct location *b = right;
    return a->module != b->module ? COMPARE(a->module, b->module) : COMPARE(a->address, b->address);
}

void names_section_encode(const struct profile *profile, byte_buffer *out)
{
    VEC(struct location) known = {0};
    VEC_EACH(location, &profile->locations) {
        const struct frame *outermost = &location_frames(profile, location)[location->frame_count - 1];
        if (profile->functions.items[outermost->function].has_bounds)
            vec_push(&known, *location);
    }
    vec_sort(&known, compare_locations);

    struct encoder encoder = {.profile = profile};
    byte_buffer modules = {0};
    for (size_t first = 0, end; first < known.count; first = end) {
        for (end = first; end < known.count && known.items[end].module == known.items[first].module;)
            end++;
        put_module(&encoder, known.items + first, known.items + end, &modules);
    }
    byte_buffer plain = {0};
    buffer_put_varint(&plain, encoder.string_ids.count);
    buffer_put(&plain, encoder.strings.items, encoder.strings.count);
    buffer_put(&plain, modules.items, modules.count);

    buffer_put_u32(out, NAMES_VERSION);
    size_t bound = ZSTD_compressBound(plain.count);
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
    size_t size = ZSTD_compress2(zstd, buffer_extend(out, bound), bound, plain.items, plain.count);
    g_assert(!ZSTD_isError(size));
    out->count -= bound - size;

    ZSTD_freeCCtx(zstd);
    vec_clear(&plain);
    vec_clear(&modules);
    vec_clear(&known);
    vec_clear(&encoder.strings);
    id_map_clear(&encoder.string_ids);
}

struct carried_string {
    const char *text;
    const char *kept; /* its copy in the module set, once it has been handed out */
};

struct names_section {
    uint8_t *bytes;
    VEC(struct carried_string) strings;
    GHashTable *modules; /* a cursor for each key */
};

void names_section_free(struct names_section *names)
{
    if (!names)
        return;
    g_hash_table_unref(names->modules);
    vec_clear(&names->strings);
    g_free(names->bytes);
    g_free(names);
}

static bool index_section(struct names_section *names, struct cursor plain)
{
    for (uint64_t count = cursor_varint(&plain); count && !plain.overrun; count--)
        vec_push(&names->strings, (struct carried_string){.text = cursor_string(&plain)});
    while (plain.remaining && !plain.overrun) {
        const char *key = cursor_string(&plain);
        struct cursor body = cursor_split(&plain, cursor_varint(&plain));
        g_hash_table_insert(names->modules, (char *)key, g_memdup2(&body, sizeof body));
    }
    return !plain.overrun;
}

struct names_section *names_section_open(struct cursor section, GError **error)
{
    uint32_t version = cursor_u32(&section);
    unsigned long long size = ZSTD_getFrameContentSize(section.next, section.remaining);
    struct names_section *names = g_new0(struct names_section, 1);
    names->modules = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    names->bytes =
        version == NAMES_VERSION && size <= FREE_BYTES + MOST_EXPANSION * section.remaining ? g_try_malloc(size) : NULL;
    if (names->bytes && ZSTD_decompress(names->bytes, size, section.next, section.remaining) == size &&
        index_section(names, cursor_over(names->bytes, size)))
        return names;
    names_section_free(names);
    fail(error, "the section of function names is damaged, or from a newer hotlens");
    return NULL;
}

static const char *read_string(struct names_section *names, struct cursor *body, GStringChunk *keep)
{
    uint64_t index = cursor_varint(body) - 1;
    if (index >= names->strings.count)
        return NULL;
    struct carried_string *string = &names->strings.items[index];
    if (!string->kept)
        string->kept = g_string_chunk_insert(keep, string->text);
    return string->kept;
}

void names_section_give(struct names_section *names, struct module *module)
{
    const struct cursor *found = g_hash_table_lookup(names->modules, module->key);
    if (!found)
        return;
    struct cursor body = *found;
    GStringChunk *keep = module->set->strings;
    VEC(struct source_frame) frames = {0};
    for (uint64_t start = 0; body.remaining && !body.overrun;) {
        start += cursor_varint(&body);
        uint64_t address = start;
        for (uint64_t count = cursor_varint(&body); count && !body.overrun; count--) {
            address += cursor_varint(&body);
            uint64_t since_ns = cursor_varint(&body);
            frames.count = 0;
            for (uint64_t depth = cursor_varint(&body); depth && !body.overrun; depth--) {
                struct source_frame frame = {.function = read_string(names, &body, keep)};
                frame.function_file = read_string(names, &body, keep);
                frame.file = read_string(names, &body, keep);
                frame.line = (uint32_t)cursor_varint(&body);
                vec_push(&frames, frame);
            }
            name_table_add(&module->carried_names, address, 1, since_ns,
                           &(struct symbol_answer){frames.items, frames.count, .function_start = start});
        }
    }
    vec_clear(&frames);
}

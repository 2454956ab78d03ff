/* An entry of the store is used in place: two counts, the addresses in order, their frames, the strings, and a CRC of
 * all that. Without it, a page that was lost in a crash would give plausible wrong names for good. */
#include "symbols/kept_frames.h"

#include "base/buffer.h"
#include "base/id_map.h"
#include "base/order.h"
#include "base/radix_sort.h"
#include "symbols/store.h"

#include <libdeflate.h>

enum {
    ENTRY_BYTES_MAX = 32 << 20 /* a larger one is begun anew, as each addition copies it */
};

struct kept_address {
    uint64_t elf_vaddr;
    uint32_t first_frame;
    uint32_t frame_count;
};

struct kept_frame {
    uint32_t function, function_file, file; /* offsets of strings, or NO_ID */
    uint32_t line;
};

struct kept_frames {
    struct build_id id;
    char *kind;
    GBytes *entry;
    const struct kept_address *addresses;
    const struct kept_frame *frames;
    struct cursor strings;
    uint32_t address_count;
    uint32_t frame_count;

    VEC(struct kept_address) new_addresses;
    VEC(struct kept_frame) new_frames;
    byte_buffer new_strings;
    struct id_map new_string_offsets; /* by address */
    VEC(struct source_frame) answer;
};

static void read_entry(struct kept_frames *kept)
{
    struct cursor entry = cursor_over(g_bytes_get_data(kept->entry, NULL), g_bytes_get_size(kept->entry));
    struct cursor bytes = cursor_split(&entry, entry.remaining - sizeof(uint32_t));
    if (entry.overrun || libdeflate_crc32(0, bytes.next, bytes.remaining) != cursor_u32(&entry))
        return;
    uint32_t address_count = cursor_u32(&bytes);
    uint32_t frame_count = cursor_u32(&bytes);
    kept->addresses = (const void *)cursor_take_array(&bytes, address_count, sizeof *kept->addresses);
    kept->frames = (const void *)cursor_take_array(&bytes, frame_count, sizeof *kept->frames);
    if (bytes.overrun || !bytes.remaining || bytes.next[bytes.remaining - 1])
        return;
    kept->strings = bytes;
    kept->address_count = address_count;
    kept->frame_count = frame_count;
}

struct kept_frames *kept_frames_load(const struct build_id *id, const char *variant)
{
    /* Another build of hotlens may give other answers too. */
    g_autoptr(elf_image) self = elf_image_open("/proc/self/exe", NULL);
    if (!id->size || !self || !elf_image_build_id(self)->size)
        return NULL;
    struct kept_frames *kept = g_new0(struct kept_frames, 1);
    kept->id = *id;
    kept->kind = g_strdup_printf("%s.%.16s.answers", variant, build_id_text(elf_image_build_id(self)).hex);
    kept->entry = store_get(id, kept->kind);
    if (kept->entry)
        read_entry(kept);
    return kept;
}

static const char *string_at(const struct kept_frames *kept, uint32_t offset)
{
    return offset < kept->strings.remaining ? (const char *)kept->strings.next + offset : NULL;
}

bool kept_frames_find(struct kept_frames *kept, uint64_t elf_vaddr, struct symbol_answer *answer)
{
    size_t rank = BISECT(i, kept->address_count, kept->addresses[i].elf_vaddr <= elf_vaddr);
    const struct kept_address *found = rank ? &kept->addresses[rank - 1] : NULL;
    if (!found || found->elf_vaddr != elf_vaddr || !found->frame_count ||
        (uint64_t)found->first_frame + found->frame_count > kept->frame_count)
        return false;
    kept->answer.count = 0;
    for (uint32_t i = 0; i < found->frame_count; i++) {
        struct kept_frame frame = kept->frames[found->first_frame + i];
        vec_push(&kept->answer,
                 (struct source_frame){string_at(kept, frame.function), string_at(kept, frame.function_file),
                                       string_at(kept, frame.file), frame.line});
    }
    answer->frames = kept->answer.items;
    answer->frame_count = kept->answer.count;
    return true;
}

static uint32_t add_string(struct kept_frames *kept, const char *text)
{
    size_t end = kept->strings.remaining + kept->new_strings.count;
    uint32_t offset = text ? id_map_intern(&kept->new_string_offsets, (uintptr_t)text, 0, end) : NO_ID;
    if (text && offset == end)
        buffer_put_string(&kept->new_strings, text);
    return offset;
}

static void save(void *context)
{
    struct kept_frames *kept = context;
    for (uint32_t i = 0; i < kept->address_count; i++)
        vec_push(&kept->new_addresses, kept->addresses[i]);
    vec_sort_by_key(&kept->new_addresses);
    byte_buffer out = {0};
    if (!kept->address_count || g_bytes_get_size(kept->entry) <= ENTRY_BYTES_MAX) {
        buffer_put_u32(&out, (uint32_t)kept->new_addresses.count);
        buffer_put_u32(&out, kept->frame_count + (uint32_t)kept->new_frames.count);
        buffer_put(&out, kept->new_addresses.items, kept->new_addresses.count * sizeof *kept->addresses);
        buffer_put(&out, kept->frames, kept->frame_count * sizeof *kept->frames);
        buffer_put(&out, kept->new_frames.items, kept->new_frames.count * sizeof *kept->frames);
        buffer_put(&out, kept->strings.next, kept->strings.remaining);
        buffer_put(&out, kept->new_strings.items, kept->new_strings.count);
        buffer_put_u32(&out, libdeflate_crc32(0, out.items, out.count));
    }
    g_autoptr(GBytes) entry = g_bytes_new_take(out.items, out.count);
    store_put(&kept->id, kept->kind, entry, NULL);
}

void kept_frames_add(struct kept_frames *kept, uint64_t elf_vaddr, const struct symbol_answer *answer)
{
    if (!kept->new_addresses.count)
        store_promise(kept, save);
    uint32_t first_frame = kept->frame_count + (uint32_t)kept->new_frames.count;
    vec_push(&kept->new_addresses, (struct kept_address){elf_vaddr, first_frame, (uint32_t)answer->frame_count});
    for (const struct source_frame *frame = answer->frames; frame < answer->frames + answer->frame_count; frame++) {
        struct kept_frame added = {.function = add_string(kept, frame->function), .line = frame->line};
        added.function_file = add_string(kept, frame->function_file);
        added.file = add_string(kept, frame->file);
        vec_push(&kept->new_frames, added);
    }
}

void kept_frames_save_and_free(struct kept_frames *kept)
{
    if (!kept)
        return;
    store_finish(kept);
    vec_clear(&kept->new_addresses);
    vec_clear(&kept->new_frames);
    vec_clear(&kept->new_strings);
    id_map_clear(&kept->new_string_offsets);
    vec_clear(&kept->answer);
    g_bytes_unref(kept->entry);
    g_free(kept->kind);
    g_free(kept);
}

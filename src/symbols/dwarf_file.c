/* Left to itself libdw inflates every section with zlib at every opening, and before elfutils 0.189 it cannot read
 * zstd. So the sections that names need are unpacked into an ELF file of their own, which the store keeps. */
#include "symbols/dwarf_file.h"

#include "base/memory.h"
#include "symbols/store.h"

#include <libdeflate.h>
#include <zstd.h>

enum {
    COMPRESSION_NONE = 0,
    COMPRESSION_ZLIB = 1, /* as in Elf64_Chdr */
    COMPRESSION_ZSTD = 2,
    EXPANSION_MAX = 2000,       /* a larger claim is damage; zlib cannot pass 1032 */
    WORTH_STORING = 512 * 1024, /* less is unpacked in under a millisecond */
};

static const char *const needed_names[] = {
    ".debug_info",  ".debug_abbrev",     ".debug_aranges",  ".debug_line", ".debug_line_str",
    ".debug_str",   ".debug_ranges",     ".debug_rnglists", ".debug_addr", ".debug_str_offsets",
    ".debug_types", ".gnu_debugaltlink", ".debug_frame",
};

enum {
    NEEDED_COUNT = G_N_ELEMENTS(needed_names),
    FRAME_SECTION = NEEDED_COUNT - 1,
    NAME_SIZE = 24
};

struct packed_section {
    struct cursor bytes;
    uint32_t compression;
    uint64_t size; /* when unpacked */
};

/* The start of an unpacked file. Section 0 is ELF's null section, and the last holds `names`. */
struct unpacked_header {
    Elf64_Ehdr elf;
    Elf64_Shdr sections[NEEDED_COUNT + 2];
    char names[NEEDED_COUNT + 1][NAME_SIZE];
};

static struct packed_section find_section(const struct elf_image *image, const char *name)
{
    GElf_Shdr header;
    struct packed_section section = {.bytes = elf_image_raw_section(image, name, &header)};
    section.size = section.bytes.remaining;
    if (!section.size) { /* GNU's older form: "ZLIB" and a big-endian size */
        g_autofree char *old_name = g_strconcat(".z", name + 1, NULL);
        section.bytes = elf_image_raw_section(image, old_name, &header);
        section.compression = cursor_take(&section.bytes, 4) ? COMPRESSION_ZLIB : COMPRESSION_NONE;
        section.size = __builtin_bswap64(cursor_u64(&section.bytes));
    } else if (header.sh_flags & SHF_COMPRESSED) {
        bool is_64_bit = elf_image_header(image)->e_ident[EI_CLASS] == ELFCLASS64;
        const uint8_t *fields = cursor_take(&section.bytes, is_64_bit ? sizeof(Elf64_Chdr) : sizeof(Elf32_Chdr));
        section.compression = fields ? load_u32(fields) : COMPRESSION_NONE;
        section.size = !fields ? 0 : is_64_bit ? load_u64(fields + 8) : load_u32(fields + 4);
    }
    return section;
}

static bool unpack_section(const struct packed_section *section, uint8_t *out)
{
    const struct cursor *in = &section->bytes;
    if (section->compression == COMPRESSION_ZSTD)
        return ZSTD_decompress(out, section->size, in->next, in->remaining) == section->size;
    if (section->compression == COMPRESSION_NONE)
        return section->size <= in->remaining && memcpy(out, in->next, section->size);
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool done = inflater && libdeflate_zlib_decompress(inflater, in->next, in->remaining, out, section->size, NULL) ==
                                LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return done;
}

static struct unpacked_header lay_out(const struct elf_image *image, const struct packed_section *sections,
                                      uint64_t *file_size)
{
    struct unpacked_header header = {
        .elf = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                .e_type = ET_DYN,
                .e_machine = elf_image_header(image)->e_machine,
                .e_version = EV_CURRENT,
                .e_shoff = offsetof(struct unpacked_header, sections),
                .e_ehsize = sizeof(Elf64_Ehdr),
                .e_shentsize = sizeof(Elf64_Shdr),
                .e_shnum = NEEDED_COUNT + 2,
                .e_shstrndx = NEEDED_COUNT + 1}};
    header.sections[NEEDED_COUNT + 1] = (Elf64_Shdr){
        .sh_type = SHT_STRTAB, .sh_offset = offsetof(struct unpacked_header, names), .sh_size = sizeof header.names};
    *file_size = sizeof header;
    for (uint32_t i = 0; i < NEEDED_COUNT; i++) {
        g_strlcpy(header.names[i + 1], needed_names[i], NAME_SIZE);
        header.sections[i + 1] = (Elf64_Shdr){.sh_name = (i + 1) * NAME_SIZE,
                                              .sh_type = sections[i].size ? SHT_PROGBITS : SHT_NOBITS,
                                              .sh_offset = *file_size,
                                              .sh_size = sections[i].size};
        *file_size += sections[i].size;
    }
    return header;
}

struct unpacking {
    const struct packed_section *sections;
    const struct unpacked_header *header;
    uint8_t *file;
    int next_section;
    int failures;
};

static void *unpack_sections(void *context)
{
    struct unpacking *work = context;
    for (int i; (i = g_atomic_int_add(&work->next_section, 1)) < NEEDED_COUNT;)
        if (work->sections[i].size &&
            !unpack_section(&work->sections[i], work->file + work->header->sections[i + 1].sh_offset))
            g_atomic_int_inc(&work->failures);
    return NULL;
}

static GBytes *unpack(const struct packed_section *sections, const struct unpacked_header *header, uint64_t size)
{
    g_autofree uint8_t *bytes = g_try_malloc(size);
    if (!bytes)
        return NULL;
    memcpy(memory_prefer_huge_pages(bytes, size), header, sizeof *header);
    /* The first section is larger than the others together, so one helper is enough. */
    struct unpacking work = {sections, header, .file = bytes};
    GThread *helper = size >= WORTH_STORING ? g_thread_try_new("unpack", unpack_sections, &work, NULL) : NULL;
    unpack_sections(&work);
    if (helper)
        g_thread_join(helper);
    return work.failures ? NULL : g_bytes_new_take(g_steal_pointer(&bytes), size);
}

static void *store_unpacked(void *context)
{
    const struct dwarf_file *file = context;
    store_put(&file->store_id, file->store_kind, elf_image_bytes(file->unpacked), NULL);
    return NULL;
}

static void join_storer(void *context)
{
    g_thread_join(((struct dwarf_file *)context)->storer);
}

static void open_unpacked(struct dwarf_file *file, const struct elf_image *image, const struct packed_section *sections)
{
    for (size_t i = 0; i < NEEDED_COUNT; i++)
        if (sections[i].size / EXPANSION_MAX > sections[i].bytes.remaining)
            return;
    uint64_t size;
    struct unpacked_header header = lay_out(image, sections, &size);

    /* One build can have several debug files, with and without dwz for one. */
    file->store_id = *elf_image_build_id(image);
    file->store_kind = g_strdup_printf("%zu.%s", g_bytes_get_size(elf_image_bytes(image)),
                                       sections[FRAME_SECTION].size ? "frames" : "dwarf");
    g_autoptr(GBytes) stored = size >= WORTH_STORING ? store_get(&file->store_id, file->store_kind) : NULL;
    bool is_stored = stored && g_bytes_get_size(stored) == size &&
                     memcmp(g_bytes_get_data(stored, NULL), &header, sizeof header) == 0;
    g_autoptr(GBytes) bytes = is_stored ? g_bytes_ref(stored) : unpack(sections, &header, size);
    file->unpacked = bytes ? elf_image_from_bytes(bytes, elf_image_path(image), NULL) : NULL;
    if (file->unpacked && !is_stored && size >= WORTH_STORING)
        file->storer = g_thread_try_new("store", store_unpacked, file, NULL);
    if (file->storer)
        store_promise(file, join_storer);
}

/* libdw hands out pointers into these, unchecked. */
static bool has_terminated_strings(const struct dwarf_file *file, const char *name)
{
    struct cursor strings = dwarf_file_section(file, name);
    return !strings.remaining || strings.next[strings.remaining - 1] == '\0';
}

/* libdw would unpack it in place, and so change the bytes that others share and that the store copies. */
static bool has_packed_section(const struct elf_image *image)
{
    GElf_Shdr header;
    for (Elf_Scn *scn = NULL; (scn = elf_nextscn(elf_image_elf(image), scn));)
        if (gelf_getshdr(scn, &header) && (header.sh_flags & SHF_COMPRESSED))
            return true;
    return elf_image_section(image, ".zdebug_info", &header) || elf_image_section(image, ".zdebug_frame", &header);
}

static struct dwarf_file *open_sections(const struct elf_image *image, size_t first, size_t end)
{
    if (elf_image_header(image)->e_ident[EI_DATA] != ELFDATA2LSB)
        return NULL;
    struct packed_section sections[NEEDED_COUNT] = {0};
    for (size_t i = first; i < end; i++)
        sections[i] = find_section(image, needed_names[i]);
    bool is_packed = has_packed_section(image);

    struct dwarf_file *file = g_new0(struct dwarf_file, 1);
    if (is_packed)
        open_unpacked(file, image, sections);
    file->image = is_packed ? file->unpacked : image;
    if (file->image && has_terminated_strings(file, ".debug_str") && has_terminated_strings(file, ".debug_line_str"))
        file->dwarf = dwarf_begin_elf(elf_image_elf(file->image), DWARF_C_READ, NULL);
    if (!file->dwarf)
        g_clear_pointer(&file, dwarf_file_free);
    return file;
}

struct dwarf_file *dwarf_file_open(const struct elf_image *image)
{
    return open_sections(image, 0, FRAME_SECTION);
}

struct dwarf_file *dwarf_file_open_frames(const struct elf_image *image)
{
    return find_section(image, ".debug_frame").size ? open_sections(image, FRAME_SECTION, NEEDED_COUNT) : NULL;
}

void dwarf_file_free(struct dwarf_file *file)
{
    if (!file)
        return;
    dwarf_end(file->dwarf);
    store_finish(file);
    g_free(file->store_kind);
    elf_image_free(file->unpacked);
    g_free(file);
}

struct cursor dwarf_file_section(const struct dwarf_file *file, const char *name)
{
    GElf_Shdr header;
    return elf_image_raw_section(file->image, name, &header);
}

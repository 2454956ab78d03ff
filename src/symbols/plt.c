/* Linkers differ in the order and size of stubs, but each stub jumps through a slot of the GOT, and that slot's
 * relocation names the target. */
#include "symbols/plt.h"

#include "base/cursor.h"
#include "base/id_map.h"
#include "base/vec.h"

#define X86_ENDBR64 "\xf3\x0f\x1e\xfa"
#define A64_BTI_C 0xd503245fU

enum {
    A64_STUB_WORDS_MAX = 6
};

struct stub_section {
    uint64_t start;
    size_t size;
    const uint8_t *bytes;
};

struct target {
    const char *symbol;      /* or NULL, for an indirect function of this module */
    uint64_t resolver_vaddr; /* of that function */
    char *stub_name;
};

struct plt {
    const struct elf_image *image;
    struct function_bounds *bounds;
    VEC(struct stub_section) sections;
    bool has_read_targets;
    VEC(struct target) targets;
    struct id_map target_by_slot;
};

struct plt *plt_load(const struct elf_image *image, struct function_bounds *bounds)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    struct plt *plt = g_new0(struct plt, 1);
    plt->image = image;
    plt->bounds = bounds;
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        GElf_Shdr header;
        Elf_Data *data = elf_rawdata(elf_image_section(image, names[i], &header), NULL);
        if (data && data->d_buf)
            vec_push(&plt->sections, (struct stub_section){header.sh_addr, data->d_size, data->d_buf});
    }
    return plt;
}

void plt_free(struct plt *plt)
{
    if (!plt)
        return;
    VEC_EACH(target, &plt->targets)
        g_free(target->stub_name);
    vec_clear(&plt->targets);
    vec_clear(&plt->sections);
    id_map_clear(&plt->target_by_slot);
    g_free(plt);
}

static void read_relocations(struct plt *plt, Elf_Scn *scn, const GElf_Shdr *header)
{
    Elf *elf = elf_image_elf(plt->image);
    Elf_Data *relocations = elf_getdata(scn, NULL);
    Elf_Scn *symbols = elf_getscn(elf, header->sh_link);
    GElf_Shdr symbols_header = {0};
    gelf_getshdr(symbols, &symbols_header);
    GElf_Shdr table;
    if (!elf_image_section(plt->image, ".got", &table))
        table = (GElf_Shdr){0};

    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
        struct target target = {0};
        GElf_Sym symbol;
        switch (GELF_R_TYPE(relocation.r_info)) {
        case R_X86_64_RELATIVE: /* Rust calls its own functions so */
            if (relocation.r_offset - table.sh_addr >= table.sh_size)
                continue;
            __attribute__((fallthrough));
        case R_X86_64_IRELATIVE:
        case R_AARCH64_IRELATIVE:
            target.resolver_vaddr = (uint64_t)relocation.r_addend;
            break;
        case R_X86_64_JUMP_SLOT:
        case R_X86_64_GLOB_DAT:
        case R_AARCH64_JUMP_SLOT:
        case R_AARCH64_GLOB_DAT:
            if (gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(relocation.r_info), &symbol))
                target.symbol = elf_strptr(elf, symbols_header.sh_link, symbol.st_name);
            break;
        default:
            continue;
        }
        id_map_intern(&plt->target_by_slot, relocation.r_offset, 0, plt->targets.count);
        vec_push(&plt->targets, target);
    }
}

static void read_targets(struct plt *plt)
{
    Elf *elf = elf_image_elf(plt->image);
    GElf_Shdr header;
    for (Elf_Scn *scn = elf_nextscn(elf, NULL); scn; scn = elf_nextscn(elf, scn))
        if (gelf_getshdr(scn, &header) && header.sh_type == SHT_RELA && header.sh_flags & SHF_ALLOC)
            read_relocations(plt, scn, &header);
    plt->has_read_targets = true;
}

static bool skip_bytes(struct cursor *code, const char *bytes)
{
    size_t size = strlen(bytes);
    return code->remaining >= size && memcmp(code->next, bytes, size) == 0 && cursor_take(code, size);
}

/* The half of an indirect-branch-tracking stub that only pushes the index of its relocation. */
static uint64_t slot_of_lazy_stub(const struct plt *plt, uint32_t index)
{
    GElf_Shdr header;
    GElf_Rela relocation;
    Elf_Data *relocations = elf_getdata(elf_image_section(plt->image, ".rela.plt", &header), NULL);
    return index <= INT_MAX && gelf_getrela(relocations, (int)index, &relocation) ? relocation.r_offset : 0;
}

static uint64_t x86_slot(const struct plt *plt, const struct stub_section *section, size_t *offset)
{
    /* A stub that is never bound lazily is a jump and two bytes of padding; the others push an index next. */
    bool is_short = section->size >= 8 && memcmp(section->bytes, "\xff\x25", 2) == 0 && section->bytes[6] != 0x68;
    *offset -= *offset % (is_short ? 8 : 16);

    struct cursor code = cursor_over(section->bytes + *offset, section->size - *offset);
    skip_bytes(&code, X86_ENDBR64);
    if (skip_bytes(&code, "\x68")) /* push $index */
        return slot_of_lazy_stub(plt, cursor_u32(&code));
    if (skip_bytes(&code, "\x41\xbb")) /* mold: mov $index, %r11d */
        cursor_u32(&code);
    skip_bytes(&code, "\xf2");          /* bnd */
    if (!skip_bytes(&code, "\xff\x25")) /* jmp *distance(%rip) */
        return 0;
    int32_t distance = (int32_t)cursor_u32(&code);
    return section->start + section->size - code.remaining + (uint64_t)distance;
}

static uint32_t a64_word(const struct stub_section *section, size_t offset)
{
    return offset < section->size && section->size - offset >= 4 ? load_u32(section->bytes + offset) : 0;
}

/* A stub is an optional bti, adrp x16, ldr x17 from x16, and two to four more instructions. */
static uint64_t a64_slot(const struct stub_section *section, size_t *offset)
{
    size_t at = *offset - *offset % 4;
    if (a64_word(section, at) == A64_BTI_C)
        at += 4;
    for (int i = 0; i < A64_STUB_WORDS_MAX; i++, at -= 4) {
        uint32_t adrp = a64_word(section, at);
        uint32_t load = a64_word(section, at + 4);
        if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
            continue;
        uint64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
        pages -= (pages & 0x100000) << 1;
        *offset = a64_word(section, at - 4) == A64_BTI_C ? at - 4 : at;
        return (((section->start + at) >> 12) + pages) * 4096 + (uint64_t)(load >> 10 & 0xfff) * 8;
    }
    return 0;
}

static struct target *target_of_slot(struct plt *plt, uint64_t slot)
{
    if (!plt->has_read_targets)
        read_targets(plt);
    uint32_t index = id_map_get(&plt->target_by_slot, slot, 0);
    if (index == NO_ID)
        return NULL;
    struct target *target = &plt->targets.items[index];
    struct function_extent resolver;
    if (!target->symbol && function_bounds_around(plt->bounds, target->resolver_vaddr, &resolver))
        target->symbol = resolver.name;
    return target->symbol ? target : NULL;
}

const char *plt_slot_name(struct plt *plt, uint64_t elf_vaddr)
{
    const struct target *target = target_of_slot(plt, elf_vaddr);
    return target ? target->symbol : NULL;
}

static const char *name_of_slot(struct plt *plt, uint64_t slot)
{
    struct target *target = target_of_slot(plt, slot);
    if (target && !target->stub_name)
        target->stub_name = g_strconcat(target->symbol, "@plt", NULL);
    return target ? target->stub_name : NULL;
}

const char *plt_name_at(struct plt *plt, uint64_t elf_vaddr, uint64_t *stub_start)
{
    int machine = elf_image_header(plt->image)->e_machine;
    VEC_EACH(section, &plt->sections) {
        size_t offset = elf_vaddr - section->start;
        if (offset >= section->size || (machine != EM_X86_64 && machine != EM_AARCH64))
            continue;
        uint64_t slot = machine == EM_X86_64 ? x86_slot(plt, section, &offset) : a64_slot(section, &offset);
        *stub_start = section->start + offset;
        return name_of_slot(plt, slot);
    }
    return NULL;
}

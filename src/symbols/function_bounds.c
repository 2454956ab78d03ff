#include "symbols/function_bounds.h"

#include "symbols/fde_table.h"
#include "symbols/range_index.h"

enum {
    VERSION_HIDDEN = 0x8000 /* in .gnu.version: not the version that a new link would get */
};

struct symbol {
    const char *name;
    const char *file;
    uint8_t binding;
    bool is_function;
    bool is_exported;
    bool is_outdated;
};

struct function_bounds {
    const struct elf_image *image;
    struct range_index code;   /* the executable sections */
    struct range_index sized;  /* values index `symbols` */
    struct range_index labels; /* symbols with no size */
    bool is_sorted;
    VEC(struct symbol) symbols;
    struct fde_table *fdes; /* loaded at the first address that has no symbol */
    GStringChunk *unversioned_names;
};

static void find_code(struct function_bounds *bounds)
{
    Elf *elf = elf_image_elf(bounds->image);
    GElf_Shdr section;
    for (Elf_Scn *scn = elf_nextscn(elf, NULL); scn; scn = elf_nextscn(elf, scn))
        if (gelf_getshdr(scn, &section) && section.sh_flags & SHF_EXECINSTR)
            range_index_add(&bounds->code, section.sh_addr, section.sh_addr + section.sh_size, 0);

    bool has_sections = bounds->code.ranges.count > 0;
    GElf_Phdr segment;
    for (int i = 0; !has_sections && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            range_index_add(&bounds->code, segment.p_vaddr, segment.p_vaddr + segment.p_memsz, 0);
    range_index_sort(&bounds->code);
}

/* "$x" and "$d" mark Arm code and data, and ".L" names are the assembler's own. */
static bool is_marker(const char *name)
{
    return !name[0] || name[0] == '$' || g_str_has_prefix(name, ".L");
}

static void add_symbol(struct function_bounds *bounds, const GElf_Sym *entry, struct symbol symbol)
{
    int type = GELF_ST_TYPE(entry->st_info);
    symbol.is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
    symbol.binding = GELF_ST_BIND(entry->st_info);
    if (entry->st_shndx == SHN_UNDEF || entry->st_shndx == SHN_ABS)
        return;
    if (!symbol.is_function &&
        (type != STT_NOTYPE || !function_bounds_is_code(bounds, entry->st_value) || is_marker(symbol.name)))
        return;
    /* A hidden symbol was made local by the linker, and does not belong to the file symbol before it. */
    if (symbol.binding != STB_LOCAL || GELF_ST_VISIBILITY(entry->st_other) != STV_DEFAULT)
        symbol.file = NULL;

    uint64_t thumb_bit = elf_image_header(bounds->image)->e_machine == EM_ARM;
    uint64_t start = entry->st_value & ~thumb_bit;
    range_index_add(entry->st_size ? &bounds->sized : &bounds->labels, start, start + entry->st_size,
                    bounds->symbols.count);
    vec_push(&bounds->symbols, symbol);
}

static void add_table(struct function_bounds *bounds, const struct elf_image *image, Elf_Scn *scn,
                      const GElf_Shdr *section)
{
    Elf_Data *entries = elf_getdata(scn, NULL);
    Elf_Data *strings = elf_getdata(elf_getscn(elf_image_elf(image), section->sh_link), NULL);
    const char *names = strings && strings->d_size ? strings->d_buf : NULL;
    if (!entries || !names || names[strings->d_size - 1])
        return;

    bool is_exported = section->sh_type == SHT_DYNSYM;
    GElf_Shdr unused;
    Elf_Data *versions = is_exported ? elf_getdata(elf_image_section(image, ".gnu.version", &unused), NULL) : NULL;
    const char *file = NULL;
    GElf_Sym entry;
    for (int i = 1; gelf_getsym(entries, i, &entry); i++) {
        if (entry.st_name >= strings->d_size)
            continue;
        const char *name = names + entry.st_name;
        GElf_Versym version = 0;
        gelf_getversym(versions, i, &version);
        if (GELF_ST_TYPE(entry.st_info) == STT_FILE)
            file = name[0] ? name : NULL;
        else if (entry.st_name)
            add_symbol(
                bounds, &entry,
                (struct symbol){name, file, .is_exported = is_exported, .is_outdated = version & VERSION_HIDDEN});
    }
}

void function_bounds_add_symbols(struct function_bounds *bounds, const struct elf_image *debug_image)
{
    Elf *elf = elf_image_elf(debug_image);
    GElf_Shdr section;
    for (Elf_Scn *scn = elf_nextscn(elf, NULL); scn; scn = elf_nextscn(elf, scn))
        if (gelf_getshdr(scn, &section) && (section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM))
            add_table(bounds, debug_image, scn, &section);
    bounds->is_sorted = false;
}

struct function_bounds *function_bounds_load(const struct elf_image *image)
{
    struct function_bounds *bounds = g_new0(struct function_bounds, 1);
    bounds->image = image;
    bounds->unversioned_names = g_string_chunk_new(1024);
    find_code(bounds);
    function_bounds_add_symbols(bounds, image);
    return bounds;
}

void function_bounds_free(struct function_bounds *bounds)
{
    if (!bounds)
        return;
    range_index_clear(&bounds->code);
    range_index_clear(&bounds->sized);
    range_index_clear(&bounds->labels);
    vec_clear(&bounds->symbols);
    fde_table_free(bounds->fdes);
    g_string_chunk_free(bounds->unversioned_names);
    g_free(bounds);
}

const char *name_without_internal_prefix(const char *name)
{
    return name + (g_str_has_prefix(name, "__GI_") ? strlen("__GI_") : 0);
}

/* The vDSO's plain names are those of the libc functions that call it. */
static size_t obscurity(const char *name)
{
    return g_str_has_prefix(name, "__vdso_") ? 0 : 1 + strspn(name, "_");
}

/* Negative if `a` is the better name for one function. Exported names lead, so that installing debug files renames
 * nothing. */
static int compare_aliases(const struct symbol *a, const struct symbol *b)
{
    int order = COMPARE(b->is_function, a->is_function);
    order = order ? order : COMPARE(b->is_exported, a->is_exported);
    order = order ? order : COMPARE(a->is_outdated, b->is_outdated);
    order = order ? order : COMPARE(obscurity(a->name), obscurity(b->name));
    order = order ? order : COMPARE(a->binding == STB_LOCAL, b->binding == STB_LOCAL);
    order = order ? order : COMPARE(a->binding == STB_WEAK, b->binding == STB_WEAK);
    order = order ? order : COMPARE(strlen(a->name), strlen(b->name));
    return order ? order : strcmp(a->name, b->name);
}

/* Names `extent` by the best of the symbols that start where `last` does and end at or after `least_end`. */
static void choose_alias(struct function_bounds *bounds, const struct range_index *index, const struct range *last,
                         uint64_t least_end, struct function_extent *extent)
{
    struct symbol *best = &bounds->symbols.items[last->value];
    for (const struct range *alias = last; alias > index->ranges.items && alias[-1].start == last->start; alias--) {
        struct symbol *symbol = &bounds->symbols.items[alias[-1].value];
        if (least_end && alias[-1].end >= least_end)
            extent->alike_end = MIN(extent->alike_end, alias[-1].end);
        if (alias[-1].end >= least_end && compare_aliases(symbol, best) < 0)
            best = symbol;
    }
    /* Go has "@" in some names, but a symbol version always starts with a capital or a second "@". */
    const char *version = strchr(best->name, '@');
    if (version && (version[1] == '@' || g_ascii_isupper(version[1])))
        best->name = g_string_chunk_insert_len(bounds->unversioned_names, best->name, version - best->name);
    extent->name = name_without_internal_prefix(best->name);
    extent->file = best->file;
}

static uint64_t next_start(const struct range_index *index, uint64_t elf_vaddr)
{
    size_t rank = range_index_rank(index, elf_vaddr);
    return rank < index->ranges.count ? index->ranges.items[rank].start : UINT64_MAX;
}

static void describe_unsized_code(struct function_bounds *bounds, uint64_t elf_vaddr, struct function_extent *extent)
{
    if (!bounds->fdes)
        bounds->fdes = fde_table_load(bounds->image);
    bool has_fde = fde_table_find(bounds->fdes, elf_vaddr, &extent->start, &extent->end);
    extent->source = has_fde ? EXTENT_FDE : EXTENT_GAP;
    range_index_narrow_to_gap(&bounds->sized, elf_vaddr, &extent->start, &extent->end);

    const struct range *labels = bounds->labels.ranges.items;
    size_t rank = range_index_rank(&bounds->labels, elf_vaddr);
    extent->alike_end = MIN(extent->end, next_start(&bounds->labels, elf_vaddr));
    if (!has_fde)
        extent->end = extent->alike_end;
    if (rank && labels[rank - 1].start >= extent->start) {
        extent->start = labels[rank - 1].start;
        extent->source = has_fde ? EXTENT_FDE : EXTENT_LABEL;
        choose_alias(bounds, &bounds->labels, &labels[rank - 1], 0, extent);
    }
}

bool function_bounds_around(struct function_bounds *bounds, uint64_t elf_vaddr, struct function_extent *extent)
{
    if (!bounds->is_sorted) {
        range_index_sort(&bounds->sized);
        range_index_sort(&bounds->labels);
        bounds->is_sorted = true;
    }
    const struct range *symbol = range_index_find(&bounds->sized, elf_vaddr);
    if (symbol) {
        *extent = (struct function_extent){.start = symbol->start, .end = symbol->end, .source = EXTENT_SYMBOL};
        extent->alike_end = MIN(symbol->end, next_start(&bounds->sized, elf_vaddr));
        choose_alias(bounds, &bounds->sized, symbol, elf_vaddr + 1, extent);
        return true;
    }
    const struct range *section = range_index_find(&bounds->code, elf_vaddr);
    if (!section)
        return false;
    *extent = (struct function_extent){.start = section->start, .end = section->end};
    describe_unsized_code(bounds, elf_vaddr, extent);
    return true;
}

bool function_bounds_is_code(const struct function_bounds *bounds, uint64_t elf_vaddr)
{
    return range_index_find(&bounds->code, elf_vaddr) != NULL;
}

#include "symbols/variables.h"

#include "symbols/range_index.h"

struct variables {
    const struct elf_image *image;
    struct debug_search search;
    struct variable extent;
    bool is_loaded;
    struct elf_image *debug_image;
    struct range_index index; /* values index `names` */
    VEC(const char *) names;
};

struct variables *variables_new(const struct elf_image *image, const struct debug_search *search)
{
    struct variables *variables = g_new(struct variables, 1);
    *variables = (struct variables){image, *search, .extent = {.start = UINT64_MAX}};
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf_image_elf(image), i, &segment); i++) {
        if (segment.p_type == PT_LOAD) {
            variables->extent.start = MIN(variables->extent.start, segment.p_vaddr);
            variables->extent.end = MAX(variables->extent.end, segment.p_vaddr + segment.p_memsz);
        }
    }
    return variables;
}

void variables_free(struct variables *variables)
{
    if (!variables)
        return;
    elf_image_free(variables->debug_image);
    range_index_clear(&variables->index);
    vec_clear(&variables->names);
    g_free(variables);
}

bool variables_code_shift(const struct variables *variables, uint64_t file_offset, uint64_t size, uint64_t *shift)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf_image_elf(variables->image), i, &segment); i++) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) && segment.p_offset < file_offset + size &&
            file_offset < segment.p_offset + segment.p_filesz) {
            *shift = segment.p_vaddr - segment.p_offset;
            return true;
        }
    }
    return false;
}

struct variable variables_extent(const struct variables *variables)
{
    return variables->extent;
}

/* Of several names for one variable, the last that was added wins. */
static void add_symbols(struct variables *variables, const struct elf_image *image, const char *table)
{
    GElf_Shdr section;
    Elf_Scn *scn = elf_image_section(image, table, &section);
    Elf_Data *entries = scn ? elf_getdata(scn, NULL) : NULL;
    GElf_Sym entry;
    for (int i = 1; gelf_getsym(entries, i, &entry); i++) {
        if (GELF_ST_TYPE(entry.st_info) != STT_OBJECT || !entry.st_size || entry.st_shndx == SHN_UNDEF)
            continue;
        const char *name = elf_strptr(elf_image_elf(image), section.sh_link, entry.st_name);
        if (name && *name) {
            range_index_add(&variables->index, entry.st_value, entry.st_value + entry.st_size, variables->names.count);
            vec_push(&variables->names, name);
        }
    }
}

static void load(struct variables *variables)
{
    if (!elf_has_symtab(variables->image))
        variables->debug_image = debug_file_find(variables->image, &variables->search);
    add_symbols(variables, variables->debug_image ? variables->debug_image : variables->image, ".symtab");
    add_symbols(variables, variables->image, ".dynsym");
    range_index_sort(&variables->index);
    variables->is_loaded = true;
}

struct variable variables_find(struct variables *variables, uint64_t elf_vaddr)
{
    if (!variables->is_loaded)
        load(variables);
    const struct range *range = range_index_find(&variables->index, elf_vaddr);
    if (range)
        return (struct variable){range->start, range->end, variables->names.items[range->value]};
    struct variable gap = variables->extent;
    range_index_narrow_to_gap(&variables->index, elf_vaddr, &gap.start, &gap.end);
    return gap;
}

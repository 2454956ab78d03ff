/* DWARF 5, section 7.3.5, and GNU's version 2. libdw reads packages only from 0.191 on, and only if it opens the files
 * itself. So each unit is shown to it as an ordinary file, whose sections are slices of the package and the program. */
#include "symbols/dwarf_package.h"

#include <dwarf.h>

enum part {
    PART_NAMES,
    PART_INFO,
    PART_ABBREV,
    PART_STR,
    PART_STR_OFFSETS,
    PART_RNGLISTS,
    PART_RANGES,
    PART_ADDR,
    PART_COUNT,
    NAME_SIZE = 24,
};

static const char part_names[PART_COUNT][NAME_SIZE] = {
    "",
    ".debug_info",
    ".debug_abbrev",
    ".debug_str",
    ".debug_str_offsets",
    ".debug_rnglists",
    ".debug_ranges",
    ".debug_addr",
};

struct packaged_unit {
    Elf *elf;
    Dwarf *dwarf;
    Dwarf_Addr base;
    struct cursor range_lists; /* of DWARF 5 */
};

struct dwarf_package {
    struct elf_image *image;
    struct cursor parts[PART_COUNT];
    uint32_t version;
    uint32_t column_count;
    uint32_t unit_count;
    uint32_t slot_count;
    const uint8_t *ids, *rows, *columns, *offsets, *sizes;
    GHashTable *units; /* by Dwarf_CU */
};

static void free_unit(void *pointer)
{
    struct packaged_unit *unit = pointer;
    dwarf_end(unit->dwarf);
    elf_end(unit->elf);
    g_free(unit);
}

static struct cursor plain_section(const struct elf_image *image, const char *name)
{
    GElf_Shdr header;
    struct cursor bytes = elf_image_raw_section(image, name, &header);
    return bytes.remaining && header.sh_flags & SHF_COMPRESSED ? (struct cursor){0} : bytes;
}

static bool read_index(struct dwarf_package *package)
{
    struct cursor index = plain_section(package->image, ".debug_cu_index");
    package->version = cursor_u32(&index);
    package->column_count = cursor_u32(&index);
    package->unit_count = cursor_u32(&index);
    package->slot_count = cursor_u32(&index);
    package->ids = cursor_take_array(&index, package->slot_count, 8);
    package->rows = cursor_take_array(&index, package->slot_count, 4);
    package->columns = cursor_take_array(&index, package->column_count, 4);
    package->offsets = cursor_take_array(&index, (uint64_t)package->unit_count * package->column_count, 4);
    package->sizes = cursor_take_array(&index, (uint64_t)package->unit_count * package->column_count, 4);
    return !index.overrun && (package->version == 2 || package->version == 5);
}

struct dwarf_package *dwarf_package_open(const struct elf_image *image, const struct dwarf_file *file,
                                         const struct debug_search *search)
{
    struct dwarf_package *package = g_new0(struct dwarf_package, 1);
    package->units = g_hash_table_new_full(NULL, NULL, NULL, free_unit);
    package->image = debug_file_find_package(image, search);
    package->parts[PART_NAMES] = cursor_over(part_names, sizeof part_names);
    for (int i = PART_INFO; package->image && i < PART_COUNT; i++) {
        g_autofree char *name = g_strconcat(part_names[i], ".dwo", NULL);
        package->parts[i] =
            i < PART_RANGES ? plain_section(package->image, name) : dwarf_file_section(file, part_names[i]);
    }
    struct cursor strings = package->parts[PART_STR];
    if (!package->image || !read_index(package) || (strings.remaining && strings.next[strings.remaining - 1]))
        g_clear_pointer(&package, dwarf_package_free);
    return package;
}

void dwarf_package_free(struct dwarf_package *package)
{
    if (!package)
        return;
    g_hash_table_unref(package->units);
    elf_image_free(package->image);
    g_free(package);
}

/* Counted from 1; 0 if the package lacks the unit. */
static uint32_t find_row(const struct dwarf_package *package, uint64_t id)
{
    for (uint64_t i = 0; i < package->slot_count; i++) {
        uint64_t slot = (id + i * (id >> 32 | 1)) & (package->slot_count - 1);
        uint32_t row = load_u32(package->rows + 4 * slot);
        if (!row || load_u64(package->ids + 8 * slot) == id)
            return row <= package->unit_count ? row : 0;
    }
    return 0;
}

static struct cursor contribution(const struct dwarf_package *package, uint32_t row, uint32_t column, enum part part)
{
    struct cursor section = package->parts[part];
    for (size_t i = 0; i < package->column_count; i++) {
        size_t cell = 4 * ((size_t)(row - 1) * package->column_count + i);
        if (load_u32(package->columns + 4 * i) == column && cursor_take(&section, load_u32(package->offsets + cell)))
            return cursor_split(&section, load_u32(package->sizes + cell));
    }
    return (struct cursor){0};
}

static struct cursor from_base(struct cursor section, Dwarf_Die *skeleton, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word base = 0;
    dwarf_formudata(dwarf_attr(skeleton, name, &attribute), &base);
    return cursor_take(&section, base) ? section : (struct cursor){0};
}

static Elf *elf_of_parts(const struct dwarf_package *package, const struct cursor *parts)
{
    Elf *elf = elf_clone(elf_image_elf(package->image), ELF_C_EMPTY);
    Elf64_Ehdr *header = elf64_newehdr(elf);
    if (!header)
        return elf;
    header->e_ident[EI_DATA] = ELFDATA2LSB;
    header->e_shstrndx = PART_NAMES + 1;
    for (uint32_t i = 0; i < PART_COUNT; i++) {
        Elf_Scn *section = parts[i].remaining ? elf_newscn(elf) : NULL;
        Elf_Data *data = elf_newdata(section);
        if (!data)
            continue;
        data->d_buf = (void *)parts[i].next;
        data->d_size = parts[i].remaining;
        *elf64_getshdr(section) = (Elf64_Shdr){
            .sh_name = i * NAME_SIZE, .sh_type = i == PART_NAMES ? SHT_STRTAB : SHT_PROGBITS, .sh_size = data->d_size};
    }
    return elf;
}

bool dwarf_package_find(struct dwarf_package *package, Dwarf_Die *skeleton, Dwarf_Die *unit)
{
    uint64_t id = 0;
    Dwarf_Half version = 0;
    dwarf_cu_info(skeleton->cu, &version, NULL, NULL, NULL, &id, NULL, NULL);
    uint32_t row = find_row(package, id);
    if (!row)
        return false;
    struct cursor parts[PART_COUNT] = {
        [PART_NAMES] = package->parts[PART_NAMES],
        [PART_INFO] = contribution(package, row, DW_SECT_INFO, PART_INFO),
        [PART_ABBREV] = contribution(package, row, DW_SECT_ABBREV, PART_ABBREV),
        [PART_STR] = package->parts[PART_STR],
        [PART_STR_OFFSETS] = contribution(package, row, DW_SECT_STR_OFFSETS, PART_STR_OFFSETS),
        [PART_ADDR] =
            from_base(package->parts[PART_ADDR], skeleton, version >= 5 ? DW_AT_addr_base : DW_AT_GNU_addr_base),
    };
    if (version >= 5)
        parts[PART_RNGLISTS] = contribution(package, row, DW_SECT_RNGLISTS, PART_RNGLISTS);
    else
        parts[PART_RANGES] = from_base(package->parts[PART_RANGES], skeleton, DW_AT_GNU_ranges_base);

    struct packaged_unit *found = g_new(struct packaged_unit, 1);
    *found = (struct packaged_unit){elf_of_parts(package, parts), .range_lists = parts[PART_RNGLISTS]};
    found->dwarf = dwarf_begin_elf(found->elf, DWARF_C_READ, NULL);
    dwarf_lowpc(skeleton, &found->base);
    Dwarf_CU *cu;
    if (dwarf_get_units(found->dwarf, NULL, &cu, NULL, NULL, unit, NULL) != 0) {
        free_unit(found);
        return false;
    }
    g_hash_table_insert(package->units, cu, found);
    return true;
}

/* DWARF 5, section 7.28: a header, then the offsets of the lists, which count from its end. */
static ptrdiff_t start_of_list(struct cursor lists, Dwarf_Attribute *ranges)
{
    Dwarf_Word value;
    if (dwarf_formudata(ranges, &value) != 0)
        return -1;
    if (dwarf_whatform(ranges) != DW_FORM_rnglistx)
        return (ptrdiff_t)value;
    bool is_wide = cursor_u32(&lists) == UINT32_MAX;
    uint64_t header_size = is_wide ? 20 : 12;
    cursor_take(&lists, header_size - 4 + value * (is_wide ? 8 : 4));
    uint64_t offset = is_wide ? cursor_u64(&lists) : cursor_u32(&lists);
    return lists.overrun ? -1 : (ptrdiff_t)(header_size + offset);
}

ptrdiff_t dwarf_package_ranges(const struct dwarf_package *package, Dwarf_Die *die, ptrdiff_t next, Dwarf_Addr *base,
                               Dwarf_Addr *start, Dwarf_Addr *end)
{
    const struct packaged_unit *unit = package && !next ? g_hash_table_lookup(package->units, die->cu) : NULL;
    Dwarf_Attribute ranges;
    if (!unit || !dwarf_attr(die, DW_AT_ranges, &ranges))
        return dwarf_ranges(die, next, base, start, end);
    if (unit->range_lists.remaining) { /* as if it had been begun, so that libdw takes our base */
        *base = unit->base;
        next = start_of_list(unit->range_lists, &ranges);
        return next > 0 ? dwarf_ranges(die, next, base, start, end) : -1;
    }
    next = dwarf_ranges(die, 0, base, start, end);
    if (next > 0 && !*base) { /* before DWARF 5, every range is relative */
        *base = unit->base;
        *start += *base;
        *end += *base;
    }
    return next;
}

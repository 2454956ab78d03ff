#include "symbols/dwarf_units.h"

#include "base/id_map.h"
#include "symbols/die_walk.h"
#include "symbols/dwarf_package.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

struct function_set {
    bool is_indexed;
    VEC(void *) die_addresses;
    struct range_index code;
};

struct dwarf_unit {
    struct dwarf_units *owner;
    Dwarf_Die die;      /* holds the functions; it is in a .dwo file if the unit is split */
    Dwarf_Die skeleton; /* has the line table; the same entry if the unit is not */
    int language;
    bool lacks_split_half;
    struct line_table *lines;
    struct function_set outer;  /* in the unit and its namespaces: nearly all, and quick to find */
    struct function_set nested; /* inside other functions, as lambdas are, or inside types */
    struct id_map copies;       /* by a declaration's address, an index into the ranges of `outer` */
};

struct dwarf_units {
    const struct function_bounds *bounds;
    struct dwarf_file *file;
    struct line_sections sections;
    struct elf_image *shared_image; /* of dwz */
    struct dwarf_file *shared_file;
    struct line_sections shared_sections;
    struct dwarf_package *package;
    GStringChunk *strings;
    struct die_walker *walker;

    struct range_index code; /* values index `unit_offsets` */
    VEC(Dwarf_Off) unit_offsets;
    struct id_map listed_offsets;
    bool has_listed_all;
    GPtrArray *loaded;
    GHashTable *unit_by_cu;
};

static void clear_function_set(struct function_set *set)
{
    vec_clear(&set->die_addresses);
    range_index_clear(&set->code);
}

static void free_unit(void *pointer)
{
    struct dwarf_unit *unit = pointer;
    line_table_free(unit->lines);
    clear_function_set(&unit->outer);
    clear_function_set(&unit->nested);
    id_map_clear(&unit->copies);
    g_free(unit);
}

static struct line_sections line_sections_of(const struct dwarf_file *file)
{
    return (struct line_sections){dwarf_file_section(file, ".debug_line"), dwarf_file_section(file, ".debug_line_str"),
                                  dwarf_file_section(file, ".debug_str")};
}

/* Only the main file's is found by us; libdw would open that of any other, unchecked. */
static bool names_shared_file(Dwarf *dwarf)
{
    return dwelf_dwarf_gnu_debugaltlink(dwarf, &(const char *){0}, &(const void *){0}) > 0;
}

/* Without it the DWARF cannot be used: libdw would open whatever file has that name, unchecked. */
static bool attach_shared_file(struct dwarf_units *units, const struct elf_image *image,
                               const struct debug_search *search)
{
    const char *name;
    const void *id_bytes;
    ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(units->file->dwarf, &name, &id_bytes);
    if (id_size <= 0)
        return id_size == 0;
    struct build_id id = build_id_from(id_bytes, (size_t)id_size);
    units->shared_image = debug_file_find_shared(image, name, &id, search);
    units->shared_file = units->shared_image ? dwarf_file_open(units->shared_image) : NULL;
    if (!units->shared_file || names_shared_file(units->shared_file->dwarf))
        return false;
    dwarf_setalt(units->file->dwarf, units->shared_file->dwarf);
    units->shared_sections = line_sections_of(units->shared_file);
    return true;
}

static uint32_t list_unit(struct dwarf_units *units, Dwarf_Off offset)
{
    uint32_t index = id_map_intern(&units->listed_offsets, offset, 0, units->unit_offsets.count);
    if (index == units->unit_offsets.count)
        vec_push(&units->unit_offsets, offset);
    return index;
}

static uint64_t read_word(struct cursor *bytes, size_t size)
{
    return size == 4 ? cursor_u32(bytes) : cursor_u64(bytes);
}

/* DWARF 5, section 6.1.2. libdw would also read the header of every unit, and is ten times slower. */
static void list_units_in_aranges(struct dwarf_units *units)
{
    struct cursor section = dwarf_file_section(units->file, ".debug_aranges");
    while (section.remaining && !section.overrun) {
        const uint8_t *header = section.next;
        uint32_t length = cursor_u32(&section);
        struct cursor set = cursor_split(&section, length == UINT32_MAX ? cursor_u64(&section) : length);
        uint16_t version = cursor_u16(&set);
        uint64_t offset = read_word(&set, length == UINT32_MAX ? 8 : 4);
        size_t size = cursor_u8(&set);
        if (version != 2 || cursor_u8(&set) || (size != 4 && size != 8))
            continue;
        cursor_take(&set, (size_t)(header - set.next) % (2 * size));
        while (set.remaining && !set.overrun) {
            uint64_t start = read_word(&set, size);
            uint64_t end = start + read_word(&set, size);
            if (start < end && function_bounds_is_code(units->bounds, start))
                range_index_add(&units->code, start, end, list_unit(units, offset));
        }
    }
    range_index_sort(&units->code);
}

/* Clang writes no .debug_aranges, and a program may mix its units with GCC's. */
static void list_remaining_units(struct dwarf_units *units)
{
    Dwarf_Die die;
    for (Dwarf_CU *cu = NULL; dwarf_get_units(units->file->dwarf, cu, &cu, NULL, NULL, &die, NULL) == 0;) {
        Dwarf_Off offset = die.addr ? dwarf_dieoffset(&die) - dwarf_cuoffset(&die) : 0;
        if (die.addr && id_map_get(&units->listed_offsets, offset, 0) == NO_ID &&
            (dwarf_hasattr(&die, DW_AT_low_pc) || dwarf_hasattr(&die, DW_AT_ranges)))
            dwarf_units_add_ranges(units, &die, &units->code, list_unit(units, offset));
    }
    range_index_sort(&units->code);
    units->has_listed_all = true;
}

struct dwarf_units *dwarf_units_load(const struct elf_image *image, const struct function_bounds *bounds,
                                     const struct debug_search *search)
{
    struct dwarf_units *units = g_new0(struct dwarf_units, 1);
    units->bounds = bounds;
    units->strings = g_string_chunk_new(4096);
    units->walker = die_walker_new();
    units->loaded = g_ptr_array_new_with_free_func(free_unit);
    units->unit_by_cu = g_hash_table_new(NULL, NULL);
    units->file = dwarf_file_open(image);
    if (!units->file || !attach_shared_file(units, image, search)) {
        dwarf_units_free(units);
        return NULL;
    }
    units->sections = line_sections_of(units->file);
    units->package = dwarf_package_open(image, units->file, search);
    list_units_in_aranges(units);
    return units;
}

void dwarf_units_free(struct dwarf_units *units)
{
    if (!units)
        return;
    g_ptr_array_unref(units->loaded);
    g_hash_table_unref(units->unit_by_cu);
    range_index_clear(&units->code);
    vec_clear(&units->unit_offsets);
    id_map_clear(&units->listed_offsets);
    g_string_chunk_free(units->strings);
    die_walker_free(units->walker);
    dwarf_package_free(units->package);
    dwarf_file_free(units->file);
    dwarf_file_free(units->shared_file);
    elf_image_free(units->shared_image);
    g_free(units);
}

/* libdw opens a split unit's file itself, and would wait on a pipe. It tries the name, then that in the directory. */
static bool may_open_split_file(Dwarf_Die *skeleton)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr(skeleton, DW_AT_dwo_name, &attribute));
    name = name ? name : dwarf_formstring(dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &attribute));
    if (!name)
        return false;
    const char *directory = dwarf_formstring(dwarf_attr(skeleton, DW_AT_comp_dir, &attribute));
    g_autofree char *path = g_build_filename(directory && !g_path_is_absolute(name) ? directory : "", name, NULL);
    return g_path_is_absolute(path) && g_file_test(path, G_FILE_TEST_IS_REGULAR);
}

struct dwarf_unit *dwarf_unit_of(struct dwarf_units *units, Dwarf_CU *cu)
{
    struct dwarf_unit *unit = g_hash_table_lookup(units->unit_by_cu, cu);
    if (unit)
        return unit;
    unit = g_new0(struct dwarf_unit, 1);
    unit->owner = units;
    uint8_t type = 0;
    Dwarf_Die split = {0};
    dwarf_cu_info(cu, NULL, &type, &unit->skeleton, NULL, NULL, NULL, NULL);
    bool is_packaged =
        type == DW_UT_skeleton && units->package && dwarf_package_find(units->package, &unit->skeleton, &split);
    if (type == DW_UT_skeleton && !is_packaged && may_open_split_file(&unit->skeleton))
        dwarf_cu_info(cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
    unit->die = split.addr && !names_shared_file(dwarf_cu_getdwarf(split.cu)) ? split : unit->skeleton;
    unit->lacks_split_half = type == DW_UT_skeleton && unit->die.addr == unit->skeleton.addr;
    unit->language = dwarf_srclang(&unit->die);
    g_ptr_array_add(units->loaded, unit);
    g_hash_table_insert(units->unit_by_cu, cu, unit);
    g_hash_table_insert(units->unit_by_cu, unit->die.cu, unit);
    return unit;
}

struct dwarf_unit *dwarf_unit_at(struct dwarf_units *units, uint64_t elf_vaddr)
{
    const struct range *code = range_index_find(&units->code, elf_vaddr);
    if (!code && !units->has_listed_all) {
        list_remaining_units(units);
        code = range_index_find(&units->code, elf_vaddr);
    }
    /* Units that each had a copy of an inline function all claim the one that was kept: the first unit's. */
    Dwarf_Off offset = UINT64_MAX;
    for (; code; code = range_index_find_next(&units->code, code, elf_vaddr))
        offset = MIN(offset, units->unit_offsets.items[code->value]);
    Dwarf *dwarf = units->file->dwarf;
    size_t header_size;
    Dwarf_Die die;
    if (offset == UINT64_MAX || dwarf_nextcu(dwarf, offset, &(Dwarf_Off){0}, &header_size, NULL, NULL, NULL) != 0)
        return NULL;
    return dwarf_offdie(dwarf, offset + header_size, &die) ? dwarf_unit_of(units, die.cu) : NULL;
}

bool dwarf_units_add_ranges(const struct dwarf_units *units, Dwarf_Die *die, struct range_index *index, size_t value)
{
    size_t count_before = index->ranges.count;
    Dwarf_Addr base;
    Dwarf_Addr start;
    Dwarf_Addr end;
    for (ptrdiff_t next = 0; (next = dwarf_package_ranges(units->package, die, next, &base, &start, &end)) > 0;)
        if (start < end && function_bounds_is_code(units->bounds, start))
            range_index_add(index, start, end, value);
    return index->ranges.count > count_before;
}

struct die_walker *dwarf_units_walker(const struct dwarf_units *units)
{
    return units->walker;
}

int dwarf_unit_language(const struct dwarf_unit *unit)
{
    return unit->language;
}

bool dwarf_unit_lacks_split_half(const struct dwarf_unit *unit)
{
    return unit->lacks_split_half;
}

bool dwarf_language_is_cxx(int language)
{
    enum {
        CXX_17 = 0x2a, /* registered after DWARF 5, and so missing from older headers */
        CXX_20 = 0x2b,
        CXX_23 = 0x3a,
    };
    return language == CXX_17 || language == CXX_20 || language == CXX_23 || language == DW_LANG_C_plus_plus ||
           language == DW_LANG_C_plus_plus_03 || language == DW_LANG_C_plus_plus_11 ||
           language == DW_LANG_C_plus_plus_14;
}

struct line_table *dwarf_unit_lines(struct dwarf_unit *unit)
{
    if (unit->lines)
        return unit->lines;
    struct dwarf_units *units = unit->owner;
    Dwarf_Attribute attribute;
    Dwarf_Word offset = UINT64_MAX;
    dwarf_formudata(dwarf_attr(&unit->skeleton, DW_AT_stmt_list, &attribute), &offset);
    const char *directory = dwarf_formstring(dwarf_attr(&unit->skeleton, DW_AT_comp_dir, &attribute));
    bool is_shared = dwarf_cu_getdwarf(unit->skeleton.cu) != units->file->dwarf;
    unit->lines =
        line_table_load(is_shared ? &units->shared_sections : &units->sections, offset, directory, units->strings);
    return unit->lines;
}

struct function_search {
    struct dwarf_unit *unit;
    struct function_set *set;
};

static uint32_t visit_for_functions(struct die_entry *entry, uint32_t is_nested, void *context)
{
    const struct function_search *search = context;
    struct function_set *set = search->set;
    bool wants_nested = set == &search->unit->nested;
    switch (entry->tag) {
    case DW_TAG_namespace:
    case DW_TAG_module:
        return is_nested;
    case DW_TAG_subprogram:
        if (entry->has_code && is_nested == wants_nested &&
            dwarf_units_add_ranges(search->unit->owner, &entry->die, &set->code, set->die_addresses.count))
            vec_push(&set->die_addresses, entry->die.addr);
        return wants_nested ? true : DIE_SKIP_CHILDREN;
    case DW_TAG_lexical_block:
    case DW_TAG_inlined_subroutine:
        return wants_nested ? true : DIE_SKIP_CHILDREN;
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        /* C++ defines members outside their class, unless that is local to a function. */
        return wants_nested && (is_nested || !dwarf_language_is_cxx(search->unit->language)) ? true : DIE_SKIP_CHILDREN;
    default:
        return DIE_SKIP_CHILDREN;
    }
}

static bool find_in_set(struct dwarf_unit *unit, struct function_set *set, uint64_t elf_vaddr, Dwarf_Die *function)
{
    if (!set->is_indexed) {
        die_walk(unit->owner->walker, &unit->die, false, visit_for_functions, &(struct function_search){unit, set});
        range_index_sort(&set->code);
        set->is_indexed = true;
    }
    const struct range *code = range_index_find(&set->code, elf_vaddr);
    if (code)
        *function = (Dwarf_Die){.addr = set->die_addresses.items[code->value], .cu = unit->die.cu};
    return code != NULL;
}

bool dwarf_unit_function_at(struct dwarf_unit *unit, uint64_t elf_vaddr, Dwarf_Die *function)
{
    return find_in_set(unit, &unit->outer, elf_vaddr, function) ||
           find_in_set(unit, &unit->nested, elf_vaddr, function);
}

uint64_t dwarf_unit_copy_of(struct dwarf_unit *unit, Dwarf_Die *function)
{
    const struct range *ranges = unit->outer.code.ranges.items;
    for (size_t i = unit->copies.count ? SIZE_MAX : 0; i < unit->outer.code.ranges.count; i++) {
        Dwarf_Die copy = {.addr = unit->outer.die_addresses.items[ranges[i].value], .cu = unit->die.cu};
        id_map_intern(&unit->copies, (uintptr_t)die_declaration(copy).addr, 0, i);
    }
    uint32_t index = id_map_get(&unit->copies, (uintptr_t)die_declaration(*function).addr, 0);
    return index == NO_ID ? 0 : ranges[index].start;
}

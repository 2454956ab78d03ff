/* libdw finds an entry's abbreviation and decodes it anew for every question, the way to the next entry included. Most
 * entries are only stepped over, so here each abbreviation becomes a short plan for doing that. */
#include "symbols/die_walk.h"

#include "base/cursor.h"
#include "base/vec.h"

#include <dwarf.h>

enum {
    DEPTH_MAX = 2000, /* a damaged file may nest without end */
    REFERENCES_MAX = 16,
    CODE_MAX = 1 << 20, /* compilers number a unit's abbreviations from 1 */
    SIZE_VARIES = -1,
};

/* Passes a run of attributes of fixed size, and then reads one, unless `form` is 0, which ends the plan. */
struct step {
    uint32_t fixed_size;
    uint16_t form;
    bool is_sibling;
};

struct shape {
    Dwarf_Abbrev *abbreviation; /* NULL until it is first met */
    uint32_t first_step;
    uint16_t tag;
    bool has_children;
    bool has_code;
};

struct unit_plans {
    Dwarf_CU *cu;
    const uint8_t *start;
    const uint8_t *end;
    Dwarf_Half version;
    uint8_t address_size;
    uint8_t offset_size;
    VEC(struct shape) shapes; /* by code */
    VEC(struct step) steps;
};

struct die_walker {
    GHashTable *units;
};

struct walk {
    struct unit_plans *unit;
    die_visitor *visit;
    void *context;
};

static void free_plans(void *pointer)
{
    struct unit_plans *unit = pointer;
    vec_clear(&unit->shapes);
    vec_clear(&unit->steps);
    g_free(unit);
}

struct die_walker *die_walker_new(void)
{
    return g_memdup2(&(struct die_walker){g_hash_table_new_full(NULL, NULL, NULL, free_plans)},
                     sizeof(struct die_walker));
}

void die_walker_free(struct die_walker *walker)
{
    g_hash_table_unref(walker->units);
    g_free(walker);
}

/* DWARF 5, section 7.5.6. */
static int size_of_form(const struct unit_plans *unit, unsigned form)
{
    switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const:
        return 0;
    case DW_FORM_flag:
    case DW_FORM_data1:
    case DW_FORM_ref1:
        return 1;
    case DW_FORM_data2:
    case DW_FORM_ref2:
        return 2;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
        return 4;
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sup8:
    case DW_FORM_ref_sig8:
        return 8;
    case DW_FORM_data16:
        return 16;
    case DW_FORM_strx1 ... DW_FORM_strx4:
        return (int)form - DW_FORM_strx1 + 1;
    case DW_FORM_addrx1 ... DW_FORM_addrx4:
        return (int)form - DW_FORM_addrx1 + 1;
    case DW_FORM_addr:
        return unit->address_size;
    case DW_FORM_ref_addr:
        return unit->version == 2 ? unit->address_size : unit->offset_size;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return unit->offset_size;
    default:
        return SIZE_VARIES;
    }
}

/* Passes a value, and returns it if it is a reference within the unit, or else 0. */
static inline uint64_t read_value(const struct unit_plans *unit, struct cursor *bytes, uint64_t form)
{
    form = form == DW_FORM_indirect ? cursor_varint(bytes) : form;
    switch (form) {
    case DW_FORM_ref1:
        return cursor_u8(bytes);
    case DW_FORM_ref2:
        return cursor_u16(bytes);
    case DW_FORM_ref4:
        return cursor_u32(bytes);
    case DW_FORM_ref8:
        return cursor_u64(bytes);
    case DW_FORM_ref_udata:
        return cursor_varint(bytes);
    case DW_FORM_string:
        cursor_string(bytes);
        return 0;
    case DW_FORM_block1:
        cursor_take(bytes, cursor_u8(bytes));
        return 0;
    case DW_FORM_block2:
        cursor_take(bytes, cursor_u16(bytes));
        return 0;
    case DW_FORM_block4:
        cursor_take(bytes, cursor_u32(bytes));
        return 0;
    case DW_FORM_block:
    case DW_FORM_exprloc:
        cursor_take(bytes, cursor_varint(bytes));
        return 0;
    case DW_FORM_sdata:
    case DW_FORM_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        cursor_varint(bytes);
        return 0;
    default:
        cursor_take(bytes, (uint64_t)size_of_form(unit, (unsigned)form)); /* an unknown form overruns */
        return 0;
    }
}

static bool plan_shape(struct unit_plans *unit, uint64_t code, const uint8_t *entry)
{
    Dwarf_Die die = {.addr = (void *)entry, .cu = unit->cu};
    int tag = code <= CODE_MAX ? dwarf_tag(&die) : DW_TAG_invalid;
    if (tag <= DW_TAG_invalid || tag > DW_TAG_hi_user)
        return false;
    struct shape shape = {die.abbrev, (uint32_t)unit->steps.count, (uint16_t)tag,
                          .has_children = dwarf_abbrevhaschildren(die.abbrev) > 0};
    uint32_t fixed_size = 0;
    unsigned name;
    unsigned form;
    for (size_t i = 0; dwarf_getabbrevattr(die.abbrev, i, &name, &form, NULL) == 0; i++) {
        shape.has_code |= name == DW_AT_low_pc || name == DW_AT_ranges;
        int size = name == DW_AT_sibling ? SIZE_VARIES : size_of_form(unit, form);
        if (size == SIZE_VARIES)
            vec_push(&unit->steps, (struct step){fixed_size, (uint16_t)form, name == DW_AT_sibling});
        fixed_size = size == SIZE_VARIES ? 0 : fixed_size + (uint32_t)size;
    }
    vec_push(&unit->steps, (struct step){.fixed_size = fixed_size});
    vec_extend_to(&unit->shapes, code + 1);
    unit->shapes.items[code] = shape;
    return true;
}

/* Moves on to the entry's children or, if it has none, to its sibling. False at the end of a list, or on damage. */
static inline __attribute__((always_inline)) bool read_entry(struct unit_plans *unit, struct cursor *bytes,
                                                             struct shape *shape, uint64_t *sibling_offset)
{
    const uint8_t *entry = bytes->next;
    uint64_t code = cursor_varint(bytes);
    if (!code)
        return false;
    if (G_UNLIKELY(code >= unit->shapes.count || !unit->shapes.items[code].abbreviation) &&
        !plan_shape(unit, code, entry)) {
        bytes->overrun = true;
        return false;
    }
    *shape = unit->shapes.items[code];
    *sibling_offset = 0;
    for (const struct step *step = &unit->steps.items[shape->first_step];; step++) {
        cursor_take(bytes, step->fixed_size);
        if (!step->form)
            return !bytes->overrun;
        uint64_t reference = read_value(unit, bytes, step->form);
        *sibling_offset = step->is_sibling ? reference : *sibling_offset;
    }
}

/* Clang and rustc write no DW_AT_sibling, and then each descendant must be read. */
static inline __attribute__((always_inline)) void skip_children(struct unit_plans *unit, struct cursor *bytes,
                                                                uint64_t sibling_offset)
{
    for (size_t depth = 0;;) {
        if (sibling_offset)
            cursor_take(bytes, sibling_offset - (uint64_t)(bytes->next - unit->start));
        else
            depth++;
        for (struct shape shape = {0}; !shape.has_children;) {
            if (!depth || bytes->overrun)
                return;
            depth -= !read_entry(unit, bytes, &shape, &sibling_offset);
        }
    }
}

/* Returns what follows the list. */
static struct cursor walk_list(const struct walk *walk, struct cursor bytes, uint32_t from_parent, int depth)
{
    struct unit_plans *unit = walk->unit;
    struct shape shape;
    uint64_t sibling_offset;
    for (const uint8_t *at = bytes.next; read_entry(unit, &bytes, &shape, &sibling_offset); at = bytes.next) {
        struct die_entry entry = {{(void *)at, unit->cu, .abbrev = shape.abbreviation}, shape.tag, shape.has_code};
        uint32_t for_children = walk->visit(&entry, from_parent, walk->context);
        if (shape.has_children && (for_children == DIE_SKIP_CHILDREN || depth == DEPTH_MAX))
            skip_children(unit, &bytes, sibling_offset);
        else if (shape.has_children)
            bytes = walk_list(walk, bytes, for_children, depth + 1);
    }
    return bytes;
}

/* `end` stays NULL if the unit's bounds cannot be told. */
static struct unit_plans *plans_for(struct die_walker *walker, Dwarf_Die *die)
{
    struct unit_plans *unit = g_hash_table_lookup(walker->units, die->cu);
    if (unit)
        return unit;
    unit = g_new0(struct unit_plans, 1);
    g_hash_table_insert(walker->units, unit->cu = die->cu, unit);
    Dwarf *dwarf = dwarf_cu_getdwarf(die->cu);
    Dwarf_Off start = dwarf_dieoffset(die) - dwarf_cuoffset(die);
    Dwarf_Off end;
    Dwarf_Die last_byte;
    unit->start = (uint8_t *)die->addr - dwarf_cuoffset(die);
    if (dwarf_next_unit(dwarf, start, &end, NULL, &unit->version, NULL, &unit->address_size, &unit->offset_size, NULL,
                        NULL) == 0 &&
        end > start && dwarf_offdie(dwarf, end - 1, &last_byte) &&
        (uint8_t *)last_byte.addr - (end - 1 - start) == unit->start)
        unit->end = (uint8_t *)last_byte.addr + 1;
    return unit;
}

void die_walk(struct die_walker *walker, Dwarf_Die *root, uint32_t from_root, die_visitor *visit, void *context)
{
    struct unit_plans *unit = root->addr ? plans_for(walker, root) : NULL;
    if (!unit || !unit->end || (uint8_t *)root->addr >= unit->end)
        return;
    struct cursor bytes = cursor_over(root->addr, (size_t)(unit->end - (uint8_t *)root->addr));
    struct shape shape;
    if (read_entry(unit, &bytes, &shape, &(uint64_t){0}) && shape.has_children)
        walk_list(&(struct walk){unit, visit, context}, bytes, from_root, 0);
}

Dwarf_Die die_declaration(Dwarf_Die die)
{
    Dwarf_Attribute link;
    Dwarf_Die target;
    for (int i = 0; i < REFERENCES_MAX; i++) {
        if (!(dwarf_attr(&die, DW_AT_abstract_origin, &link) || dwarf_attr(&die, DW_AT_specification, &link)) ||
            !dwarf_formref_die(&link, &target))
            break;
        die = target;
    }
    return die;
}

Dwarf_Die *die_type(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type);
}

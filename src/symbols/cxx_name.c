#include "symbols/cxx_name.h"

#include "base/vec.h"
#include "symbols/die_walk.h"

#include <dwarf.h>

enum {
    NESTING_MAX = 32 /* of scopes, and of types; references in a damaged file may loop */
};

typedef VEC(void *) die_addresses;

struct cxx_namer {
    struct die_walker *walker;
    GHashTable *members; /* die_addresses, ascending, by the address of their scope */
};

static void free_members(void *members)
{
    vec_clear((die_addresses *)members);
    g_free(members);
}

struct cxx_namer *cxx_namer_new(struct die_walker *walker)
{
    struct cxx_namer *namer = g_new(struct cxx_namer, 1);
    namer->walker = walker;
    namer->members = g_hash_table_new_full(NULL, NULL, NULL, free_members);
    return namer;
}

void cxx_namer_free(struct cxx_namer *namer)
{
    g_hash_table_unref(namer->members);
    g_free(namer);
}

static uint32_t add_member(struct die_entry *entry, G_GNUC_UNUSED uint32_t from_parent, void *members)
{
    vec_push((die_addresses *)members, entry->die.addr);
    return DIE_SKIP_CHILDREN;
}

/* Entries do not point to their parents, so the way to one is found from the top. Moves `scope` one step down. */
static bool step_towards(struct cxx_namer *namer, Dwarf_Die *scope, const Dwarf_Die *target)
{
    die_addresses *members = g_hash_table_lookup(namer->members, scope->addr);
    if (!members) {
        members = g_new0(die_addresses, 1);
        die_walk(namer->walker, scope, 0, add_member, members);
        g_hash_table_insert(namer->members, scope->addr, members);
    }
    if (!members->count)
        return false;
    void **member = members->items;
    for (size_t count = members->count; count > 1; count -= count / 2)
        if (member[count / 2] <= target->addr)
            member += count / 2;
    *scope = (Dwarf_Die){.addr = *member, .cu = scope->cu};
    return scope->addr < target->addr;
}

static void append_own_name(GString *text, Dwarf_Die *die)
{
    const char *name = dwarf_diename(die);
    int line = 0;
    int column = 0;
    if (name && !(name[0] == '<' && dwarf_tag(die) != DW_TAG_subprogram)) { /* "<lambda(int)>" tells none apart */
        g_string_append(text, name);
    } else if (dwarf_tag(die) == DW_TAG_namespace) {
        g_string_append(text, "(anonymous namespace)");
    } else if (dwarf_decl_line(die, &line) == 0 && dwarf_decl_column(die, &column) == 0) {
        g_string_append_printf(text, "{unnamed at %d:%d}", line, column);
    } else {
        g_string_append_printf(text, "{unnamed #%" G_GINT64_MODIFIER "x}", dwarf_dieoffset(die));
    }
}

static void append_qualified_name(struct cxx_namer *namer, GString *text, Dwarf_Die *die, int *steps_left)
{
    Dwarf_Die declaration = die_declaration(*die);
    Dwarf_Die scope;
    size_t start = text->len;
    bool has_unit = dwarf_diecu(&declaration, &scope, NULL, NULL) != NULL;
    while (has_unit && --*steps_left > 0 && step_towards(namer, &scope, &declaration)) {
        if (dwarf_tag(&scope) == DW_TAG_lexical_block)
            continue;
        if (die_declaration(scope).addr != scope.addr) /* defined away from its own scope */
            append_qualified_name(namer, g_string_truncate(text, start), &scope, steps_left);
        else
            append_own_name(text, &scope);
        g_string_append(text, "::");
    }
    append_own_name(text, &declaration);
}

/* What a modifier adds to the type under it, or NULL for a type that stands alone. */
static const char *suffix_of(int tag)
{
    switch (tag) {
    case DW_TAG_pointer_type:
    case DW_TAG_ptr_to_member_type:
        return "*";
    case DW_TAG_reference_type:
        return "&";
    case DW_TAG_rvalue_reference_type:
        return "&&";
    case DW_TAG_const_type:
        return " const";
    case DW_TAG_volatile_type:
        return " volatile";
    case DW_TAG_array_type:
        return "[]";
    case DW_TAG_subroutine_type:
        return " ()";
    case DW_TAG_typedef:
    case DW_TAG_restrict_type:
        return "";
    default:
        return NULL;
    }
}

static const char *base_type_name(Dwarf_Die *type)
{
    static const char *const gcc_and_cxxfilt[][2] = {
        {"short int", "short"},         {"short unsigned int", "unsigned short"},
        {"long int", "long"},           {"long unsigned int", "unsigned long"},
        {"long long int", "long long"}, {"long long unsigned int", "unsigned long long"},
    };
    const char *name = dwarf_diename(type);
    for (size_t i = 0; i < G_N_ELEMENTS(gcc_and_cxxfilt); i++)
        if (g_strcmp0(name, gcc_and_cxxfilt[i][0]) == 0)
            return gcc_and_cxxfilt[i][1];
    return name ? name : "?";
}

static void append_type(struct cxx_namer *namer, GString *text, Dwarf_Die *type, int depth)
{
    const char *suffix = type ? suffix_of(dwarf_tag(type)) : NULL;
    Dwarf_Die inner;
    if (!type || depth > NESTING_MAX) {
        g_string_append(text, "void");
    } else if (suffix) {
        append_type(namer, text, die_type(type, &inner), depth + 1);
        g_string_append(text, suffix);
    } else if (dwarf_tag(type) == DW_TAG_base_type) {
        g_string_append(text, base_type_name(type));
    } else {
        append_qualified_name(namer, text, type, &(int){NESTING_MAX});
    }
}

struct signature {
    struct cxx_namer *namer;
    GString *parameters;
    bool is_const;
};

static uint32_t add_parameter(struct die_entry *entry, G_GNUC_UNUSED uint32_t from_parent, void *context)
{
    struct signature *signature = context;
    Dwarf_Die *die = &entry->die;
    Dwarf_Die type;
    if (entry->tag == DW_TAG_GNU_formal_parameter_pack)
        return 0;
    if (entry->tag != DW_TAG_formal_parameter || !die_type(die, &type) || dwarf_peel_type(&type, &type) < 0)
        return DIE_SKIP_CHILDREN;
    if (dwarf_hasattr_integrate(die, DW_AT_artificial)) { /* `this` */
        signature->is_const |= die_type(&type, &type) && dwarf_tag(&type) == DW_TAG_const_type;
        return DIE_SKIP_CHILDREN;
    }
    if (signature->parameters->len)
        g_string_append(signature->parameters, ", ");
    append_type(signature->namer, signature->parameters, &type, 0);
    return DIE_SKIP_CHILDREN;
}

char *cxx_name_of_function(struct cxx_namer *namer, Dwarf_Die *function)
{
    GString *text = g_string_new(NULL);
    append_qualified_name(namer, text, function, &(int){NESTING_MAX});

    g_autoptr(GString) parameters = g_string_new(NULL);
    struct signature signature = {.namer = namer, .parameters = parameters};
    Dwarf_Die declaration = die_declaration(*function);
    die_walk(namer->walker, &declaration, 0, add_parameter, &signature);
    /* With -g1 no function shows its parameters, and "()" would claim that it has none. */
    if (parameters->len || dwarf_haschildren(&declaration) > 0 || dwarf_hasattr(&declaration, DW_AT_type))
        g_string_append_printf(text, "(%s)%s", parameters->str, signature.is_const ? " const" : "");
    return g_string_free(text, FALSE);
}

#include "symbols/dwarf_frames.h"

#include "base/id_map.h"
#include "symbols/cxx_name.h"
#include "symbols/die_walk.h"
#include "symbols/dwarf_units.h"

#include <dwarf.h>

/* One place where a function was inlined. Scopes are numbered in file order, so an inner one has the higher number. */
struct scope {
    void *die_address;
    uint32_t parent; /* 0 for the function that holds the code, which is scope 0 */
    bool is_described;
    struct source_frame call; /* the inlined function, and the file and line of the call to it */
};

struct function {
    Dwarf_Die die;
    const char *file;
    VEC(struct scope) scopes;
    struct range_index code; /* values index `scopes` */
};

struct dwarf_frames {
    struct dwarf_units *units;
    struct function_bounds *bounds;
    VEC(struct function) functions;
    struct id_map function_by_die;
    VEC(struct source_frame) identities; /* a function's name and file */
    struct id_map identity_by_die;
    struct cxx_namer *namer;
    GStringChunk *strings;
    VEC(struct source_frame) answer;
};

struct dwarf_frames *dwarf_frames_load(const struct elf_image *image, struct function_bounds *bounds,
                                       const struct debug_search *search)
{
    struct dwarf_units *units = dwarf_units_load(image, bounds, search);
    if (!units)
        return NULL;
    struct dwarf_frames *frames = g_new(struct dwarf_frames, 1);
    *frames = (struct dwarf_frames){units, bounds, .namer = cxx_namer_new(dwarf_units_walker(units)),
                                    .strings = g_string_chunk_new(4096)};
    return frames;
}

void dwarf_frames_free(struct dwarf_frames *frames)
{
    if (!frames)
        return;
    VEC_EACH(function, &frames->functions) {
        vec_clear(&function->scopes);
        range_index_clear(&function->code);
    }
    vec_clear(&frames->functions);
    vec_clear(&frames->identities);
    vec_clear(&frames->answer);
    id_map_clear(&frames->function_by_die);
    id_map_clear(&frames->identity_by_die);
    cxx_namer_free(frames->namer);
    g_string_chunk_free(frames->strings);
    dwarf_units_free(frames->units);
    g_free(frames);
}

/* The number counts in the unit of the attribute, which after LTO or dwz is not that of the code. */
static const char *file_of_attribute(struct dwarf_frames *frames, Dwarf_Attribute *attribute)
{
    Dwarf_Word index;
    if (dwarf_formudata(attribute, &index) != 0)
        return NULL;
    return line_table_file(dwarf_unit_lines(dwarf_unit_of(frames->units, attribute->cu)), index);
}

static const char *defining_file(struct dwarf_frames *frames, Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    if (dwarf_attr_integrate(function, DW_AT_decl_file, &attribute))
        return file_of_attribute(frames, &attribute);

    /* GCC gives no file to lambdas and implicit members, but does to the class that `this` points to. */
    Dwarf_Die type;
    if (!dwarf_formref_die(dwarf_attr_integrate(function, DW_AT_object_pointer, &attribute), &type))
        return NULL;
    for (int level = 0; level < 2; level++)
        if (!die_type(&type, &type) || dwarf_peel_type(&type, &type) != 0)
            return NULL;
    return file_of_attribute(frames, dwarf_attr_integrate(&type, DW_AT_decl_file, &attribute));
}

static const char *string_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

/* The symbol of an out-of-line copy, less any ".isra.0" or ".cold", so that both forms of a function share a name. */
static char *symbol_of_copy(struct dwarf_frames *frames, struct dwarf_unit *unit, Dwarf_Die *function)
{
    struct function_extent extent;
    uint64_t start = dwarf_unit_copy_of(unit, function);
    if (!start || !function_bounds_around(frames->bounds, start, &extent) || !extent.name)
        return NULL;
    return g_strndup(extent.name, strcspn(extent.name, "."));
}

/* Both check the symbol against the name, as a linker that folds identical code leaves only one function's. */
static char *cxx_name(struct dwarf_frames *frames, Dwarf_Die *function, const char *name, const char *symbol)
{
    g_autofree char *stem = g_strndup(name + (name[0] == '~'), strcspn(name + (name[0] == '~'), "<"));
    if (symbol && (strstr(symbol, stem) || g_str_has_prefix(name, "operator")))
        return g_strdup(symbol);
    Dwarf_Die declaration = die_declaration(*function);
    bool has_c_linkage = dwarf_hasattr(&declaration, DW_AT_external) && !strchr(name, '<') &&
                         !dwarf_hasattr_integrate(function, DW_AT_object_pointer);
    char *qualified = cxx_name_of_function(frames->namer, function);
    if (has_c_linkage && g_str_has_prefix(qualified, name) && qualified[strlen(name)] == '(')
        qualified[strlen(name)] = '\0';
    return qualified;
}

static char *c_name(const char *name, const char *symbol)
{
    name = name_without_internal_prefix(name);
    bool is_alias = symbol && name[0] == '_' && g_str_has_suffix(name, symbol); /* __libc_malloc and malloc */
    return g_strdup(is_alias ? symbol : name);
}

static const char *function_name(struct dwarf_frames *frames, struct dwarf_unit *unit, Dwarf_Die *function)
{
    const char *linkage_name = string_of(function, DW_AT_linkage_name);
    linkage_name = linkage_name ? linkage_name : string_of(function, DW_AT_MIPS_linkage_name);
    if (linkage_name && !g_str_has_prefix(linkage_name, "__"))
        return linkage_name;
    const char *name = linkage_name ? linkage_name : string_of(function, DW_AT_name);
    if (!name)
        return NULL;

    int language = dwarf_unit_language(dwarf_unit_of(frames->units, die_declaration(*function).cu));
    bool is_cxx = !linkage_name && dwarf_language_is_cxx(language < 0 ? dwarf_unit_language(unit) : language);
    g_autofree char *symbol = is_cxx || name[0] == '_' ? symbol_of_copy(frames, unit, function) : NULL;
    g_autofree char *chosen = is_cxx ? cxx_name(frames, function, name, symbol) : c_name(name, symbol);
    return g_string_chunk_insert(frames->strings, chosen);
}

static struct source_frame identity_of(struct dwarf_frames *frames, struct dwarf_unit *unit, Dwarf_Die *function)
{
    uint32_t index = id_map_intern(&frames->identity_by_die, (uintptr_t)function->addr, 0, frames->identities.count);
    if (index == frames->identities.count)
        vec_push(&frames->identities, (struct source_frame){.function = function_name(frames, unit, function),
                                                            .function_file = defining_file(frames, function)});
    return frames->identities.items[index];
}

static void describe_scope(struct dwarf_frames *frames, struct dwarf_unit *unit, const struct function *function,
                           struct scope *scope)
{
    Dwarf_Die die = {.addr = scope->die_address, .cu = function->die.cu};
    Dwarf_Attribute attribute;
    Dwarf_Die origin;
    if (dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &attribute), &origin))
        scope->call = identity_of(frames, unit, &origin);
    Dwarf_Word line = 0;
    dwarf_formudata(dwarf_attr(&die, DW_AT_call_line, &attribute), &line);
    scope->call.line = (uint32_t)line;
    scope->call.file = file_of_attribute(frames, dwarf_attr(&die, DW_AT_call_file, &attribute));
    scope->is_described = true;
}

struct scope_search {
    const struct dwarf_units *units;
    struct function *function;
};

static uint32_t visit_for_scopes(struct die_entry *entry, uint32_t parent, void *context)
{
    const struct scope_search *search = context;
    struct function *function = search->function;
    switch (entry->tag) {
    case DW_TAG_inlined_subroutine:
        dwarf_units_add_ranges(search->units, &entry->die, &function->code, function->scopes.count);
        vec_push(&function->scopes, (struct scope){.die_address = entry->die.addr, .parent = parent});
        return (uint32_t)function->scopes.count - 1;
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
        return parent;
    default:
        return DIE_SKIP_CHILDREN;
    }
}

static struct function *indexed_function(struct dwarf_frames *frames, Dwarf_Die *die)
{
    uint32_t index = id_map_intern(&frames->function_by_die, (uintptr_t)die->addr, 0, frames->functions.count);
    if (index == frames->functions.count) {
        struct function function = {.die = *die, .file = defining_file(frames, die)};
        vec_extend_to(&function.scopes, 1);
        die_walk(dwarf_units_walker(frames->units), die, 0, visit_for_scopes,
                 &(struct scope_search){frames->units, &function});
        range_index_sort(&function.code);
        vec_push(&frames->functions, function);
    }
    return &frames->functions.items[index];
}

/* Each inlined function gets the place that `outer` has so far, and leaves it the place of its call. */
static void add_inlined_frames(struct dwarf_frames *frames, struct dwarf_unit *unit, struct function *function,
                               uint64_t elf_vaddr, struct source_frame *outer)
{
    uint32_t innermost = 0;
    for (const struct range *code = range_index_find(&function->code, elf_vaddr); code;
         code = range_index_find_next(&function->code, code, elf_vaddr))
        innermost = MAX(innermost, code->value);

    for (uint32_t i = innermost; i; i = function->scopes.items[i].parent) {
        struct scope *scope = &function->scopes.items[i];
        if (!scope->is_described)
            describe_scope(frames, unit, function, scope);
        if (scope->call.function)
            vec_push(&frames->answer,
                     (struct source_frame){scope->call.function, scope->call.function_file, outer->file, outer->line});
        outer->file = scope->call.file;
        outer->line = scope->call.line;
    }
}

bool dwarf_frames_refine(struct dwarf_frames *frames, uint64_t elf_vaddr, struct symbol_answer *answer)
{
    struct dwarf_unit *unit = dwarf_unit_at(frames->units, elf_vaddr);
    if (!unit)
        return true;
    struct source_frame outer = answer->frames[0];
    struct line_table *lines = dwarf_unit_lines(unit);
    line_table_find(lines, frames->bounds, elf_vaddr, &outer.file, &outer.line);
    frames->answer.count = 0;

    Dwarf_Die die;
    if (dwarf_unit_language(unit) == DW_LANG_Mips_Assembler) { /* the code for all assembly */
        line_table_find(lines, frames->bounds, answer->function_start, &outer.function_file, &(uint32_t){0});
    } else if (dwarf_unit_function_at(unit, elf_vaddr, &die)) {
        struct function *function = indexed_function(frames, &die);
        outer.function = outer.function ? outer.function : identity_of(frames, unit, &die).function;
        outer.function_file = function->file;
        add_inlined_frames(frames, unit, function, elf_vaddr, &outer);
    }
    vec_push(&frames->answer, outer);
    answer->frames = frames->answer.items;
    answer->frame_count = frames->answer.count;
    return !dwarf_unit_lacks_split_half(unit);
}

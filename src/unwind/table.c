#include "unwind/table.h"

#include "symbols/function_bounds.h"
#include "unwind/code_flow.h"
#include "unwind/function_starts.h"
#include "unwind/go_rules.h"

struct unwind_table *unwind_table_new(struct elf_image *image)
{
    struct unwind_table *table = g_new0(struct unwind_table, 1);
    const GElf_Ehdr *header = elf_image_header(image);
    if (header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB)
        table->architecture = header->e_machine == EM_X86_64    ? &architecture_x86_64
                              : header->e_machine == EM_AARCH64 ? &architecture_aarch64
                                                                : NULL;
    table->image = image;
    table->cfi = (struct cfi){.image = image, .architecture = table->architecture};
    return table;
}

void unwind_table_free(struct unwind_table *table)
{
    if (!table)
        return;
    id_map_clear(&table->rule_ids);
    id_map_clear(&table->frame_pointer_users);
    g_clear_pointer(&table->rule_set, g_hash_table_unref);
    vec_clear(&table->rules);
    cfi_clear(&table->cfi);
    go_table_free(table->go);
    code_flow_free(table->flow);
    function_bounds_free(table->bounds);
    function_starts_free(table->starts);
    g_free(table);
}

static struct code_flow *flow_of(struct unwind_table *table)
{
    if (!table->flow)
        table->flow = code_flow_new(table->image, table->architecture);
    return table->flow;
}

static bool find_function(struct unwind_table *table, uint64_t elf_vaddr, struct function_extent *extent)
{
    if (!table->bounds)
        table->bounds = function_bounds_load(table->image);
    return function_bounds_around(table->bounds, elf_vaddr, extent);
}

static struct function_start start_in_gap(struct unwind_table *table, const struct function_extent *gap,
                                          uint64_t elf_vaddr)
{
    if (!table->starts)
        table->starts = function_starts_new(table->image, table->architecture);
    return function_starts_find(table->starts, gap->start, gap->end, elf_vaddr);
}

uint64_t unwind_table_distance_into_function(struct unwind_table *table, uint64_t elf_vaddr)
{
    struct function_extent function;
    if (!find_function(table, elf_vaddr, &function))
        return 0;
    bool is_inferred = table->architecture && (function.source == EXTENT_GAP || function.source == EXTENT_LABEL);
    return elf_vaddr - (is_inferred ? start_in_gap(table, &function, elf_vaddr).elf_vaddr : function.start);
}

/* A start that nothing calls may lie inside a function. The way from there to a call would then save no link register,
 * or leave the stack pointer out of line. */
static bool rule_from_inferred_entry(struct unwind_table *table, const struct function_extent *gap,
                                     uint64_t return_address, struct frame_rule *rule)
{
    struct function_start start = start_in_gap(table, gap, return_address - 1);
    if (code_flow_rule_from_entry(flow_of(table), start.elf_vaddr, return_address, false, rule) &&
        (start.is_called || rule->cfa.offset % 16 == 0))
        return true;
    *rule = (struct frame_rule){0};
    return false;
}

static bool rule_from_instructions(struct unwind_table *table, uint64_t elf_vaddr, bool is_exact,
                                   struct frame_rule *rule)
{
    if (code_flow_rule_to_return(flow_of(table), elf_vaddr, is_exact, rule))
        return true;
    /* Only a whole function is entered by a call: not a label, nor the part that a compiler has split off as cold. */
    struct function_extent function;
    if (!find_function(table, elf_vaddr - !is_exact, &function))
        return false;
    if (function.source == EXTENT_GAP)
        return !is_exact && rule_from_inferred_entry(table, &function, elf_vaddr, rule);
    return function.source == EXTENT_SYMBOL && !strstr(function.name, ".cold") &&
           code_flow_rule_from_entry(flow_of(table), function.start, elf_vaddr, is_exact, rule);
}

/* For AArch64, Clang before 15 describes a prologue only once it is over, and an epilogue never. */
static bool lags_behind_code(const struct unwind_table *table, const struct frame_rule *rule, uint64_t start,
                             uint64_t elf_vaddr)
{
    const struct location *needed[] = {&rule->cfa, &rule->return_address};
    for (size_t i = 0; table->architecture->was_just_written && i < G_N_ELEMENTS(needed); i++)
        if (needed[i]->kind == LOCATION_VALUE && needed[i]->base != REGISTER_CFA &&
            table->architecture->was_just_written(table->image, start, elf_vaddr, needed[i]->base))
            return true;
    return false;
}

/* An entry point ends in a call that never returns, so the code that follows it looks like more of the same. */
static bool rule_at_entry_point(struct unwind_table *table, uint64_t elf_vaddr, bool is_exact, struct frame_rule *rule)
{
    if (!code_flow_is_in_entry_point(flow_of(table), elf_vaddr - !is_exact))
        return false;
    *rule = (struct frame_rule){0};
    if (!code_flow_rule_to_return(flow_of(table), elf_vaddr, is_exact, rule))
        rule->kind = RULE_ROOT;
    return true;
}

static bool rule_from_cfi(struct unwind_table *table, enum cfi_section section, uint64_t elf_vaddr, bool is_exact,
                          struct frame_rule *rule)
{
    /* glibc's assembly opens with a no-op, and only then says in what state it was entered. */
    if (is_exact && table->architecture->no_op_size)
        elf_vaddr += table->architecture->no_op_size(table->image, elf_vaddr);
    uint64_t start;
    if (!cfi_rule(&table->cfi, section, elf_vaddr - !is_exact, rule, &start))
        return false;
    if (is_exact && rule->kind == RULE_ROOT) {
        /* The description of AArch64's _start also covers the stub that jumps to main. */
        if (table->architecture->decode(table->image, elf_vaddr).flow == FLOW_JUMP)
            rule_at_entry_point(table, elf_vaddr, is_exact, rule);
    } else if (is_exact && lags_behind_code(table, rule, start, elf_vaddr)) {
        *rule = (struct frame_rule){0};
        rule_from_instructions(table, elf_vaddr, is_exact, rule);
    }
    return true;
}

static bool rule_from_go(struct unwind_table *table, uint64_t elf_vaddr, bool is_exact, struct frame_rule *rule)
{
    if (!table->has_looked_for_go) {
        table->has_looked_for_go = true;
        table->go = go_table_load(table->image);
    }
    if (!table->go || !go_rule(table->go, table->architecture, elf_vaddr, is_exact, rule))
        return false;
    /* Such a function may not have switched yet, or may only have realigned its stack. */
    struct frame_rule derived = {0};
    if (is_exact && rule->kind == RULE_OTHER_STACK &&
        code_flow_rule_to_return(flow_of(table), elf_vaddr, is_exact, &derived))
        *rule = derived;
    return true;
}

/* The kernel's signal frame is the same whoever supplies the trampoline, and not all that do describe it. */
static bool rule_for_signal_frame(const struct unwind_table *table, struct frame_rule *rule)
{
    *rule = (struct frame_rule){.kind = RULE_LOCATIONS, .is_entered_by_return = true, .caller_is_interrupted = true};
    table->architecture->signal_frame_rule(rule);
    return true;
}

static bool is_at_sigreturn(const struct unwind_table *table, uint64_t elf_vaddr, bool is_exact)
{
    const unsigned system_call_size = table->architecture->link == NO_REGISTER ? 2 : 4;
    if (table->architecture->sigreturn_size(table->image, elf_vaddr))
        return true;
    for (unsigned back = 4; is_exact && back <= 7; back++)
        if (table->architecture->sigreturn_size(table->image, elf_vaddr - back) == back + system_call_size)
            return true;
    return false;
}

static bool is_in_sigreturn_call(const struct unwind_table *table, uint64_t elf_vaddr)
{
    for (unsigned back = 7; back <= 9; back++)
        if (table->architecture->sigreturn_size(table->image, elf_vaddr - back) == back)
            return true;
    return false;
}

static bool choose_rule(struct unwind_table *table, uint64_t elf_vaddr, bool is_exact, struct frame_rule *rule)
{
    return (is_at_sigreturn(table, elf_vaddr, is_exact) && rule_for_signal_frame(table, rule)) ||
           rule_from_cfi(table, CFI_EH_FRAME, elf_vaddr, is_exact, rule) ||
           (is_exact && is_in_sigreturn_call(table, elf_vaddr) && rule_for_signal_frame(table, rule)) ||
           rule_from_go(table, elf_vaddr, is_exact, rule) ||
           rule_from_cfi(table, CFI_DEBUG_FRAME, elf_vaddr, is_exact, rule) ||
           rule_at_entry_point(table, elf_vaddr, is_exact, rule) ||
           rule_from_instructions(table, elf_vaddr, is_exact, rule);
}

/* Coroutine libraries plant a return address at code that has no caller. glibc's does not say so. */
static bool ends_coroutine(struct unwind_table *table, uint64_t elf_vaddr)
{
    struct frame_rule rule = {0};
    return table->architecture->is_start_context(table->image, elf_vaddr) ||
           (elf_vaddr != elf_image_header(table->image)->e_entry &&
            rule_from_cfi(table, CFI_EH_FRAME, elf_vaddr, true, &rule) && rule.kind == RULE_ROOT);
}

static void make_rule(struct unwind_table *table, uint64_t file_offset, unsigned query, struct frame_rule *rule)
{
    bool is_exact = query & QUERY_EXACT;
    uint64_t elf_vaddr;
    if (!elf_image_offset_to_vaddr(table->image, file_offset - !is_exact, &elf_vaddr))
        return;
    elf_vaddr += !is_exact;
    if (query & QUERY_FROM_INSTRUCTIONS) {
        rule_from_instructions(table, elf_vaddr, is_exact, rule);
        return;
    }
    choose_rule(table, elf_vaddr, is_exact, rule);
    rule->is_root_in_new_thread = is_exact && table->architecture->follows_clone(table->image, elf_vaddr);
    rule->is_plausible = rule->is_plausible || is_exact || rule->caller_is_interrupted ||
                         table->architecture->follows_call(table->image, elf_vaddr);
    if (!rule->is_plausible && ends_coroutine(table, elf_vaddr))
        *rule = (struct frame_rule){.kind = RULE_ROOT, .is_plausible = true, .is_entered_by_return = true};
}

static size_t rule_size(const struct frame_rule *rule)
{
    return offsetof(struct frame_rule, saved) + rule->saved_count * sizeof *rule->saved;
}

static guint hash_rule(const void *rule)
{
    guint hash = 0;
    for (size_t i = 0; i < rule_size(rule); i += 4)
        hash = hash * 0x01000193 + load_u32((const uint8_t *)rule + i);
    return hash;
}

static gboolean rules_are_equal(const void *a, const void *b)
{
    return memcmp(a, b, rule_size(a)) == 0;
}

uint32_t unwind_table_add_rule(struct unwind_table *table, uint64_t file_offset, unsigned query)
{
    struct frame_rule rule = {0};
    make_rule(table, file_offset, query, &rule);
    if (!table->rule_set)
        table->rule_set = g_hash_table_new_full(hash_rule, rules_are_equal, g_free, NULL);
    void *id;
    if (!g_hash_table_lookup_extended(table->rule_set, &rule, NULL, &id)) {
        struct frame_rule *copy = g_memdup2(&rule, sizeof rule);
        id = GSIZE_TO_POINTER(table->rules.count);
        vec_push(&table->rules, copy);
        g_hash_table_insert(table->rule_set, copy, id);
    }
    return id_map_intern(&table->rule_ids, file_offset, query, GPOINTER_TO_SIZE(id));
}

bool unwind_table_function_around(struct unwind_table *table, uint64_t file_offset, uint64_t *start, uint64_t *end)
{
    uint64_t elf_vaddr;
    struct function_extent function;
    if (!elf_image_offset_to_vaddr(table->image, file_offset, &elf_vaddr) ||
        !find_function(table, elf_vaddr, &function))
        return false;
    *start = file_offset - (elf_vaddr - function.start);
    *end = file_offset + (function.end - elf_vaddr);
    return true;
}

bool unwind_table_sets_frame_pointer(struct unwind_table *table, uint64_t file_offset, bool is_exact)
{
    if (!table->architecture->sets_frame_pointer)
        return false;
    uint32_t known = id_map_get(&table->frame_pointer_users, file_offset, is_exact);
    if (known != NO_ID)
        return known;
    /* A call comes after the prologue, wherever that lies; a sampled instruction may be part of it. */
    uint64_t elf_vaddr;
    struct function_extent function;
    bool sets =
        elf_image_offset_to_vaddr(table->image, file_offset - !is_exact, &elf_vaddr) &&
        find_function(table, elf_vaddr, &function) && function.source != EXTENT_GAP &&
        table->architecture->sets_frame_pointer(table->image, function.start, is_exact ? elf_vaddr : function.end);
    return id_map_intern(&table->frame_pointer_users, file_offset, is_exact, sets);
}

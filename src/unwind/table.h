/* Chooses the rule for an address of one binary, once, and remembers it. */
#pragma once

#include "base/id_map.h"
#include "unwind/cfi.h"

enum rule_query {
    QUERY_RETURN_ADDRESS = 0,
    QUERY_EXACT = 1,
    QUERY_FROM_INSTRUCTIONS = 2, /* added to either: a second opinion, when the binary's own rule has failed */
};

struct unwind_table {
    const struct architecture *architecture; /* NULL if it is not one that is unwound */
    struct id_map rule_ids;                  /* by file offset and query */
    VEC(struct frame_rule *) rules;          /* a few hundred serve a whole binary */
    GHashTable *rule_set;
    struct id_map frame_pointer_users; /* 0 or 1, by file offset */

    /* The sources of rules, each opened when it is first needed. */
    const struct elf_image *image;
    struct cfi cfi;
    struct go_table *go;
    bool has_looked_for_go;
    struct code_flow *flow;
    struct function_bounds *bounds;
    struct function_starts *starts;
};

uint32_t unwind_table_add_rule(struct unwind_table *table, uint64_t file_offset, unsigned query);

/* Never NULL; lasts as long as the table. */
static inline const struct frame_rule *unwind_table_rule(struct unwind_table *table, uint64_t file_offset,
                                                         unsigned query)
{
    uint32_t id = id_map_get(&table->rule_ids, file_offset, query);
    if (G_UNLIKELY(id == NO_ID))
        id = unwind_table_add_rule(table, file_offset, query);
    return table->rules.items[id];
}

/* The file offsets between which the function around `file_offset` lies. */
bool unwind_table_function_around(struct unwind_table *table, uint64_t file_offset, uint64_t *start, uint64_t *end);

/* Whether the function at an address sets up a frame pointer that its rule does not use, as GCC's do on AArch64.
 */
bool unwind_table_sets_frame_pointer(struct unwind_table *table, uint64_t file_offset, bool is_exact);

/* Rules for code that has none, worked out by following its instructions with symbolic values. */
#pragma once

#include "unwind/architecture.h"

struct code_flow;

struct code_flow *code_flow_new(const struct elf_image *image, const struct architecture *architecture);
void code_flow_free(struct code_flow *flow); /* accepts NULL */

/* These fill a zeroed rule, and leave it zeroed on failure. `is_exact` is false for a return address. */

/* Goes from the address to a return, and sees where that takes its address and the preserved registers from. */
bool code_flow_rule_to_return(struct code_flow *flow, uint64_t elf_vaddr, bool is_exact, struct frame_rule *rule);

/* Goes from the function's start to the address, and sees where they were put. For code that never returns or that
 * leaves by a computed jump. */
bool code_flow_rule_from_entry(struct code_flow *flow, uint64_t function_start, uint64_t elf_vaddr, bool is_exact,
                               struct frame_rule *rule);

/* Whether the address is in the instructions at which the kernel starts a program. */
bool code_flow_is_in_entry_point(struct code_flow *flow, uint64_t elf_vaddr);

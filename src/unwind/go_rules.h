/* Rules for Go functions, which have no .eh_frame. */
#pragma once

#include "symbols/go_table.h"
#include "unwind/architecture.h"

/* Fills a zeroed rule. False if the address is not in a Go function. `is_exact` is false for a return address. */
bool go_rule(const struct go_table *table, const struct architecture *architecture, uint64_t elf_vaddr, bool is_exact,
             struct frame_rule *rule);

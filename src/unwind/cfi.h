/* Rules from a binary's call-frame information, through libdw. */
#pragma once

#include "base/vec.h"
#include "unwind/architecture.h"
#include "unwind/expression.h"

enum cfi_section {
    CFI_EH_FRAME,
    CFI_DEBUG_FRAME, /* slow to open: libdw decompresses all debug sections */
};

/* Set `image` and `architecture`, and zero the rest. Each section is opened on first use. */
struct cfi {
    const struct elf_image *image;
    const struct architecture *architecture;
    Dwarf_CFI *sections[2];
    bool was_opened[2];
    struct dwarf_file *debug_frame;
    VEC(struct expression) expressions; /* which the rules refer to */
};

/* Fills a zeroed rule, and tells from which address on it holds. Leaves it zeroed on failure. */
bool cfi_rule(struct cfi *cfi, enum cfi_section section, uint64_t elf_vaddr, struct frame_rule *rule, uint64_t *start);
void cfi_clear(struct cfi *cfi);

/* What each kind of symbolizer implements. Its own struct starts with this one. */
#pragma once

#include "symbols/symbolizer.h"

struct symbolizer {
    bool (*lookup)(struct symbolizer *symbolizer, uint64_t address, struct symbol_answer *answer);
    void (*free)(struct symbolizer *symbolizer);
};

/* As symbolizer_for_elf(), but takes ELF virtual addresses. */
struct symbolizer *symbolizer_for_elf_vaddrs(struct elf_image *image, const struct symbol_search *search,
                                             enum symbol_detail detail);

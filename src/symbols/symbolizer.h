/* Address-to-name look-up for one module: an ELF file, the kernel, or the generated code of one process.
 * One thread uses a symbolizer at a time; different ones may run in parallel. */
#pragma once

#include "symbols/binary.h"

/* Strings last until the symbolizer is freed; each is NULL if unknown. */
struct source_frame {
    const char *function;      /* the linkage name, still mangled */
    const char *function_file; /* where the function is defined, which tells apart static ones of one name */
    const char *file;          /* of the instruction, or of the call that was inlined */
    uint32_t line;
};

struct symbol_answer {
    /* Innermost first. The last is the function that holds the code and the others are inlined into it. Valid until the
     * next look-up. In stripped code there is one frame, with no name. */
    const struct source_frame *frames;
    size_t frame_count;
    uint64_t function_start;    /* in the same terms as the address asked for */
    uint64_t undescribed_vaddr; /* the ELF address, if no table covers it: other functions may then share that start */
    uint64_t alike_bytes;       /* from the address on, so many are known to have this same answer; may be 0 */
};

enum symbol_detail {
    DETAIL_FUNCTIONS, /* symbol tables only */
    DETAIL_SOURCE,    /* also inlined functions, files and lines */
};

struct symbolizer;

/* Takes file offsets. Borrows `image`, which must outlive it. `recorded_path` leads to debug files that lie beside the
 * original. With `may_download`, missing debug information is asked of debuginfod, if that is configured. */
struct symbolizer *symbolizer_for_elf(struct elf_image *image, const char *recorded_path,
                                      const struct symbol_search *search, enum symbol_detail detail, bool may_download);

/* False if not even the bounds of a function are known there. */
bool symbolizer_lookup(struct symbolizer *symbolizer, uint64_t address, struct symbol_answer *answer);

/* For one of symbolizer_for_elf(): what a call through this ELF address reaches, as with -fno-plt; or NULL. */
const char *symbolizer_slot_name(struct symbolizer *symbolizer, uint64_t elf_vaddr);

void symbolizer_free(struct symbolizer *symbolizer); /* accepts NULL */

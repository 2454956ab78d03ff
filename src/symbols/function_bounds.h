/* Which function holds an address of an ELF image, by its symbol tables and by .eh_frame.
 * Borrows its images, which must outlive it. One thread uses it at a time. */
#pragma once

#include "symbols/elf_image.h"

enum extent_source {
    EXTENT_SYMBOL, /* a symbol with a size */
    EXTENT_FDE,    /* an entry of .eh_frame */
    EXTENT_LABEL,  /* from a symbol with no size to whatever is known to come next */
    EXTENT_GAP,    /* the space between known functions, which may hold several, and padding */
};

struct function_extent {
    uint64_t start; /* ELF virtual addresses */
    uint64_t end;
    uint64_t alike_end; /* from the address asked for up to here, all get this same extent */
    enum extent_source source;
    const char *name; /* or NULL; strings last until function_bounds_free() */
    const char *file; /* the source file of a local symbol, or NULL */
};

struct function_bounds;

struct function_bounds *function_bounds_load(const struct elf_image *image);
void function_bounds_free(struct function_bounds *bounds); /* accepts NULL */

/* Adds the symbols of the image's debug file. */
void function_bounds_add_symbols(struct function_bounds *bounds, const struct elf_image *debug_image);

/* False if the address is not in the image's code. */
bool function_bounds_around(struct function_bounds *bounds, uint64_t elf_vaddr, struct function_extent *extent);

bool function_bounds_is_code(const struct function_bounds *bounds, uint64_t elf_vaddr);

/* glibc calls its own functions through aliases such as __GI_memcpy. */
const char *name_without_internal_prefix(const char *name);

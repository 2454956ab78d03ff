/* Names for the kernel and its modules. */
#pragma once

#include "symbols/symbolizer.h"

struct kernel_module {
    const char *name;
    uint64_t start;
    uint64_t size;
};

/* What a recording says of its kernel. Unknown fields are zero. */
struct kernel_identity {
    struct build_id build_id;
    const char *release;
    const char *anchor_symbol; /* "_text" or "_stext"; with its address it undoes address randomisation */
    uint64_t anchor_address;

    /* The modules that were loaded. If given, one that has moved since is not named from what is there now. */
    const struct kernel_module *modules;
    size_t module_count;

    /* BPF programs and trampolines, from PERF_RECORD_KSYMBOL. If given, they are named from this list alone. */
    const struct kernel_module *generated;
    size_t generated_count;
};

/* The running kernel. `anchor_address` is 0 where addresses are hidden from this user. The strings are static. */
struct kernel_identity kernel_running(void);

/* Calls `visit` for each loaded module whose address this user may see. */
void kernel_each_module(void (*visit)(const struct kernel_module *module, void *context), void *context);

/* Takes addresses as recorded, in the kernel, its modules and BPF programs. Fails with the cause if no symbols are
 * known to belong to that kernel. */
struct symbolizer *symbolizer_for_kernel(const struct kernel_identity *identity, const struct symbol_search *search,
                                         enum symbol_detail detail, GError **error);

/* From the running kernel if that is the recorded one, else from its vmlinux. `base` is one of the above. */
GBytes *kernel_read_code(struct symbolizer *base, uint64_t address, size_t size, unsigned *elf_machine, GError **error);

/* The bytes of a function that ran. */
#pragma once

#include "model/profile.h"

struct machine_code {
    GBytes *bytes;
    unsigned elf_machine;
    uint64_t address; /* of the first byte as a disassembler shows it: in the ELF file, or in the running kernel */
};

/* `start` and `last_sampled` are addresses in the module. Fails with the cause. */
bool module_read_function(struct module *module, uint64_t start, uint64_t last_sampled, struct machine_code *code,
                          GError **error);

/* For exact counts: the start, as an address in the module, of the function around an ELF address. */
bool module_function_around(struct module *module, uint64_t elf_vaddr, uint64_t *start, uint64_t *start_vaddr,
                            GError **error);

/* CLOCK_REALTIME of the last moment at which its binary can have been built; 0 if unknown. */
uint64_t module_built_real_ns(struct module *module);

/* As objdump shows it, if the binary is at hand; else its offset in the file. */
uint64_t location_shown_address(const struct profile *profile, const struct location *location);

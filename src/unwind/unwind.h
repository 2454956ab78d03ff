/* Turns the registers and copied stack of one sample into a call chain. It does no I/O and never touches the sampled
 * process, so it runs the same on any host and on saved recordings. */
#pragma once

#include "base/stack_end.h"
#include "symbols/elf_image.h"

enum unwind_arch {
    UNWIND_X86_64,
    UNWIND_AARCH64,
    UNWIND_OTHER,
};

/* The registers that a sample must hold, as bits of perf_event_attr.sample_regs_user. */
uint64_t unwind_register_mask(enum unwind_arch arch);

/* The rules of one binary, worked out on first use and shared by every process that maps it.
 * Borrows its image. One thread uses a table at a time. */
struct unwind_table;

struct unwind_table *unwind_table_new(struct elf_image *image);
void unwind_table_free(struct unwind_table *table); /* accepts NULL */

/* How far an address is from its function's start. Where no table says, that is inferred from the instructions. */
uint64_t unwind_table_distance_into_function(struct unwind_table *table, uint64_t elf_vaddr);

struct code_region {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;       /* of `start` */
    struct unwind_table *table; /* NULL for generated code, or if the binary is missing */
    bool generated;
};

/* Return addresses that a tracer has replaced with its own. Zeroed if there are none. */
struct detours {
    uint64_t (*follow)(void *context, uint64_t address); /* gives the real one, or 0 if this is no detour */
    void *context;
};

struct code_finder {
    bool (*find)(void *context, uint64_t address, struct code_region *region); /* false if no code is mapped there */
    void *context;
    struct detours detours;
    bool generated_code_is_framed; /* each function of it that makes a call is known to keep a frame pointer */
};

/* The byte arrays lie in a record, so they may be unaligned. */
struct unwind_sample {
    enum unwind_arch arch;
    uint64_t register_mask;
    const uint8_t *registers; /* 8 bytes for each bit of the mask, in perf's order */
    const uint8_t *stack;     /* from the stack pointer up */
    size_t stack_size;
    bool stack_is_whole; /* the copy stopped at unreadable memory, not at its size limit */
    /* The kernel's frame-pointer walk of the user stack, if any: 8 bytes each, the sampled address first. It carries a
     * stack on past the copy, through frames that are known to keep a frame pointer. */
    const uint8_t *fp_chain;
    size_t fp_chain_length;
};

enum {
    UNWIND_MAX_FRAMES = 4096
};

struct unwound_stack {
    size_t depth;
    enum stack_end end;
    uint64_t copy_end;                     /* the address at which the copy stops, or 0 if the walk did not start */
    uint64_t addresses[UNWIND_MAX_FRAMES]; /* leaf first */
    bool is_exact[UNWIND_MAX_FRAMES];      /* an instruction's own address, not one that follows a call */
};

void unwind_stack(const struct unwind_sample *sample, const struct code_finder *finder, struct unwound_stack *stack);

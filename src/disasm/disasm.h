/* What machine instructions do, and their text. Decoders take bytes, so each works on every host. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum instruction_set {
    ISA_X86_64,
    ISA_X86_32,
    ISA_AARCH64,
};

enum instruction_class {
    CLASS_LOAD,
    CLASS_STORE,
    CLASS_FMA,
    CLASS_FP,
    CLASS_ALU,
    CLASS_CONTROL,
    CLASS_OTHER,
    CLASS_COUNT
};

enum vector_width {
    WIDTH_SCALAR,
    WIDTH_64,
    WIDTH_128,
    WIDTH_256,
    WIDTH_512,
    WIDTH_SCALABLE,
    WIDTH_COUNT
};

enum control_flow {
    FLOW_NEXT,
    FLOW_BRANCH, /* to the target or to the next */
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_END, /* a return or a trap */
};

enum instruction_trait {
    READS_MEMORY = 1,
    FP_ARITHMETIC = 2, /* as opposed to moving, converting or comparing */
    IS_SLOW = 4,       /* a division, a square root, a barrier or a system call */
    IS_PADDING = 8,
    IS_INVALID = 16,
    HAS_TARGET = 32,  /* control goes to `target` */
    HAS_OPERAND = 64, /* `target` is an address that it reads or computes */
    IS_PRODUCT = 128, /* an x86 floating-point multiplication */
};

struct machine_instruction {
    uint64_t address;
    uint64_t target;
    uint8_t size;
    uint8_t class;
    uint8_t width;
    uint8_t flow;
    uint8_t traits;
};

extern const char *const instruction_class_names[CLASS_COUNT];
extern const char *const vector_width_names[WIDTH_COUNT];

/* False for an ELF machine whose code cannot be decoded. */
bool instruction_set_of(unsigned elf_machine, enum instruction_set *isa);

/* `size` is at least 1, and so is the result's. */
struct machine_instruction disasm_decode(enum instruction_set isa, const uint8_t *bytes, size_t size, uint64_t address);

enum assembly_syntax {
    SYNTAX_ATT,
    SYNTAX_INTEL, /* x86 only */
};

/* Appends the text of a decoded instruction. The first AArch64 one loads LLVM; without it they are bare words. */
void disasm_append_text(GString *out, enum instruction_set isa, enum assembly_syntax syntax, const uint8_t *bytes,
                        const struct machine_instruction *instruction);

bool disasm_has_text(enum instruction_set isa);

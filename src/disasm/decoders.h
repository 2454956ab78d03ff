/* What disasm.c chooses between. The decoders fill in an instruction that has only its address. */
#pragma once

#include "disasm/disasm.h"

bool x86_decode(enum instruction_set isa, const uint8_t *bytes, size_t size, struct machine_instruction *out);
bool x86_append_text(GString *out, enum instruction_set isa, enum assembly_syntax syntax, const uint8_t *bytes,
                     const struct machine_instruction *instruction);

enum {
    AARCH64_INSTRUCTION_SIZE = 4
};

bool aarch64_decode(uint32_t word, struct machine_instruction *out);
bool aarch64_has_text(void);
bool aarch64_append_text(GString *out, const uint8_t *bytes, const struct machine_instruction *instruction);

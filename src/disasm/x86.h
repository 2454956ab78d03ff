/* What the classes and the text of x86 instructions share. */
#pragma once

#include "disasm/decoders.h"

#include <Zydis/Zydis.h>

struct x86_parts {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

bool x86_take_apart(enum instruction_set isa, const uint8_t *bytes, size_t size, struct x86_parts *out);

/* Nops, prefetches and the like. Zydis gives them operands that they read. */
bool x86_is_hint(const ZydisDecodedInstruction *instruction);

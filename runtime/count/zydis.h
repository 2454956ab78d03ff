/* Zydis, which Debian has only as a shared library, linked in by hand: it needs next to nothing of libc. */
#pragma once

#include "system.h"

#include <Zydis/Zydis.h>

extern struct zydis {
    ZydisDecoder decoder;
    typeof(ZydisDecoderDecodeInstruction) *decode_instruction;
    typeof(ZydisDecoderDecodeOperands) *decode_operands;
    typeof(ZydisRegisterGetLargestEnclosing) *enclosing_register;
} zydis;

void zydis_load(int fd, bool has_fs_instructions);

/* It uses vector registers, and reads its stack canary through FS. Under the lock, these save what is the program's. */
void zydis_enter(void);
void zydis_leave(void);

#include "base/cursor.h"
#include "disasm/decoders.h"

#include <elf.h>

const char *const instruction_class_names[CLASS_COUNT] = {"load", "store", "fma", "fp", "alu", "control", "other"};
const char *const vector_width_names[WIDTH_COUNT] = {"scalar", "64-bit", "128-bit", "256-bit", "512-bit", "SVE"};

bool instruction_set_of(unsigned elf_machine, enum instruction_set *isa)
{
    *isa = elf_machine == EM_AARCH64 ? ISA_AARCH64 : elf_machine == EM_386 ? ISA_X86_32 : ISA_X86_64;
    return *isa != ISA_X86_64 || elf_machine == EM_X86_64;
}

struct machine_instruction disasm_decode(enum instruction_set isa, const uint8_t *bytes, size_t size, uint64_t address)
{
    struct machine_instruction instruction = {.address = address};
    bool has_word = isa == ISA_AARCH64 && size >= AARCH64_INSTRUCTION_SIZE;
    if (isa == ISA_AARCH64 ? has_word && aarch64_decode(load_u32(bytes), &instruction)
                           : x86_decode(isa, bytes, size, &instruction))
        return instruction;
    return (struct machine_instruction){.address = address,
                                        .size = has_word ? AARCH64_INSTRUCTION_SIZE : 1,
                                        .class = CLASS_OTHER,
                                        .traits = IS_INVALID};
}

void disasm_append_text(GString *out, enum instruction_set isa, enum assembly_syntax syntax, const uint8_t *bytes,
                        const struct machine_instruction *instruction)
{
    if (!(instruction->traits & IS_INVALID) &&
        (isa == ISA_AARCH64 ? aarch64_append_text(out, bytes, instruction)
                            : x86_append_text(out, isa, syntax, bytes, instruction)))
        return;
    if (isa == ISA_AARCH64 && instruction->size == AARCH64_INSTRUCTION_SIZE)
        g_string_append_printf(out, ".inst 0x%08x", load_u32(bytes));
    else
        g_string_append_printf(out, ".byte 0x%02x", bytes[0]);
}

bool disasm_has_text(enum instruction_set isa)
{
    return isa != ISA_AARCH64 || aarch64_has_text();
}

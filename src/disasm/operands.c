#include "disasm/operands.h"

#include "disasm/x86.h"

#include <string.h>

enum {
    FIRST_VECTOR_BIT = 32
};

static uint64_t bit_of(ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    ZydisRegisterClass class = ZydisRegisterGetClass(whole);
    if (class != ZYDIS_REGCLASS_GPR64 && class != ZYDIS_REGCLASS_ZMM)
        return 0;
    return UINT64_C(1) << (ZydisRegisterGetId(whole) + (class == ZYDIS_REGCLASS_ZMM ? FIRST_VECTOR_BIT : 0));
}

static bool starts_with_any(const char *name, const char *const *starts)
{
    while (*starts && !g_str_has_prefix(name, *starts))
        starts++;
    return *starts;
}

static enum operation_kind x86_kind(const struct x86_parts *parts, bool touches_memory)
{
    const char *name = ZydisMnemonicGetString(parts->instruction.mnemonic);
    const ZydisDecodedOperand *source = &parts->operands[1];
    name += *name == 'v';
    if (g_str_equal(name, "pause"))
        return OPERATES_AS_PAUSE;
    if (touches_memory && (strstr(name, "xchg") || (parts->instruction.attributes & ZYDIS_ATTRIB_HAS_LOCK &&
                                                    g_strv_contains((const char *[]){"bts", "dec", NULL}, name))))
        return OPERATES_AS_EXCHANGE;
    if (parts->instruction.attributes & ZYDIS_ATTRIB_HAS_LOCK)
        return OPERATES_AS_ATOMIC;
    if (g_str_has_prefix(name, "mov"))
        return OPERATES_AS_COPY;
    if (starts_with_any(name, (const char *[]){"inc", "dec", NULL}) ||
        (g_str_equal(name, "lea") && source->mem.index == ZYDIS_REGISTER_NONE))
        return OPERATES_AS_STEP;
    if (starts_with_any(name, (const char *[]){"add", "sub", "min", "max", "and", "or", "xor", "cmov", NULL}))
        return source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ? OPERATES_AS_STEP : OPERATES_AS_SUM;
    if (strstr(name, "231"))
        return OPERATES_AS_FMA;
    return g_strv_contains((const char *[]){"mul", "imul", "mulx", NULL}, name) && parts->operands->size == 64
               ? OPERATES_AS_WIDE_PRODUCT
               : OPERATES_OTHERWISE;
}

static struct operands x86_operands(const struct x86_parts *parts)
{
    struct operands out = {0};
    if (x86_is_hint(&parts->instruction))
        return out;
    for (size_t i = 0; i < parts->instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &parts->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
            /* What may not be written keeps its value. */
            bool is_read = operand->actions & (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE);
            out.reads |= is_read ? bit_of(operand->reg.value) : 0;
            out.writes |= operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? bit_of(operand->reg.value) : 0;
        } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN) {
            out.reads |= bit_of(operand->mem.base) | bit_of(operand->mem.index);
        } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            out.address |= bit_of(operand->mem.base) | bit_of(operand->mem.index);
            out.access_bytes = operand->size / 8;
        }
    }
    out.kind = x86_kind(parts, out.access_bytes);
    bool clears = strstr(ZydisMnemonicGetString(parts->instruction.mnemonic), "xor") && out.reads == out.writes &&
                  parts->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
    out.reads = clears ? 0 : out.reads;
    return out;
}

static struct operands aarch64_operands(uint32_t word)
{
    bool is_access = (word & 0x0a000000) == 0x08000000;
    bool pauses = word == 0xd503203f || word == 0xd503205f || word == 0xd5033fdf; /* yield, wfe, isb */
    bool exchanges = (word & 0x3fc00000) == 0x08400000 || (word & 0x3fa07c00) == 0x08a07c00 ||
                     (word & 0x3f20fc00) == 0x38208000; /* ldxr, cas, swp */
    return (struct operands){.address = is_access ? UINT64_C(1) << (word >> 5 & 31) : 0,
                             .kind = pauses      ? OPERATES_AS_PAUSE
                                     : exchanges ? OPERATES_AS_EXCHANGE
                                                 : OPERATES_OTHERWISE};
}

struct operands disasm_operands(enum instruction_set isa, const uint8_t *bytes, size_t size)
{
    struct x86_parts parts;
    uint32_t word = 0;
    if (isa != ISA_AARCH64)
        return x86_take_apart(isa, bytes, size, &parts) ? x86_operands(&parts) : (struct operands){0};
    memcpy(&word, bytes, MIN(size, sizeof word));
    return aarch64_operands(word);
}

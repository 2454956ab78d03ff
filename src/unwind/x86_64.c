#include "base/cursor.h"
#include "unwind/architecture.h"

#include <Zydis/Zydis.h>

enum {
    RAX,
    RDX,
    RCX,
    RBX,
    RSI,
    RDI,
    RBP,
    RSP,
    R8,
    R9,
    R10,
    R11,
    R12,
    R13,
    R14,
    R15,
    RIP
};

static unsigned general_register(ZydisRegister reg)
{
    static const uint8_t by_encoding[] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15};
    return reg >= ZYDIS_REGISTER_RAX && reg <= ZYDIS_REGISTER_R15 ? by_encoding[reg - ZYDIS_REGISTER_RAX] : NO_REGISTER;
}

static unsigned register_operand(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? general_register(operand->reg.value) : NO_REGISTER;
}

/* The base of an operand of the form [base + displacement]. */
static unsigned memory_base(const ZydisDecodedOperand *operand)
{
    bool is_simple = operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.index == ZYDIS_REGISTER_NONE &&
                     operand->mem.segment != ZYDIS_REGISTER_FS && operand->mem.segment != ZYDIS_REGISTER_GS;
    return is_simple ? general_register(operand->mem.base) : NO_REGISTER;
}

static bool add_effect(struct instruction *out, enum effect_kind kind, unsigned reg, unsigned base, int64_t offset)
{
    if (reg == NO_REGISTER || base == NO_REGISTER)
        return false;
    instruction_add(out, kind, reg, base, (int32_t)offset);
    return true;
}

static void add_pop(struct instruction *out, unsigned reg)
{
    add_effect(out, EFFECT_LOAD, reg, RSP, 0);
    if (reg != RSP)
        add_effect(out, EFFECT_SET, RSP, RSP, 8);
}

static bool decode_effects(ZydisMnemonic mnemonic, const ZydisDecodedOperand *operands, struct instruction *out)
{
    const ZydisDecodedOperand *to = &operands[0];
    const ZydisDecodedOperand *from = &operands[1];
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        /* Nothing is known of RIP's value, so it stands for whatever is not a register. */
        add_effect(out, EFFECT_STORE, MIN(register_operand(to), RIP), RSP, -8);
        return add_effect(out, EFFECT_SET, RSP, RSP, -8);
    case ZYDIS_MNEMONIC_POP:
        add_pop(out, register_operand(to));
        return true;
    case ZYDIS_MNEMONIC_POPFQ:
        add_pop(out, NO_REGISTER);
        return true;
    case ZYDIS_MNEMONIC_LEAVE:
        add_effect(out, EFFECT_SET, RSP, RBP, 0);
        add_pop(out, RBP);
        return true;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        return from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
               add_effect(out, EFFECT_SET, register_operand(to), register_operand(to),
                          mnemonic == ZYDIS_MNEMONIC_ADD ? from->imm.value.s : -from->imm.value.s);
    case ZYDIS_MNEMONIC_LEA:
        return add_effect(out, EFFECT_SET, register_operand(to), memory_base(from), from->mem.disp.value);
    case ZYDIS_MNEMONIC_MOV:
        return add_effect(out, EFFECT_SET, register_operand(to), register_operand(from), 0) ||
               add_effect(out, EFFECT_LOAD, register_operand(to), memory_base(from), from->mem.disp.value) ||
               add_effect(out, EFFECT_STORE, register_operand(from), memory_base(to), to->mem.disp.value);
    default:
        return false;
    }
}

static enum flow decode_flow(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *target)
{
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_CALL:
        return FLOW_CALL;
    case ZYDIS_MNEMONIC_RET:
        return decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ? FLOW_UNKNOWN : FLOW_RETURN;
    case ZYDIS_MNEMONIC_JMP:
        if (target->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return FLOW_JUMP;
        return target->type == ZYDIS_OPERAND_TYPE_MEMORY && target->mem.base == ZYDIS_REGISTER_RIP ? FLOW_TAIL_CALL
                                                                                                   : FLOW_UNKNOWN;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return FLOW_UNKNOWN;
    default:
        return decoded->meta.category == ZYDIS_CATEGORY_COND_BR && target->type == ZYDIS_OPERAND_TYPE_IMMEDIATE
                   ? FLOW_BRANCH
                   : FLOW_NEXT;
    }
}

static struct instruction decode(const struct elf_image *image, uint64_t elf_vaddr)
{
    struct instruction out = {.flow = FLOW_UNKNOWN, .link = NO_REGISTER};
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    size_t size;
    const uint8_t *bytes = elf_image_bytes_at(image, elf_vaddr, &size);
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!bytes || ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, bytes, size, &decoded, operands)))
        return out;

    out.size = decoded.length;
    out.flow = decode_flow(&decoded, operands);
    out.is_padding = decoded.mnemonic == ZYDIS_MNEMONIC_NOP || decoded.mnemonic == ZYDIS_MNEMONIC_INT3;
    if (out.flow == FLOW_JUMP || out.flow == FLOW_BRANCH ||
        (out.flow == FLOW_CALL && operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE))
        out.distance = (int32_t)(operands[0].imm.value.s + decoded.length);
    if (out.flow != FLOW_NEXT || (decoded.operand_width == 64 && decode_effects(decoded.mnemonic, operands, &out)))
        return out;
    for (unsigned i = 0; i < decoded.operand_count; i++) {
        if (operands[i].type != ZYDIS_OPERAND_TYPE_REGISTER || !(operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        unsigned reg =
            general_register(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operands[i].reg.value));
        if (reg != NO_REGISTER)
            out.clobbered |= REGISTER_BIT(reg);
    }
    return out;
}

/* The size of `call r/m64` without its prefixes, or 0. */
static unsigned indirect_call_size(const uint8_t *bytes, unsigned available)
{
    unsigned mod = bytes[1] >> 6;
    unsigned base = bytes[1] & 7;
    if (bytes[0] != 0xff || (bytes[1] >> 3 & 7) != 2)
        return 0;
    if (mod == 3)
        return 2;
    unsigned size = base == 4 ? 3 : 2;
    if (base == 4 && available > 2)
        base = bytes[2] & 7;
    return size + (mod == 1 ? 1 : mod == 2 || base == 5 ? 4 : 0);
}

/* Bytes are matched, not decoded: this runs for every new return address, and there is no known start to decode from.
 */
static bool follows_call(const struct elf_image *image, uint64_t elf_vaddr)
{
    for (unsigned size = 2; size <= 7; size++) {
        const uint8_t *bytes = code_bytes(image, elf_vaddr - size, size);
        if (!bytes)
            return false;
        if (indirect_call_size(bytes, size) == size ||
            (size == 5 && bytes[0] == 0xe8 && code_bytes(image, elf_vaddr + (int32_t)load_u32(bytes + 1), 1)))
            return true;
    }
    return false;
}

static bool code_is(const struct elf_image *image, uint64_t elf_vaddr, const char *expected, size_t size)
{
    const uint8_t *bytes = code_bytes(image, elf_vaddr, size);
    return bytes && memcmp(bytes, expected, size) == 0;
}

#define CODE_IS(image, elf_vaddr, literal) code_is(image, elf_vaddr, literal, sizeof(literal) - 1)

static bool follows_clone(const struct elf_image *image, uint64_t elf_vaddr)
{
    /* mov $clone or $clone3, %eax; syscall; test %rax, %rax; then jl and jz, which are in the child too. */
    static const unsigned distances[] = {7, 10, 12};
    for (size_t i = 0; i < G_N_ELEMENTS(distances); i++)
        if (CODE_IS(image, elf_vaddr - distances[i], "\xb8\x38\0\0\0\x0f\x05\x48\x85\xc0") ||
            CODE_IS(image, elf_vaddr - distances[i], "\xb8\xb3\x01\0\0\x0f\x05\x48\x85\xc0"))
            return true;
    return false;
}

/* mov %rbx, %rsp, with or without endbr64 */
static bool is_start_context(const struct elf_image *image, uint64_t elf_vaddr)
{
    return CODE_IS(image, elf_vaddr, "\x48\x89\xdc") || CODE_IS(image, elf_vaddr, "\xf3\x0f\x1e\xfa\x48\x89\xdc");
}

static unsigned sigreturn_size(const struct elf_image *image, uint64_t elf_vaddr)
{
    return CODE_IS(image, elf_vaddr, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05") ? 9
           : CODE_IS(image, elf_vaddr, "\xb8\x0f\0\0\0\x0f\x05")       ? 7
                                                                       : 0;
}

/* The stack pointer is at the ucontext of the kernel's struct rt_sigframe. */
static void signal_frame_rule(struct frame_rule *rule)
{
    static const uint8_t order[] = {R8, R9, R10, R11, R12, R13, R14, R15, RDI, RSI, RBP, RBX, RDX, RAX, RCX};
    int32_t offset = 40;
    for (size_t i = 0; i < sizeof order; i++, offset += 8)
        rule_save(rule, order[i], location_memory(RSP, offset));
    rule->cfa = location_memory(RSP, offset);
    rule->return_address = location_memory(RSP, offset + 8);
}

/* perf has the flags and the segment registers between RIP and R8. */
static const uint8_t numbers[64] = {
    RAX + 1,       RBX + 1, RCX + 1, RDX + 1, RSI + 1, RDI + 1, RBP + 1, RSP + 1, RIP + 1,
    [16] = R8 + 1, R9 + 1,  R10 + 1, R11 + 1, R12 + 1, R13 + 1, R14 + 1, R15 + 1,
};

const struct architecture architecture_x86_64 = {
    .sp = RSP,
    .fp = RBP,
    .pc = RIP,
    .result = RAX,
    .link = NO_REGISTER,
    .preserved = REGISTER_BIT(RBX) | REGISTER_BIT(RBP) | UINT64_C(0xf) << R12,
    .sample_mask = 0xff01ff,
    .numbers = numbers,
    .decode = decode,
    .follows_call = follows_call,
    .follows_clone = follows_clone,
    .is_start_context = is_start_context,
    .sigreturn_size = sigreturn_size,
    .signal_frame_rule = signal_frame_rule,
};

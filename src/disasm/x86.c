/* x86 instructions, classed by Zydis's category, exact mnemonic and operands. */
#include "disasm/x86.h"

bool x86_take_apart(enum instruction_set isa, const uint8_t *bytes, size_t size, struct x86_parts *out)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, isa == ISA_X86_64 ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                     isa == ISA_X86_64 ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &out->instruction, out->operands));
}

// clang-format off
#define PACKED_CASES(name) \
    case ZYDIS_MNEMONIC_##name##PS: case ZYDIS_MNEMONIC_##name##PD: \
    case ZYDIS_MNEMONIC_V##name##PS: case ZYDIS_MNEMONIC_V##name##PD
#define FLOAT_CASES(name) \
    PACKED_CASES(name): case ZYDIS_MNEMONIC_V##name##PH: \
    case ZYDIS_MNEMONIC_##name##SS: case ZYDIS_MNEMONIC_##name##SD: \
    case ZYDIS_MNEMONIC_V##name##SS: case ZYDIS_MNEMONIC_V##name##SD: case ZYDIS_MNEMONIC_V##name##SH
#define X87_CASES(name) case ZYDIS_MNEMONIC_F##name: case ZYDIS_MNEMONIC_F##name##P: case ZYDIS_MNEMONIC_FI##name

static unsigned traits_of(ZydisMnemonic mnemonic)
{
    switch (mnemonic) {
    FLOAT_CASES(ADD): FLOAT_CASES(SUB): FLOAT_CASES(MIN): FLOAT_CASES(MAX):
    PACKED_CASES(ADDSUB): PACKED_CASES(HADD): PACKED_CASES(HSUB): PACKED_CASES(DP):
    X87_CASES(ADD): X87_CASES(SUB): X87_CASES(SUBR):
        return FP_ARITHMETIC;
    FLOAT_CASES(MUL): X87_CASES(MUL):
        return FP_ARITHMETIC | IS_PRODUCT;
    FLOAT_CASES(DIV): FLOAT_CASES(SQRT): X87_CASES(DIV): X87_CASES(DIVR): case ZYDIS_MNEMONIC_FSQRT:
        return FP_ARITHMETIC | IS_SLOW;
    case ZYDIS_MNEMONIC_DIV: case ZYDIS_MNEMONIC_IDIV:
        return IS_SLOW;
    default:
        return 0;
    }
}

/* Clang's sanitizers trap with ud1, whose operand Zydis takes for a load. */
static bool is_undefined(const ZydisDecodedInstruction *instruction)
{
    return instruction->mnemonic >= ZYDIS_MNEMONIC_UD0 && instruction->mnemonic <= ZYDIS_MNEMONIC_UD2;
}

/* Those that Zydis files with ordinary operations, or that name memory without touching it. */
static bool is_system(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_PAUSE: case ZYDIS_MNEMONIC_LFENCE: case ZYDIS_MNEMONIC_MFENCE: case ZYDIS_MNEMONIC_SFENCE:
    case ZYDIS_MNEMONIC_CPUID: case ZYDIS_MNEMONIC_CLFLUSH: case ZYDIS_MNEMONIC_CLI: case ZYDIS_MNEMONIC_STI:
    case ZYDIS_MNEMONIC_MONITOR: case ZYDIS_MNEMONIC_MWAIT: case ZYDIS_MNEMONIC_XGETBV:
    case ZYDIS_MNEMONIC_XEND: case ZYDIS_MNEMONIC_XABORT:
        return true;
    default:
        break;
    }
    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_SYSCALL: case ZYDIS_CATEGORY_SYSRET: case ZYDIS_CATEGORY_INTERRUPT: case ZYDIS_CATEGORY_SYSTEM:
    case ZYDIS_CATEGORY_IO: case ZYDIS_CATEGORY_VTX: case ZYDIS_CATEGORY_SERIALIZE: case ZYDIS_CATEGORY_WAITPKG:
    case ZYDIS_CATEGORY_CLFLUSHOPT: case ZYDIS_CATEGORY_CLWB: case ZYDIS_CATEGORY_RDRAND: case ZYDIS_CATEGORY_RDSEED:
        return true;
    default:
        return is_undefined(instruction);
    }
}

bool x86_is_hint(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_NOP: case ZYDIS_CATEGORY_WIDENOP: case ZYDIS_CATEGORY_PREFETCH: case ZYDIS_CATEGORY_PREFETCHWT1:
    case ZYDIS_CATEGORY_CLDEMOTE: case ZYDIS_CATEGORY_CET: case ZYDIS_CATEGORY_SMAP:
        return true;
    default:
        return instruction->mnemonic == ZYDIS_MNEMONIC_VZEROUPPER || instruction->mnemonic == ZYDIS_MNEMONIC_VZEROALL;
    }
}

static bool is_fma(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->mnemonic) {
    case ZYDIS_MNEMONIC_VFMULCPH: case ZYDIS_MNEMONIC_VFMULCSH:
        return false;
    case ZYDIS_MNEMONIC_VFCMADDCPH: case ZYDIS_MNEMONIC_VFCMADDCSH: case ZYDIS_MNEMONIC_VDPBF16PS:
    case ZYDIS_MNEMONIC_TDPBF16PS:
        return true;
    default: /* the enumeration is alphabetical; half-precision ones have no FMA category */
        return instruction->meta.category == ZYDIS_CATEGORY_AVX512_4FMAPS ||
               (instruction->mnemonic >= ZYDIS_MNEMONIC_VFMADD132PD && instruction->mnemonic <= ZYDIS_MNEMONIC_VFNMSUBSS);
    }
}
// clang-format on

static enum control_flow flow_of(const ZydisDecodedInstruction *instruction)
{
    if (is_undefined(instruction) || instruction->mnemonic == ZYDIS_MNEMONIC_INT3)
        return FLOW_END;
    if (is_system(instruction))
        return FLOW_NEXT;
    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        return FLOW_BRANCH;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return FLOW_JUMP;
    case ZYDIS_CATEGORY_CALL:
        return FLOW_CALL;
    case ZYDIS_CATEGORY_RET:
        return FLOW_END;
    default:
        return FLOW_NEXT;
    }
}

static enum vector_width register_width(ZydisRegister name)
{
    switch (ZydisRegisterGetClass(name)) {
    case ZYDIS_REGCLASS_MMX:
        return WIDTH_64;
    case ZYDIS_REGCLASS_XMM:
        return WIDTH_128;
    case ZYDIS_REGCLASS_YMM:
        return WIDTH_256;
    case ZYDIS_REGCLASS_ZMM:
    case ZYDIS_REGCLASS_TMM:
        return WIDTH_512;
    default:
        return WIDTH_SCALAR;
    }
}

struct operand_summary {
    bool reads, writes, has_float, has_lone_element;
    enum vector_width width;
};

static struct operand_summary summarise(const struct x86_parts *decoded, struct machine_instruction *out)
{
    struct operand_summary summary = {0};
    for (size_t i = 0; i < decoded->instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        bool is_memory = operand->type == ZYDIS_OPERAND_TYPE_MEMORY;
        if (is_memory ? operand->mem.base == ZYDIS_REGISTER_RIP
                      : operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->imm.is_relative) {
            ZydisCalcAbsoluteAddress(&decoded->instruction, operand, out->address, &out->target);
            out->traits |= is_memory ? HAS_OPERAND : HAS_TARGET;
        }
        enum vector_width width =
            operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? register_width(operand->reg.value) : WIDTH_SCALAR;
        if (!width && (!is_memory || operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN))
            continue;
        summary.width = MAX(summary.width, width);
        summary.reads |= is_memory && operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ;
        summary.writes |= is_memory && operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
        summary.has_float |=
            operand->element_type >= ZYDIS_ELEMENT_TYPE_FLOAT16 && operand->element_type <= ZYDIS_ELEMENT_TYPE_FLOAT80;
        summary.has_lone_element |= operand->element_count == 1 && operand->size <= 64 &&
                                    !(is_memory && operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB);
    }
    return summary;
}

/* Zydis describes it as a move of one integer. */
static bool is_movddup(const ZydisDecodedInstruction *instruction)
{
    return instruction->mnemonic == ZYDIS_MNEMONIC_MOVDDUP || instruction->mnemonic == ZYDIS_MNEMONIC_VMOVDDUP;
}

/* Whether an instruction on XMM registers works on one element. Its operands tell, but for those that Zydis describes
 * otherwise: AVX-512's scalar operations have whole registers, and SSE's interleavings half of one. */
static bool is_scalar(const ZydisDecodedInstruction *instruction, struct operand_summary summary)
{
    ZydisISASet set = instruction->meta.isa_set;
    ZydisMnemonic name = instruction->mnemonic;
    if (set == ZYDIS_ISA_SET_AVX512F_SCALAR || set == ZYDIS_ISA_SET_AVX512DQ_SCALAR ||
        set == ZYDIS_ISA_SET_AVX512ER_SCALAR || set == ZYDIS_ISA_SET_AVX512_FP16_SCALAR ||
        name == ZYDIS_MNEMONIC_VMOVQ || name == ZYDIS_MNEMONIC_VMOVD || name == ZYDIS_MNEMONIC_MOVQ)
        return true;
    bool interleaves = (name >= ZYDIS_MNEMONIC_PUNPCKHBW && name <= ZYDIS_MNEMONIC_PUNPCKLWD) ||
                       (name >= ZYDIS_MNEMONIC_UNPCKHPD && name <= ZYDIS_MNEMONIC_UNPCKLPS);
    return summary.has_lone_element && !instruction->avx.broadcast.mode && !is_movddup(instruction) && !interleaves;
}

/* Most x86 operations may also read memory. Floating-point arithmetic keeps its class then; for the others the load is
 * the larger part. */
static enum instruction_class class_of(const ZydisDecodedInstruction *instruction, struct operand_summary summary)
{
    if (summary.writes)
        return CLASS_STORE;
    if (is_fma(instruction))
        return CLASS_FMA;
    if (traits_of(instruction->mnemonic) & FP_ARITHMETIC)
        return CLASS_FP;
    if (summary.reads)
        return CLASS_LOAD;
    ZydisInstructionCategory category = instruction->meta.category;
    bool is_float = summary.has_float || category == ZYDIS_CATEGORY_X87_ALU || category == ZYDIS_CATEGORY_FCMOV ||
                    category == ZYDIS_CATEGORY_LOGICAL_FP || is_movddup(instruction) ||
                    instruction->mnemonic == ZYDIS_MNEMONIC_ROUNDSD || instruction->mnemonic == ZYDIS_MNEMONIC_ROUNDSS;
    return is_float ? CLASS_FP : CLASS_ALU;
}

bool x86_decode(enum instruction_set isa, const uint8_t *bytes, size_t size, struct machine_instruction *out)
{
    struct x86_parts decoded;
    if (!x86_take_apart(isa, bytes, size, &decoded))
        return false;
    const ZydisDecodedInstruction *instruction = &decoded.instruction;
    struct operand_summary summary = summarise(&decoded, out);
    out->size = instruction->length;
    out->flow = flow_of(instruction);
    if (is_system(instruction) || x86_is_hint(instruction)) {
        bool is_padding = instruction->mnemonic == ZYDIS_MNEMONIC_NOP || instruction->mnemonic == ZYDIS_MNEMONIC_INT3;
        out->class = CLASS_OTHER;
        out->traits |= is_padding ? IS_PADDING : is_system(instruction) ? IS_SLOW : 0;
    } else if (out->flow != FLOW_NEXT) {
        out->class = CLASS_CONTROL;
    } else {
        out->class = class_of(instruction, summary);
        out->traits |= traits_of(instruction->mnemonic) | (summary.reads ? READS_MEMORY : 0) |
                       (out->class == CLASS_FMA ? FP_ARITHMETIC : 0);
        out->width = summary.width == WIDTH_128 && is_scalar(instruction, summary) ? WIDTH_SCALAR : summary.width;
    }
    return true;
}

#include "decode.h"

#include "zydis.h"

/* Valgrind's: four rotations that cancel out, then `xchg rbx, rbx`. */
static const uint8_t client_request[MAX_INSTRUCTION_BYTES] = "\x48\xc1\xc7\x03\x48\xc1\xc7\x0d\x48\xc1\xc7\x3d"
                                                             "\x48\xc1\xc7\x33\x48\x87\xdb";

bool is_within_reach(uint64_t address)
{
    const int64_t reach = INT32_MAX - (1 << 20);
    int64_t distance = (int64_t)(address - (uint64_t)block_code.next);
    return distance > -reach && distance < reach;
}

static bool sets_all_flags(ZydisMnemonic mnemonic)
{
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
    case ZYDIS_MNEMONIC_CMP:
    case ZYDIS_MNEMONIC_NEG:
    case ZYDIS_MNEMONIC_TEST:
    case ZYDIS_MNEMONIC_AND:
    case ZYDIS_MNEMONIC_OR:
    case ZYDIS_MNEMONIC_XOR:
    case ZYDIS_MNEMONIC_COMISD:
    case ZYDIS_MNEMONIC_COMISS:
    case ZYDIS_MNEMONIC_UCOMISD:
    case ZYDIS_MNEMONIC_UCOMISS:
    case ZYDIS_MNEMONIC_VCOMISD:
    case ZYDIS_MNEMONIC_VCOMISS:
    case ZYDIS_MNEMONIC_VUCOMISD:
    case ZYDIS_MNEMONIC_VUCOMISS:
        return true;
    default:
        return false;
    }
}

static const char *objection_to(const ZydisDecodedInstruction *decoded)
{
    const char *uses_gs = "the program uses the GS segment, which counting needs for itself";
    bool is_one_byte_opcode = decoded->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT;
    if (decoded->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_GS)
        return uses_gs;
    if (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return "a far branch, as into 32-bit code, cannot be counted";
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_RDGSBASE:
    case ZYDIS_MNEMONIC_WRGSBASE:
    case ZYDIS_MNEMONIC_LGS:
        return uses_gs;
    case ZYDIS_MNEMONIC_MOV:
        return is_one_byte_opcode && decoded->opcode == 0x8e && decoded->raw.modrm.reg == 5 ? uses_gs : NULL;
    case ZYDIS_MNEMONIC_POP:
        return is_one_byte_opcode || decoded->opcode != 0xa9 ? NULL : uses_gs;
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
        return "a far branch, as into 32-bit code, cannot be counted";
    case ZYDIS_MNEMONIC_INT:
        if (decoded->raw.imm[0].value.u != 0x80)
            return NULL;
        __attribute__((fallthrough));
    case ZYDIS_MNEMONIC_SYSENTER:
        return "a 32-bit system call cannot be counted";
    default:
        return NULL;
    }
}

static enum instruction_kind classify_repeat(const ZydisDecodedInstruction *decoded, struct instruction *out)
{
    if (decoded->meta.category != ZYDIS_CATEGORY_STRINGOP ||
        !(decoded->attributes & (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE)))
        return INSTRUCTION_PLAIN;
    bool compares = (decoded->opcode & 0xf6) == 0xa6; /* cmps and scas */
    if (compares)
        out->condition = decoded->attributes & ZYDIS_ATTRIB_HAS_REPNE ? REPEAT_WHILE_UNEQUAL : REPEAT_WHILE_EQUAL;
    return INSTRUCTION_REPEAT;
}

static enum instruction_kind classify(const ZydisDecodedInstruction *decoded, struct instruction *out)
{
    bool is_direct = decoded->raw.imm[0].is_relative;
    if (is_direct)
        out->target = out->address + decoded->length + decoded->raw.imm[0].value.s;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return is_direct ? INSTRUCTION_JUMP : INSTRUCTION_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return is_direct ? INSTRUCTION_CALL : INSTRUCTION_INDIRECT_CALL;
    case ZYDIS_MNEMONIC_RET:
        out->target = decoded->raw.imm[0].size ? (uint16_t)decoded->raw.imm[0].value.u : 0;
        return INSTRUCTION_RETURN;
    case ZYDIS_MNEMONIC_XBEGIN:
        return INSTRUCTION_TRANSACTION;
    case ZYDIS_MNEMONIC_SYSCALL:
        return INSTRUCTION_SYSCALL;
    case ZYDIS_MNEMONIC_CPUID:
        return INSTRUCTION_CPUID;
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
        return INSTRUCTION_TRAP;
    default:
        break;
    }
    if (!is_direct)
        return classify_repeat(decoded, out);
    if (decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
        return INSTRUCTION_INVALID; /* Knights Corner's branches */
    out->condition = decoded->opcode % 16;
    return decoded->opcode >= 0xe0 ? INSTRUCTION_RCX_BRANCH : INSTRUCTION_BRANCH;
}

static void read_extensions(const ZydisDecodedInstruction *decoded, struct instruction *out)
{
    if (decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
        decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW) {
        out->extends_index = decoded->raw.rex.X;
        out->extends_base = decoded->raw.rex.B;
        return;
    }
    /* VEX, XOP and EVEX have them inverted in their second byte; the two-byte VEX has none. */
    const uint8_t *prefix = out->bytes + decoded->raw.prefix_count;
    out->extends_index = prefix[0] != 0xc5 && !(prefix[1] & 0x40);
    out->extends_base = prefix[0] != 0xc5 && !(prefix[1] & 0x20);
}

static uint8_t general_register(ZydisRegister reg)
{
    if (reg != ZYDIS_REGISTER_NONE && (reg < ZYDIS_REGISTER_RAX || reg > ZYDIS_REGISTER_R15))
        reg = zydis.enclosing_register(ZYDIS_MACHINE_MODE_LONG_64, reg);
    return reg >= ZYDIS_REGISTER_RAX && reg <= ZYDIS_REGISTER_R15 ? reg - ZYDIS_REGISTER_RAX : NO_REGISTER;
}

/* One that ModRM can name in place of RIP without any change to the prefix. No instruction uses all four. */
static uint8_t find_spare_register(const struct instruction *instruction, const ZydisDecodedOperand *operands,
                                   unsigned count)
{
    unsigned used = 0;
    for (unsigned i = 0; i < count; i++) {
        unsigned reg =
            operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER ? general_register(operands[i].reg.value) : NO_REGISTER;
        used |= reg < GENERAL_REGISTERS ? 1U << reg : 0;
    }
    unsigned candidates = 1U << RBX | 1U << RBP | 1U << RSI | 1U << RDI;
    return __builtin_ctz((instruction->extends_base ? candidates << 8 : candidates) & ~used);
}

static bool touches_memory(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_NOP:
    case ZYDIS_CATEGORY_WIDENOP:
    case ZYDIS_CATEGORY_PREFETCH:
    case ZYDIS_CATEGORY_PREFETCHWT1:
    case ZYDIS_CATEGORY_CLFLUSHOPT:
    case ZYDIS_CATEGORY_CLWB:
        return false;
    default:
        return decoded->mnemonic != ZYDIS_MNEMONIC_CLFLUSH;
    }
}

static void add_access(struct instruction *out, struct access access)
{
    if (out->access_count < MAX_ACCESSES)
        out->accesses[out->access_count++] = access;
}

static void find_accesses(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operand,
                          struct instruction *out)
{
    bool is_scattered = operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB;
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || (operand->mem.type != ZYDIS_MEMOP_TYPE_MEM && !is_scattered))
        return;
    struct access access = {.operand = {general_register(operand->mem.base), general_register(operand->mem.index),
                                        operand->mem.scale, out->has_32_bit_addresses,
                                        (int32_t)operand->mem.disp.value},
                            .size = MAX(1, MIN(operand->size / 8, 64)),
                            .is_write = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
                            .is_rip_relative = operand->mem.base == ZYDIS_REGISTER_RIP,
                            .is_thread_local = operand->mem.segment == ZYDIS_REGISTER_FS,
                            .is_scattered = is_scattered};
    if (operand->mem.disp.value != access.operand.displacement) { /* movabs */
        access.is_rip_relative = true;
        out->target = operand->mem.disp.value;
    }
    if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN && access.operand.base == RSP) {
        access.operand.is_32_bit = false;
        access.operand.displacement = access.is_write ? -access.size : 0;
    }
    /* Callgrind takes a change in place as one write, but an atomic one as a read and then that. */
    bool is_atomic = decoded->attributes & ZYDIS_ATTRIB_HAS_LOCK || decoded->mnemonic == ZYDIS_MNEMONIC_XCHG;
    if (is_atomic && decoded->mnemonic != ZYDIS_MNEMONIC_CMPXCHG) {
        struct access read = access;
        read.is_write = false;
        add_access(out, read);
    }
    add_access(out, access);
}

static void decode_operands(const ZydisDecoderContext *context, const ZydisDecodedInstruction *decoded,
                            struct instruction *out, bool wants_accesses)
{
    bool needs_spare = out->is_rip_relative && out->kind == INSTRUCTION_PLAIN && !is_within_reach(out->target) &&
                       (out->target > INT32_MAX || out->extends_index || out->length == ZYDIS_MAX_INSTRUCTION_LENGTH);
    bool may_access = decoded->raw.modrm.mod != 3 || decoded->meta.category != ZYDIS_CATEGORY_BINARY;
    if (!needs_spare && !(wants_accesses && may_access))
        return;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    zydis.decode_operands(&zydis.decoder, context, decoded, operands, decoded->operand_count);
    if (needs_spare)
        out->spare_register = find_spare_register(out, operands, decoded->operand_count);
    if (!wants_accesses || !touches_memory(decoded))
        return;
    /* Zydis lists a destination first, but it is written last. */
    for (int pass = 0; pass < 2; pass++)
        for (unsigned i = 0; i < decoded->operand_count; i++)
            if (!(operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == !pass)
                find_accesses(decoded, &operands[i], out);
}

void decode_instruction(struct instruction *out, const uint8_t *bytes, size_t size, uint64_t address,
                        bool wants_accesses)
{
    *out = (struct instruction){.bytes = bytes, .address = address, .spare_register = NO_REGISTER};
    if (size >= sizeof client_request && memcmp(bytes, client_request, sizeof client_request) == 0) {
        out->kind = INSTRUCTION_CLIENT_REQUEST;
        out->length = sizeof client_request;
        return;
    }
    ZydisDecoderContext context;
    ZydisDecodedInstruction decoded;
    ZyanStatus status = zydis.decode_instruction(&zydis.decoder, &context, bytes, size, &decoded);
    if (!ZYAN_SUCCESS(status)) {
        out->kind = status == ZYDIS_STATUS_NO_MORE_DATA ? INSTRUCTION_CUT_SHORT : INSTRUCTION_INVALID;
        return;
    }
    out->length = decoded.length;
    out->sets_all_flags = sets_all_flags(decoded.mnemonic);
    out->is_thread_local = decoded.attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS;
    out->has_32_bit_addresses = decoded.address_width == 32;
    if (decoded.attributes & ZYDIS_ATTRIB_HAS_MODRM) {
        out->modrm_offset = decoded.raw.modrm.offset;
        out->is_rip_relative = decoded.raw.modrm.mod == 0 && decoded.raw.modrm.rm == 5 && decoded.raw.disp.size;
        read_extensions(&decoded, out);
    }
    if (out->is_rip_relative)
        out->target = address + decoded.length + decoded.raw.disp.value;
    if (decoded.mnemonic == ZYDIS_MNEMONIC_LEA || decoded.mnemonic == ZYDIS_MNEMONIC_MOV)
        out->constant = decoded.mnemonic == ZYDIS_MNEMONIC_LEA ? out->target : decoded.raw.imm[0].value.u;
    out->kind = classify(&decoded, out);
    out->objection = objection_to(&decoded);
    if (out->has_32_bit_addresses && (out->is_rip_relative || out->kind == INSTRUCTION_REPEAT))
        out->objection = "this use of 32-bit addresses cannot be counted";
    if (out->objection)
        out->kind = INSTRUCTION_UNSUPPORTED;
    else
        decode_operands(&context, &decoded, out, wants_accesses);
}

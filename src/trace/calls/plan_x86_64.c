/* The first five bytes become a jump. If something branches into them, or the function is shorter, the first two become
 * a short jump to padding nearby, which gets the long one. */
#include "base/cursor.h"
#include "trace/calls/planner.h"

#include <Zydis/Zydis.h>

enum {
    JUMP = 0xe9,
    SHORT_JUMP = 0xeb,
    JUMP_BYTES = 5,
    SHORT_JUMP_BYTES = 2,
    AROUND = 160,          /* on either side of the entry: more than a short jump reaches */
    MAX_LEAD_IN = 1 << 20, /* of a neighbour, which is decoded from its start */
    SELF_LITERAL = TRAMPOLINE_BYTES - 24,
    RETURN_LITERAL = TRAMPOLINE_BYTES - 16,
    ENTRY_LITERAL = TRAMPOLINE_BYTES - 8,
};

enum byte_trait {
    IS_ENTERED = 1, /* by a branch, or as a function */
    IS_PADDING = 2, /* that never runs */
    IS_UNKNOWN = 4,
};

struct surroundings {
    uint64_t start;
    uint8_t traits[2 * AROUND];
};

void planner_clear(struct planner *planner)
{
    id_map_clear(&planner->patched);
    g_free(planner->far_targets);
}

static bool decode(const struct planner *planner, uint64_t address, ZydisDecodedInstruction *instruction)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    size_t size = 0;
    const uint8_t *bytes = elf_image_bytes_at(planner->image, address, &size);
    return bytes && ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, instruction));
}

static uint64_t target_of(const ZydisDecodedInstruction *instruction, uint64_t address)
{
    return address + instruction->length + instruction->raw.imm[0].value.s;
}

static bool ends_flow(const ZydisDecodedInstruction *instruction)
{
    return instruction->mnemonic == ZYDIS_MNEMONIC_RET || instruction->mnemonic == ZYDIS_MNEMONIC_JMP ||
           instruction->mnemonic == ZYDIS_MNEMONIC_UD2;
}

/* Hand-written code jumps past the first instruction of other functions. Any bytes that look like a long branch count,
 * which is far quicker than decoding, and seldom wrong. */
static void find_far_targets(struct planner *planner, uint64_t address)
{
    GElf_Phdr segment = {0};
    for (int i = 0; gelf_getphdr(elf_image_elf(planner->image), i, &segment); i++)
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            break;
    size_t size = 0;
    const uint8_t *code = elf_image_bytes_at(planner->image, segment.p_vaddr, &size);
    size = code ? size : 0;
    g_free(planner->far_targets);
    uint8_t *bits = planner->far_targets = g_malloc0(size / 8 + 1);
    planner->code_start = segment.p_vaddr;
    planner->code_end = segment.p_vaddr + size;
    for (size_t i = 1; i + JUMP_BYTES <= size; i++) {
        if (code[i] != JUMP && (code[i - 1] != 0x0f || code[i] >> 4 != 8))
            continue;
        size_t target = i + JUMP_BYTES + (size_t)(int32_t)load_u32(code + i + 1);
        if (target < size)
            bits[target / 8] |= 1 << target % 8;
    }
}

static void mark(struct surroundings *around, uint64_t start, uint64_t end, enum byte_trait trait)
{
    for (uint64_t at = MAX(start, around->start); at < MIN(end, around->start + sizeof around->traits); at++)
        around->traits[at - around->start] |= trait;
}

/* A jump table may lead to a nop, but not to one of those that align what follows. Returns `is_dead` after it. */
static bool survey_extent(const struct planner *planner, struct surroundings *around,
                          const struct function_extent *extent, bool is_dead)
{
    uint64_t end = MIN(extent->end, around->start + sizeof around->traits);
    if (end - extent->start > MAX_LEAD_IN) {
        mark(around, extent->start, end, IS_UNKNOWN);
        return false;
    }
    if (extent->source != EXTENT_GAP) {
        mark(around, extent->start, extent->start + 1, IS_ENTERED);
        is_dead = false;
    }
    ZydisDecodedInstruction instruction;
    for (uint64_t at = extent->start, padding = at; at < end; at += instruction.length) {
        if (!decode(planner, at, &instruction)) {
            mark(around, at, end, IS_UNKNOWN);
            return false;
        }
        uint64_t next = at + instruction.length;
        if (instruction.raw.imm[0].is_relative)
            mark(around, target_of(&instruction, at), target_of(&instruction, at) + 1, IS_ENTERED);
        if (instruction.mnemonic != ZYDIS_MNEMONIC_NOP && instruction.mnemonic != ZYDIS_MNEMONIC_INT3) {
            is_dead = ends_flow(&instruction);
            padding = next;
        } else if (is_dead && next % 16 == 0) {
            mark(around, padding, next, IS_PADDING);
        }
    }
    return is_dead;
}

static void survey(struct planner *planner, uint64_t entry, struct surroundings *around)
{
    if (entry < planner->code_start || entry >= planner->code_end)
        find_far_targets(planner, entry);
    *around = (struct surroundings){.start = entry - MIN(entry, AROUND)};
    bool is_dead = false;
    struct function_extent extent;
    for (uint64_t at = around->start; at < around->start + sizeof around->traits;) {
        bool is_code = function_bounds_around(planner->bounds, at, &extent) && extent.end > at;
        is_dead = is_code && survey_extent(planner, around, &extent, is_dead);
        if (!is_code)
            mark(around, at, at + 1, IS_UNKNOWN);
        at = is_code ? extent.end : at + 1;
    }
    for (size_t i = 0; i < sizeof around->traits; i++) {
        uint64_t offset = around->start + i - planner->code_start;
        if (offset < planner->code_end - planner->code_start && planner->far_targets[offset / 8] >> offset % 8 & 1)
            around->traits[i] |= IS_ENTERED;
        if (id_map_get(&planner->patched, around->start + i, 0) != NO_ID)
            around->traits[i] |= IS_UNKNOWN;
    }
    /* Padding that something branches into runs on to its end. */
    for (size_t i = 1; i < sizeof around->traits; i++)
        if (around->traits[i] & IS_PADDING && around->traits[i - 1] & IS_PADDING)
            around->traits[i] |= around->traits[i - 1] & IS_ENTERED;
}

static bool is_padding(const struct surroundings *around, uint64_t start, uint64_t end)
{
    for (uint64_t at = start; at < end; at++)
        if (at < around->start || around->traits[at - around->start] != IS_PADDING)
            return false;
    return true;
}

static void put_relative(struct assembly *out, const uint8_t *opcode, size_t size, uint64_t target)
{
    assemble(out, opcode, size);
    assemble_fixup(out, out->size, FIXUP_X86_RELATIVE, target);
    out->size += sizeof(uint32_t);
}

/* `push` or `jmp`, by its ModRM byte, of a word in the trampoline. */
static void put_with_literal(struct assembly *out, uint8_t modrm, size_t literal)
{
    uint32_t displacement = (uint32_t)(literal - out->size - 6);
    assemble(out, (uint8_t[]){0xff, modrm}, 2);
    assemble(out, &displacement, sizeof displacement);
}

static bool put_displaced(struct assembly *out, const ZydisDecodedInstruction *instruction, const uint8_t *bytes,
                          uint64_t address)
{
    bool is_call = instruction->mnemonic == ZYDIS_MNEMONIC_CALL;
    bool has_modrm = instruction->attributes & ZYDIS_ATTRIB_HAS_MODRM;
    uint64_t next = address + instruction->length;
    if (is_call) { /* its callee must see the real return address */
        assemble_fixup(out, RETURN_LITERAL, FIXUP_ABSOLUTE, next);
        put_with_literal(out, 0x35, RETURN_LITERAL);
    }
    if (instruction->raw.imm[0].is_relative) {
        bool is_conditional = (instruction->opcode & 0xf0) == 0x70 || (instruction->opcode & 0xf0) == 0x80;
        put_relative(out, (uint8_t[]){is_conditional ? 0x0f : JUMP, 0x80 | instruction->opcode % 16},
                     1 + is_conditional, target_of(instruction, address));
        return is_conditional || is_call || instruction->mnemonic == ZYDIS_MNEMONIC_JMP;
    }
    uint8_t *copy = out->probe->code + out->size;
    if (has_modrm && instruction->raw.modrm.mod == 0 && instruction->raw.modrm.rm == 5)
        assemble_fixup(out, out->size + instruction->raw.disp.offset, FIXUP_X86_RELATIVE,
                       address + instruction->raw.disp.offset + sizeof(uint32_t) + instruction->raw.disp.value);
    assemble(out, bytes, instruction->length);
    if (is_call)
        copy[instruction->raw.modrm.offset] += 2 << 3; /* to a jump */
    return !is_call || instruction->raw.modrm.rm != 4; /* which might go by the stack pointer */
}

static bool write_trampoline(const struct planner *planner, const struct surroundings *around, struct probe_plan *probe,
                             size_t patch_size)
{
    struct assembly out = {probe, TRAMPOLINE_PROBE_BYTES};
    probe->fixup_count = 0;
    assemble_fixup(&out, SELF_LITERAL, FIXUP_SELF, 0);
    put_with_literal(&out, 0x35, SELF_LITERAL);
    assemble_fixup(&out, ENTRY_LITERAL, FIXUP_ENTRY, 0);
    put_with_literal(&out, 0x25, ENTRY_LITERAL);
    probe->resumption = (uint8_t)out.size;

    uint64_t end = probe->function + patch_size;
    for (uint64_t at = probe->function; at < end; at++)
        if (around->traits[at - around->start] & (IS_UNKNOWN | (at > probe->function ? IS_ENTERED : 0)))
            return false;
    ZydisDecodedInstruction instruction;
    uint64_t at = probe->function;
    for (; at < end; at += instruction.length) {
        if (!decode(planner, at, &instruction) ||
            !put_displaced(&out, &instruction, elf_image_bytes_at(planner->image, at, &(size_t){0}), at))
            return false;
        if (instruction.mnemonic == ZYDIS_MNEMONIC_CALL)
            return at + instruction.length >= end;
        if (ends_flow(&instruction))
            return is_padding(around, at + instruction.length, end);
    }
    put_relative(&out, (uint8_t[]){JUMP}, 1, at);
    return true;
}

static struct patch take_bytes(struct planner *planner, uint64_t address, size_t size)
{
    struct patch patch = {address, (uint8_t)size, size == JUMP_BYTES, .new_bytes = {JUMP}};
    memcpy(patch.old_bytes, elf_image_bytes_at(planner->image, address, &(size_t){0}), size);
    for (size_t i = 0; i < size; i++)
        id_map_set(&planner->patched, address + i, 0, 0);
    return patch;
}

const char *plan_x86_64(struct planner *planner, struct probe_plan *probe)
{
    struct surroundings around;
    survey(planner, probe->function, &around);
    if (write_trampoline(planner, &around, probe, JUMP_BYTES)) {
        probe->entry = take_bytes(planner, probe->function, JUMP_BYTES);
        return NULL;
    }
    uint64_t from = probe->function + SHORT_JUMP_BYTES;
    bool is_movable = write_trampoline(planner, &around, probe, SHORT_JUMP_BYTES);
    /* Behind it first: a short function that follows may need the padding ahead. */
    for (int distance = INT8_MIN; is_movable && distance <= INT8_MAX; distance++)
        if (distance + JUMP_BYTES <= -SHORT_JUMP_BYTES || distance >= 0)
            if (is_padding(&around, from + distance, from + distance + JUMP_BYTES)) {
                probe->pad = take_bytes(planner, from + distance, JUMP_BYTES);
                probe->entry = take_bytes(planner, probe->function, SHORT_JUMP_BYTES);
                memcpy(probe->entry.new_bytes, (uint8_t[]){SHORT_JUMP, (uint8_t)distance}, SHORT_JUMP_BYTES);
                return NULL;
            }
    return "there is no room for a jump at its entry";
}

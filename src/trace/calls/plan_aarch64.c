/* One instruction becomes a branch. */
#include "base/bits.h"
#include "base/cursor.h"
#include "trace/calls/planner.h"

enum {
    BRANCH = 0x14000000,
    LITERAL = TRAMPOLINE_BYTES - 16, /* an address that the displaced instruction needs */
    ENTRY_LITERAL = TRAMPOLINE_BYTES - 8,
    SCRATCH = 17, /* any call may change x16 and x17 */
    LINK = 30,
};

static void put(struct assembly *out, uint32_t instruction)
{
    assemble(out, &instruction, sizeof instruction);
}

static void put_branch(struct assembly *out, uint64_t target)
{
    assemble_fixup(out, out->size, FIXUP_ARM_BRANCH, target);
    put(out, BRANCH);
}

static void put_load(struct assembly *out, unsigned reg, size_t literal)
{
    put(out, 0x58000000 | (uint32_t)(literal - out->size) / 4 << 5 | reg);
}

static void put_address(struct assembly *out, unsigned reg, uint64_t address)
{
    assemble_fixup(out, LITERAL, FIXUP_ABSOLUTE, address);
    put_load(out, reg, LITERAL);
}

/* It is taken to a branch that follows the way back. */
static void put_conditional(struct assembly *out, uint32_t instruction, uint64_t address, unsigned bits)
{
    put(out, (instruction & ~(((1U << bits) - 1) << 5)) | 2 << 5);
    put_branch(out, address + 4);
    put_branch(out, address + 4 * signed_field(instruction, 5, bits));
}

static bool put_displaced(struct assembly *out, uint32_t instruction, uint64_t address)
{
    if ((instruction & 0x7c000000) == BRANCH) {
        if (instruction >> 31)
            put_address(out, LINK, address + 4);
        put_branch(out, address + 4 * signed_field(instruction, 0, 26));
    } else if ((instruction & 0x7e000000) == 0x34000000 || instruction >> 24 == 0x54) { /* cbz, cbnz, b.cond */
        put_conditional(out, instruction, address, 19);
    } else if ((instruction & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
        put_conditional(out, instruction, address, 14);
    } else if ((instruction & 0x1f000000) == 0x10000000) { /* adr, adrp */
        uint64_t distance = signed_field(instruction, 5, 19) * 4 + (instruction >> 29 & 3);
        put_address(out, instruction & 31,
                    instruction >> 31 ? (address & -4096) + distance * 4096 : address + distance);
    } else if ((instruction & 0x3b000000) == 0x18000000) { /* a load of a literal */
        static const uint32_t through_register[8] = {0xb9400000, 0xbd400000, 0xf9400000, 0xfd400000,
                                                     0xb9800000, 0x3dc00000, 0xf9800000, 0xf9800000};
        put_address(out, SCRATCH, address + 4 * signed_field(instruction, 5, 19));
        put(out,
            through_register[instruction >> 30 << 1 | (instruction >> 26 & 1)] | SCRATCH << 5 | (instruction & 31));
    } else if ((instruction & 0xfe600000) == 0xd6200000) { /* blr and its kin */
        return false;
    } else {
        put(out, instruction);
    }
    put_branch(out, address + 4);
    return true;
}

const char *plan_aarch64(const struct planner *planner, struct probe_plan *probe)
{
    size_t size = 0;
    const uint8_t *code = elf_image_bytes_at(planner->image, probe->function, &size);
    if (!code || size < sizeof(uint32_t))
        return "its code is not in the file";
    /* A landing pad may go too: a page whose protection has been set again is no longer guarded. */
    probe->entry = (struct patch){probe->function, sizeof(uint32_t), true, .new_bytes = {0, 0, 0, BRANCH >> 24}};
    memcpy(probe->entry.old_bytes, code, sizeof(uint32_t));
    struct assembly out = {probe, TRAMPOLINE_PROBE_BYTES};
    put(&out, 0x10000000 | (-(uint32_t)TRAMPOLINE_PROBE_BYTES / 4 & 0x7ffff) << 5 | 16); /* adr x16, the probe */
    assemble_fixup(&out, ENTRY_LITERAL, FIXUP_ENTRY, 0);
    put_load(&out, SCRATCH, ENTRY_LITERAL);
    put(&out, 0xd61f0000 | SCRATCH << 5); /* br */
    probe->resumption = (uint8_t)out.size;
    return put_displaced(&out, load_u32(code), probe->function) ? NULL : "its first instruction cannot be moved";
}

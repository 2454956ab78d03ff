/* Encodings are from the A64 index of the Arm Architecture Reference Manual. Only those that can move the stack
 * pointer, a return address or the flow of control are told apart. */
#include "base/bits.h"
#include "base/cursor.h"
#include "unwind/architecture.h"

enum {
    X0 = 0,
    X16 = 16,
    X17 = 17,
    X19 = 19,
    FP = 29,
    LR = 30,
    SP = 31,
    ZR = 31,
    PC = 32
};

#define MOV_X8(number) (0xd2800008U | (number) << 5)
#define SVC_0 0xd4000001U
#define NOP 0xd503201fU
#define CMP_X0_0 0xf100001fU

static uint32_t word_at(const struct elf_image *image, uint64_t elf_vaddr)
{
    const uint8_t *bytes = code_bytes(image, elf_vaddr, 4);
    return bytes ? load_u32(bytes) : 0;
}

static unsigned field(uint32_t word, unsigned low, unsigned width)
{
    return word >> low & ((1U << width) - 1);
}

static bool is_call(uint32_t word)
{
    return (word & 0xfc000000) == 0x94000000 || (word & 0xfefff000) == 0xd63f0000; /* bl; blr and blraa */
}

static void clobber(struct instruction *out, unsigned reg, bool may_be_sp)
{
    if (reg != ZR || may_be_sp)
        out->clobbered |= REGISTER_BIT(reg);
}

/* PLT stubs and linker veneers jump through x16 or x17. So may a switch, after it has indexed its table. */
static bool is_veneer_jump(unsigned reg, uint32_t previous)
{
    bool adds_register = (previous & 0x7f000000) == 0x0b000000;
    bool loads_by_index = (previous & 0x3b200c00) == 0x38200800;
    return (reg == X16 || reg == X17) && !adds_register && !loads_by_index;
}

static void decode_branch(uint32_t word, uint32_t previous, struct instruction *out)
{
    if (is_call(word)) {
        out->flow = FLOW_CALL;
        out->distance = (word & 0xfc000000) == 0x94000000 ? signed_field(word, 0, 26) * 4 : 0; /* bl */
    } else if ((word & 0xfc000000) == 0x14000000) {                                            /* b */
        out->flow = FLOW_JUMP;
        out->distance = signed_field(word, 0, 26) * 4;
    } else if ((word & 0xff000000) == 0x54000000 || (word & 0x7c000000) == 0x34000000) { /* b.cond; cbz and tbz */
        out->flow = FLOW_BRANCH;
        out->distance = signed_field(word, 5, (word & 0x7e000000) == 0x36000000 ? 14 : 19) * 4;
    } else if ((word & 0xfffffc1f) == 0xd65f0000) { /* ret */
        out->flow = FLOW_RETURN;
        out->link = field(word, 5, 5);
    } else if ((word & 0xfffffbff) == 0xd65f0bff) { /* retaa and retab */
        out->flow = FLOW_RETURN;
    } else if ((word & 0xfe000000) == 0xd6000000) { /* br */
        out->flow = is_veneer_jump(field(word, 5, 5), previous) ? FLOW_TAIL_CALL : FLOW_UNKNOWN;
    } else if ((word & 0xff000000) == 0xd4000000 && word != SVC_0) { /* brk and hlt */
        out->flow = FLOW_UNKNOWN;
    } else if ((word & 0xfff00000) == 0xd5300000) { /* mrs */
        clobber(out, field(word, 0, 5), false);
    }
}

static void add_transfer(struct instruction *out, bool is_load, bool is_whole, unsigned reg, unsigned base,
                         int32_t offset)
{
    if (is_whole && reg != ZR)
        instruction_add(out, is_load ? EFFECT_LOAD : EFFECT_STORE, reg, base, offset);
    else if (is_load)
        clobber(out, reg, false);
}

static void decode_pair(uint32_t word, struct instruction *out)
{
    unsigned base = field(word, 5, 5);
    unsigned size = field(word, 30, 2);
    unsigned mode = field(word, 23, 2); /* 1 is post-indexed, 3 is pre-indexed */
    bool is_vector = field(word, 26, 1);
    int32_t offset = signed_field(word, 15, 7) * (is_vector ? 4 << size : size == 2 ? 8 : 4);
    if (!is_vector) {
        const unsigned regs[] = {field(word, 0, 5), field(word, 10, 5)};
        for (unsigned i = 0; i < 2; i++) {
            unsigned which = regs[0] == base ? 1 - i : i; /* the base is overwritten last */
            add_transfer(out, field(word, 22, 1), size == 2, regs[which], base,
                         (mode == 1 ? 0 : offset) + 8 * (int32_t)which);
        }
    }
    if (mode & 1)
        instruction_add(out, EFFECT_SET, base, base, offset);
}

static void decode_memory(uint32_t word, struct instruction *out)
{
    unsigned reg = field(word, 0, 5);
    unsigned base = field(word, 5, 5);
    unsigned operation = field(word, 22, 2);
    bool is_wide = field(word, 30, 2) == 3;
    bool is_general = !field(word, 26, 1) && !(is_wide && operation == 2); /* neither a vector nor a prefetch */
    if ((word & 0x3a000000) == 0x28000000) {
        decode_pair(word, out);
    } else if ((word & 0x3b000000) == 0x39000000) { /* scaled offset */
        if (is_general)
            add_transfer(out, operation, is_wide, reg, base, (int32_t)field(word, 10, 12) * 8);
    } else if ((word & 0x3b200000) == 0x38000000) { /* unscaled offset, indexed as pairs are */
        unsigned mode = field(word, 10, 2);
        int32_t offset = signed_field(word, 12, 9);
        if (is_general)
            add_transfer(out, operation, is_wide, reg, base, mode == 1 ? 0 : offset);
        if (mode & 1)
            instruction_add(out, EFFECT_SET, base, base, offset);
    } else if ((word & 0xbe800000) == 0x0c800000) { /* ld1 and its kin, post-indexed */
        clobber(out, base, true);
    } else if (is_general && (operation || (word & 0x3b000000) == 0x18000000)) { /* any other load */
        clobber(out, reg, false);
    }
}

static void decode_arithmetic(uint32_t word, struct instruction *out)
{
    unsigned reg = field(word, 0, 5);
    if ((word & 0xbf800000) == 0x91000000) { /* add and sub of an immediate */
        int32_t amount = (int32_t)field(word, 10, 12) << (field(word, 22, 1) * 12);
        instruction_add(out, EFFECT_SET, reg, field(word, 5, 5), field(word, 30, 1) ? -amount : amount);
    } else if ((word & 0xffe0ffe0) == 0xaa0003e0 && reg != ZR && field(word, 16, 5) != ZR) { /* mov */
        instruction_add(out, EFFECT_SET, reg, field(word, 16, 5), 0);
    } else if ((word & 0xffffc01f) != (0xdac10000 | LR) && (word & 0xfffffbff) != 0xdac143fe) {
        /* Signing the return address, or taking the signature off, leaves it the same address. */
        bool adds_extended = (word & 0x3f200000) == 0x0b200000;
        bool masks = (word & 0x1f800000) == 0x12000000 && field(word, 29, 2) != 3;
        clobber(out, reg, adds_extended || masks);
    }
}

static struct instruction decode(const struct elf_image *image, uint64_t elf_vaddr)
{
    uint32_t word = word_at(image, elf_vaddr);
    struct instruction out = {.size = 4, .flow = FLOW_NEXT, .link = LR, .is_padding = !word || word == NOP};
    if (word >> 16 == 0 || elf_vaddr % 4)
        out.flow = FLOW_UNKNOWN;
    else if ((word & 0x1c000000) == 0x14000000)
        decode_branch(word, word_at(image, elf_vaddr - 4), &out);
    else if ((word & 0x0a000000) == 0x08000000)
        decode_memory(word, &out);
    else if ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000)
        decode_arithmetic(word, &out);
    else if ((word & 0xffa0f000) == 0x04205000) /* addvl and addpl */
        clobber(&out, field(word, 0, 5), true);
    return out;
}

static bool follows_call(const struct elf_image *image, uint64_t elf_vaddr)
{
    return elf_vaddr % 4 == 0 && is_call(word_at(image, elf_vaddr - 4));
}

/* fork and vfork make the same system call, but test its result with cmn, and their child keeps its callers. */
static bool follows_clone(const struct elf_image *image, uint64_t elf_vaddr)
{
    uint64_t test = word_at(image, elf_vaddr) == CMP_X0_0 ? elf_vaddr : elf_vaddr - 4;
    return word_at(image, test) == CMP_X0_0 && word_at(image, test - 4) == SVC_0 &&
           (word_at(image, test - 8) == MOV_X8(220) || word_at(image, test - 8) == MOV_X8(435));
}

static unsigned sigreturn_size(const struct elf_image *image, uint64_t elf_vaddr)
{
    return word_at(image, elf_vaddr) == MOV_X8(139) && word_at(image, elf_vaddr + 4) == SVC_0 ? 8 : 0;
}

/* The stack pointer is at the kernel's struct rt_sigframe: siginfo, the start of ucontext, the fault address. */
static void signal_frame_rule(struct frame_rule *rule)
{
    const int32_t registers = 128 + 176 + 8;
    for (int32_t reg = X0; reg <= LR; reg++)
        rule_save(rule, reg, location_memory(SP, registers + 8 * reg));
    rule->cfa = location_memory(SP, registers + 8 * SP);
    rule->return_address = location_memory(SP, registers + 8 * PC);
}

static bool was_just_written(const struct elf_image *image, uint64_t earliest, uint64_t elf_vaddr, unsigned reg)
{
    for (unsigned back = 4; back <= 128 && back <= elf_vaddr - earliest; back += 4) {
        struct instruction instruction = decode(image, elf_vaddr - back);
        if (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_BRANCH)
            return instruction.flow == FLOW_CALL && reg == LR;
        if (instruction.clobbered & REGISTER_BIT(reg))
            return true;
        for (unsigned i = 0; i < instruction.effect_count; i++)
            if (instruction.effects[i].kind != EFFECT_STORE && instruction.effects[i].reg == reg)
                return true;
    }
    return false;
}

/* nop and bti */
static unsigned no_op_size(const struct elf_image *image, uint64_t elf_vaddr)
{
    uint32_t word = word_at(image, elf_vaddr);
    return word == NOP || (word & 0xffffff3f) == 0xd503241f ? 4 : 0;
}

/* mov x0, x19; cbnz x0 */
static bool is_start_context(const struct elf_image *image, uint64_t elf_vaddr)
{
    elf_vaddr += no_op_size(image, elf_vaddr);
    return word_at(image, elf_vaddr) == 0xaa1303e0 && (word_at(image, elf_vaddr + 4) & 0xff00001f) == 0xb5000000;
}

/* Looks for `stp x29, x30, [sp, #n]` and, soon after it, `add x29, sp, #n`. */
static bool sets_frame_pointer(const struct elf_image *image, uint64_t start, uint64_t end)
{
    for (uint64_t store = start; store < MIN(end, start + 65536); store += 4) {
        uint32_t word = word_at(image, store);
        if ((word & 0xff407fff) != 0xa9007bfd)
            continue;
        uint32_t offset = field(word, 23, 1) ? 0 : field(word, 15, 7) * 8;
        for (uint64_t add = store + 4; add < MIN(end, store + 128); add += 4)
            if (word_at(image, add) == (0x910003fd | offset << 10))
                return true;
    }
    return false;
}

static const uint8_t numbers[64] = {
    1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16, 17,
    18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, [DWARF_REGISTER_VG] = REGISTER_VG + 1,
};

const struct architecture architecture_aarch64 = {
    .sp = SP,
    .fp = FP,
    .pc = PC,
    .result = X0,
    .link = LR,
    .preserved = (REGISTER_BIT(FP + 1) - REGISTER_BIT(X19)) | REGISTER_BIT(REGISTER_VG),
    .sample_mask = REGISTER_BIT(PC + 1) - 1, /* without VG, which the kernel refuses on a CPU that lacks SVE */
    .numbers = numbers,
    .decode = decode,
    .follows_call = follows_call,
    .follows_clone = follows_clone,
    .is_start_context = is_start_context,
    .sigreturn_size = sigreturn_size,
    .signal_frame_rule = signal_frame_rule,
    .no_op_size = no_op_size,
    .was_just_written = was_just_written,
    .sets_frame_pointer = sets_frame_pointer,
};

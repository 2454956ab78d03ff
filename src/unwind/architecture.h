/* All that the unwinder knows of one instruction set. Each is built on every host. */
#pragma once

#include "symbols/elf_image.h"
#include "unwind/rule.h"
#include "unwind/unwind.h"

enum effect_kind {
    EFFECT_SET,   /* reg = base + offset */
    EFFECT_LOAD,  /* reg = *(base + offset) */
    EFFECT_STORE, /* *(base + offset) = reg */
};

struct effect {
    uint8_t kind;
    uint8_t reg;
    uint8_t base;
    int32_t offset;
};

enum flow {
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_BRANCH, /* conditional */
    FLOW_JUMP,
    FLOW_TAIL_CALL, /* through a pointer that can only lead to a function */
    FLOW_RETURN,
    FLOW_UNKNOWN, /* a trap, a computed jump or bytes that are no instruction */
};

/* An instruction, reduced to what it does to whole general registers and to the flow of control. */
struct instruction {
    uint8_t size;
    uint8_t flow;
    uint8_t effect_count;
    uint8_t link;             /* the register that a return or tail call returns through, if any does */
    bool is_padding;          /* of a kind that fills the space between functions */
    int32_t distance;         /* of a branch, jump or direct call, from this instruction's address */
    uint32_t clobbered;       /* registers that change in some other way, after the effects */
    struct effect effects[3]; /* in order */
};

enum {
    NO_REGISTER = 0xff
};

struct architecture {
    uint8_t sp, fp, pc, result;
    uint8_t link;           /* NO_REGISTER where a call pushes its return address */
    uint64_t preserved;     /* across a call */
    uint64_t sample_mask;   /* of perf's registers */
    const uint8_t *numbers; /* ours for each of perf's 64, plus one; 0 for those that we do not use */

    struct instruction (*decode)(const struct elf_image *image, uint64_t elf_vaddr);
    bool (*follows_call)(const struct elf_image *image, uint64_t elf_vaddr);
    bool (*follows_clone)(const struct elf_image *image, uint64_t elf_vaddr);
    /* Whether this is where glibc's makecontext has a function return to. */
    bool (*is_start_context)(const struct elf_image *image, uint64_t elf_vaddr);
    /* The size of the two instructions that call rt_sigreturn, if they start here, or 0. */
    unsigned (*sigreturn_size)(const struct elf_image *image, uint64_t elf_vaddr);
    void (*signal_frame_rule)(struct frame_rule *rule);

    /* Only where instructions have one size, so that they can be read backwards and out of context. */
    unsigned (*no_op_size)(const struct elf_image *image, uint64_t elf_vaddr);
    bool (*was_just_written)(const struct elf_image *image, uint64_t earliest, uint64_t elf_vaddr, unsigned reg);
    bool (*sets_frame_pointer)(const struct elf_image *image, uint64_t start, uint64_t end);
};

extern const struct architecture architecture_x86_64;
extern const struct architecture architecture_aarch64;

static inline void instruction_add(struct instruction *instruction, enum effect_kind kind, unsigned reg, unsigned base,
                                   int32_t offset)
{
    instruction->effects[instruction->effect_count++] = (struct effect){kind, reg, base, offset};
}

/* NULL unless the image has all `size` bytes. */
static inline const uint8_t *code_bytes(const struct elf_image *image, uint64_t elf_vaddr, size_t size)
{
    size_t available;
    const uint8_t *bytes = elf_image_bytes_at(image, elf_vaddr, &available);
    return bytes && available >= size ? bytes : NULL;
}

/* AArch64 instructions, classed by their encoding as in chapter C4 of the Arm Architecture Reference Manual. */
#include "base/bits.h"
#include "disasm/decoders.h"

/* Widths that the instruction's own bits decide. */
enum {
    BY_Q = WIDTH_COUNT, /* Advanced SIMD: scalar if bit 28 is set, else 128 bits if bit 30 is, else 64 */
};

/* Where the distance to its target is kept. */
enum distance {
    NO_DISTANCE,
    WORDS_26,
    WORDS_19,
    WORDS_14,
    BYTES_21,
    PAGES_21,
};

struct pattern {
    uint32_t mask, value;
    uint8_t class, width, traits, flow, distance;
};

#define LOAD(mask, value, bits)                                          \
    {                                                                    \
        mask, value, CLASS_LOAD, .width = (bits), .traits = READS_MEMORY \
    }
#define STORE(mask, value, bits)                  \
    {                                             \
        mask, value, CLASS_STORE, .width = (bits) \
    }
#define FMA(mask, value, bits)                                           \
    {                                                                    \
        mask, value, CLASS_FMA, .width = (bits), .traits = FP_ARITHMETIC \
    }
#define FP_MATH(mask, value, bits)                                      \
    {                                                                   \
        mask, value, CLASS_FP, .width = (bits), .traits = FP_ARITHMETIC \
    }
#define FP_SLOW(mask, value, bits)                                                \
    {                                                                             \
        mask, value, CLASS_FP, .width = (bits), .traits = FP_ARITHMETIC | IS_SLOW \
    }
#define FP(mask, value, bits)                  \
    {                                          \
        mask, value, CLASS_FP, .width = (bits) \
    }
#define ALU(mask, value, bits)                  \
    {                                           \
        mask, value, CLASS_ALU, .width = (bits) \
    }
#define OTHER(mask, value, with)                   \
    {                                              \
        mask, value, CLASS_OTHER, .traits = (with) \
    }
#define CONTROL(mask, value, how, reach)                               \
    {                                                                  \
        mask, value, CLASS_CONTROL, .flow = (how), .distance = (reach) \
    }

/* In each table the first match wins, and the last entry matches everything. */
static const struct pattern unallocated[] = {OTHER(0, 0, IS_INVALID)};

static const struct pattern matrix[] = {
    {0xffff0000, 0x00000000, CLASS_OTHER, .traits = IS_PADDING, .flow = FLOW_END}, /* udf */
    FMA(0xfe000000, 0x80000000, WIDTH_SCALABLE),                                   /* outer products */
    LOAD(0xfe200000, 0xe0000000, WIDTH_SCALABLE),
    STORE(0xfe200000, 0xe0200000, WIDTH_SCALABLE),
    ALU(0x80000000, 0x80000000, WIDTH_SCALABLE),
    OTHER(0, 0, IS_INVALID),
};

static const struct pattern scalable[] = {
    OTHER(0xbfa08010, 0x84200000, 0), /* prefetches */
    OTHER(0xffc08010, 0x85c00000, 0),
    OTHER(0xfe60c010, 0x8400c000, 0),
    OTHER(0xffe08010, 0xc4608000, 0),
    OTHER(0xfe60e010, 0xc400e000, 0),
    STORE(0xe0000000, 0xe0000000, WIDTH_SCALABLE),
    LOAD(0x80000000, 0x80000000, WIDTH_SCALABLE),
    FMA(0xff200000, 0x65200000, WIDTH_SCALABLE),     /* fmla, fmad and their negations */
    FMA(0xff208000, 0x64000000, WIDTH_SCALABLE),     /* fcmla */
    FP_MATH(0xff3ee000, 0x64008000, WIDTH_SCALABLE), /* fcadd */
    FP_MATH(0xff20f000, 0x64202000, WIDTH_SCALABLE), /* fmul by element */
    FMA(0xff200000, 0x64200000, WIDTH_SCALABLE),     /* by element, widening, dot and matrix products */
    FP_SLOW(0xff3ee000, 0x650c8000, WIDTH_SCALABLE), /* fdiv, fdivr */
    FP_SLOW(0xff3fe000, 0x650da000, WIDTH_SCALABLE), /* fsqrt */
    FP_MATH(0xff206000, 0x65000000, WIDTH_SCALABLE),
    FP(0xe0000000, 0x60000000, WIDTH_SCALABLE),
    FP(0xff3ee000, 0x041ca000, WIDTH_SCALABLE), /* fabs, fneg */
    FP(0xff20f400, 0x0420b000, WIDTH_SCALABLE), /* ftssel, fexpa */
    FP(0xff30e000, 0x0510c000, WIDTH_SCALABLE), /* fcpy */
    FP(0xff3fe000, 0x2539c000, WIDTH_SCALABLE), /* fdup */
    ALU(0xff20e000, 0x0420e000, WIDTH_SCALAR),  /* element counts */
    ALU(0xff20f000, 0x04205000, WIDTH_SCALAR),  /* addvl, rdvl */
    ALU(0, 0, WIDTH_SCALABLE),
};

static const struct pattern immediate[] = {
    {0x9f000000, 0x10000000, CLASS_ALU, .distance = BYTES_21}, /* adr */
    {0x9f000000, 0x90000000, CLASS_ALU, .distance = PAGES_21}, /* adrp */
    ALU(0, 0, WIDTH_SCALAR),
};

static const struct pattern branch_or_system[] = {
    CONTROL(0xfc000000, 0x14000000, FLOW_JUMP, WORDS_26),
    CONTROL(0xfc000000, 0x94000000, FLOW_CALL, WORDS_26),
    CONTROL(0xff000000, 0x54000000, FLOW_BRANCH, WORDS_19),
    CONTROL(0x7e000000, 0x34000000, FLOW_BRANCH, WORDS_19), /* cbz, cbnz */
    CONTROL(0x7e000000, 0x36000000, FLOW_BRANCH, WORDS_14), /* tbz, tbnz */
    CONTROL(0xfee00000, 0xd6000000, FLOW_JUMP, NO_DISTANCE),
    CONTROL(0xfee00000, 0xd6200000, FLOW_CALL, NO_DISTANCE),
    CONTROL(0xfe000000, 0xd6000000, FLOW_END, NO_DISTANCE),
    {0xffe0001f, 0xd4200000, CLASS_OTHER, .flow = FLOW_END}, /* brk */
    STORE(0xffffffe0, 0xd50b7420, WIDTH_SCALAR),             /* dc zva */
    OTHER(0xffffffff, 0xd503201f, IS_PADDING),               /* nop */
    OTHER(0xfffff01f, 0xd503201f, 0),                        /* hints, such as bti and paciasp */
    OTHER(0xfe000000, 0xd4000000, IS_SLOW),
    OTHER(0, 0, IS_INVALID),
};

static const struct pattern memory[] = {
    /* Vector structures: one lane is scalar, unless it is replicated. */
    LOAD(0xbf40c000, 0x0d40c000, BY_Q),
    LOAD(0xbf400000, 0x0c400000, BY_Q),
    STORE(0xbf400000, 0x0c000000, BY_Q),
    /* Exclusive and ordered, and those lanes. */
    {0x3fa07c00, 0x08a07c00, CLASS_STORE, .traits = READS_MEMORY}, /* cas */
    {0xbfa07c00, 0x08207c00, CLASS_STORE, .traits = READS_MEMORY}, /* casp */
    LOAD(0x30400000, 0x00400000, WIDTH_SCALAR),
    STORE(0x30000000, 0x00000000, WIDTH_SCALAR),
    /* Literals. */
    {0xff000000, 0xd8000000, CLASS_OTHER, .distance = WORDS_19}, /* prfm */
    {0xff000000, 0x9c000000, CLASS_LOAD, WIDTH_128, READS_MEMORY, .distance = WORDS_19},
    {0x3b000000, 0x18000000, CLASS_LOAD, WIDTH_SCALAR, READS_MEMORY, .distance = WORDS_19},
    /* Tags, copies and sets, and unscaled ordered ones. */
    LOAD(0xff600c00, 0xd9600000, WIDTH_SCALAR),
    STORE(0xff200000, 0xd9200000, WIDTH_SCALAR),
    STORE(0x3b200c00, 0x19000400, WIDTH_SCALAR),
    STORE(0x3bc00000, 0x19000000, WIDTH_SCALAR),
    /* Pairs. */
    LOAD(0xfc400000, 0xac400000, WIDTH_128),
    STORE(0xfc400000, 0xac000000, WIDTH_128),
    STORE(0x30400000, 0x20000000, WIDTH_SCALAR),
    /* One register. An atomic operation is a store if it discards what it read. */
    {0x3fa08c1f, 0x3820001f, CLASS_STORE, .traits = READS_MEMORY},
    STORE(0xffe0fc00, 0xf8209000, WIDTH_SCALAR), /* st64b */
    STORE(0xffe0ec00, 0xf820a000, WIDTH_SCALAR), /* st64bv */
    LOAD(0x3f200c00, 0x38200000, WIDTH_SCALAR),
    LOAD(0xff200400, 0xf8200400, WIDTH_SCALAR), /* ldraa */
    OTHER(0xfec00000, 0xf8800000, 0),           /* prfm */
    LOAD(0x3ec00000, 0x3cc00000, WIDTH_128),
    STORE(0x3ec00000, 0x3c800000, WIDTH_128),
    STORE(0x3ac00000, 0x38000000, WIDTH_SCALAR),
    LOAD(0, 0, WIDTH_SCALAR),
};

static const struct pattern registers[] = {
    {0x7fe0f800, 0x1ac00800, CLASS_ALU, .traits = IS_SLOW}, /* udiv, sdiv */
    ALU(0, 0, WIDTH_SCALAR),
};

static const struct pattern float_or_vector[] = {
    FMA(0xff000000, 0x1f000000, WIDTH_SCALAR),
    FP_SLOW(0xff20fc00, 0x1e201800, WIDTH_SCALAR), /* fdiv */
    FP_SLOW(0xff3ffc00, 0x1e21c000, WIDTH_SCALAR), /* fsqrt */
    FP_MATH(0xff200c00, 0x1e200800, WIDTH_SCALAR),
    FP(0x7f000000, 0x1e000000, WIDTH_SCALAR),
    ALU(0x80000000, 0x80000000, WIDTH_128), /* cryptography */
    /* Three registers. */
    FMA(0x0f20fc00, 0x0e20cc00, BY_Q),     /* fmla, fmls, fmlal2 */
    FMA(0x3f20fc00, 0x0e20ec00, BY_Q),     /* fmlal */
    FP_SLOW(0x3fa0fc00, 0x2e20fc00, BY_Q), /* fdiv */
    FP(0x0f20f400, 0x0e20e400, BY_Q),      /* comparisons */
    FP_MATH(0x0f20c400, 0x0e20c400, BY_Q),
    FMA(0x3f60fc00, 0x0e400c00, BY_Q), /* half precision */
    FP_MATH(0x0f60c400, 0x0e400400, BY_Q),
    FP_MATH(0x3f20ec00, 0x2e00e400, BY_Q), /* fcadd */
    FMA(0x3f20c400, 0x2e00c400, BY_Q),     /* fcmla, bfdot, bfmmla, bfmlal */
    /* Two registers, and across lanes. */
    FP_SLOW(0x3fa7fc00, 0x2ea1f800, BY_Q), /* fsqrt */
    ALU(0x1fbffc00, 0x0ea1c800, BY_Q),     /* urecpe, ursqrte */
    FP(0x0f2fcc00, 0x0e20c800, BY_Q),
    FP(0x0f3fec00, 0x0e216800, BY_Q),
    FP(0x0f3f8c00, 0x0e218800, BY_Q),
    FP(0x0f7e0c00, 0x0e780800, BY_Q),
    /* By element. */
    FMA(0x2f00b400, 0x0f001000, BY_Q), /* fmla, fmls */
    FMA(0x3f009400, 0x2f001000, BY_Q), /* fcmla */
    FMA(0x3f00b400, 0x0f000000, BY_Q), /* fmlal */
    FMA(0x3f00b400, 0x2f008000, BY_Q), /* fmlal2 */
    FMA(0x3f40f400, 0x0f40f000, BY_Q), /* bfdot, bfmlal */
    FP_MATH(0x0f00f400, 0x0f009000, BY_Q),
    /* Immediates. */
    FP(0x1ff8f400, 0x0f00f400, BY_Q), /* fmov */
    ALU(0x1ff80400, 0x0f000400, BY_Q),
    FP(0x0f00e400, 0x0f00e400, BY_Q), /* fixed-point conversions */
    ALU(0, 0, BY_Q),
};

/* By bits 28 to 25. */
static const struct pattern *const groups[16] = {
    matrix,    unallocated, scalable,         unallocated,      memory, registers, memory, float_or_vector,
    immediate, immediate,   branch_or_system, branch_or_system, memory, registers, memory, float_or_vector,
};

static uint64_t target_of(uint32_t word, enum distance distance, uint64_t address)
{
    uint64_t split = (uint64_t)signed_field(word, 5, 19) << 2 | (word >> 29 & 3);
    switch (distance) {
    case WORDS_26:
        return address + 4 * signed_field(word, 0, 26);
    case WORDS_19:
        return address + 4 * signed_field(word, 5, 19);
    case WORDS_14:
        return address + 4 * signed_field(word, 5, 14);
    case BYTES_21:
        return address + split;
    default:
        return (address & ~UINT64_C(0xfff)) + (split << 12);
    }
}

bool aarch64_decode(uint32_t word, struct machine_instruction *out)
{
    const struct pattern *pattern = groups[word >> 25 & 15];
    while ((word & pattern->mask) != pattern->value)
        pattern++;
    out->size = AARCH64_INSTRUCTION_SIZE;
    out->class = pattern->class;
    out->flow = pattern->flow;
    out->traits = pattern->traits;
    out->width = pattern->width;
    if (pattern->width == BY_Q)
        out->width = word >> 28 & 1 ? WIDTH_SCALAR : word >> 30 & 1 ? WIDTH_128 : WIDTH_64;
    if (pattern->distance) {
        out->target = target_of(word, pattern->distance, out->address);
        out->traits |= pattern->class == CLASS_CONTROL ? HAS_TARGET : HAS_OPERAND;
    }
    return !(pattern->traits & IS_INVALID);
}

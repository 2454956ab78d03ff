#include "cpu_level.h"

#include "monitor.h"

#include <cpuid.h>

#define EXTENDED 0x80000000U
#define BASELINE_EDX 0x078bfbffU /* FPU to SSE2, without the serial number and thermal bits */
#define V2_ECX (bit_SSE3 | bit_SSSE3 | bit_CMPXCHG16B | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT)
#define V3_ECX (V2_ECX | bit_FMA | bit_MOVBE | bit_XSAVE | bit_OSXSAVE | bit_AVX | bit_F16C)
#define V3_LEAF_7 (bit_BMI | bit_AVX2 | bit_BMI2)
#define V4_LEAF_7 (V3_LEAF_7 | bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL)
#define DECODABLE_EAX (bit_AVXVNNI | bit_AVX512BF16 | 7 << 10) /* and the three hints of fast string instructions */

enum {
    LEAF_FEATURES = 1,
    LEAF_CACHE_CODES = 2,
    LEAF_CACHES = 4,
    LEAF_MORE_FEATURES = 7,
    LEAF_XSAVE = 13,
};

struct answer {
    uint32_t eax, ebx, ecx, edx;
};

static const struct level {
    uint32_t signature; /* family, model and stepping */
    uint32_t features_ecx, leaf_7_ebx, extended_ecx;
} levels[] = {
    [1] = {0x00f41, 0, 0, 0},                                    /* Nocona */
    [2] = {0x106a5, V2_ECX, 0, bit_LAHF_LM},                     /* Nehalem */
    [3] = {0x306c3, V3_ECX, V3_LEAF_7, bit_LAHF_LM | bit_LZCNT}, /* Haswell */
    [4] = {0x50654, V3_ECX, V4_LEAF_7, bit_LAHF_LM | bit_LZCNT}, /* Skylake server */
};

static struct answer host_answer(uint32_t leaf, uint32_t subleaf)
{
    struct answer answer;
    __cpuid_count(leaf, subleaf, answer.eax, answer.ebx, answer.ecx, answer.edx);
    return answer;
}

void cpu_level_check(void)
{
    const struct level *level = &levels[launch.settings.cpu_level];
    if (launch.settings.cpu_level && (level->features_ecx & ~host_answer(LEAF_FEATURES, 0).ecx ||
                                      level->extended_ecx & ~host_answer(EXTENDED + 1, 0).ecx ||
                                      level->leaf_7_ebx & ~host_answer(LEAF_MORE_FEATURES, 0).ebx))
        refuse("this processor lacks features of the level that --cpu-level asks for");
}

static struct answer describe_cache(uint32_t index)
{
    static const struct {
        uint32_t type, level, kilobytes, ways;
    } caches[] = {{1, 1, 32, 8}, {2, 1, 32, 8}, {3, 2, 256, 8}, {3, 3, 8192, 16}};
    if (index >= LENGTH(caches))
        return (struct answer){0};
    return (struct answer){caches[index].type | caches[index].level << 5 | 1 << 8, (caches[index].ways - 1) << 22 | 63,
                           caches[index].kilobytes * 1024 / 64 / caches[index].ways - 1, 0};
}

static struct answer answer_for(const struct level *level, uint32_t leaf, uint32_t subleaf)
{
    switch (leaf) {
    case 0:
        return (struct answer){LEAF_XSAVE, signature_INTEL_ebx, signature_INTEL_ecx, signature_INTEL_edx};
    case LEAF_FEATURES:
        return (struct answer){level->signature, 1 << 16 | 8 << 8, level->features_ecx, BASELINE_EDX};
    case LEAF_CACHE_CODES:
        return (struct answer){.eax = 0xff01}; /* "see leaf 4" */
    case LEAF_CACHES:
        return describe_cache(subleaf);
    case LEAF_MORE_FEATURES:
        return (struct answer){.ebx = subleaf ? 0 : level->leaf_7_ebx};
    case LEAF_XSAVE: /* the host's sizes, since its own instruction will run; but none of its variants */
        return level->features_ecx & bit_XSAVE && subleaf != 1 ? host_answer(leaf, subleaf) : (struct answer){0};
    case EXTENDED:
        return (struct answer){.eax = EXTENDED + 8};
    case EXTENDED + 1:
        return (struct answer){.ecx = level->extended_ecx, .edx = bit_LM | 1 << 20 | 1 << 11}; /* NX and SYSCALL */
    case EXTENDED + 6:
        return (struct answer){.ecx = 256 << 16 | 6 << 12 | 64};
    case EXTENDED + 8:
        return (struct answer){.eax = 48 << 8 | 46};
    default:
        return (struct answer){0};
    }
}

/* Libraries would choose the host's SHA512, AVX-IFMA, AVX10 or APX, which Zydis 4 cannot decode. All such are in one
 * subleaf. */
static struct answer decodable_answer(uint32_t leaf, uint32_t subleaf)
{
    struct answer answer = host_answer(leaf, subleaf);
    return leaf == LEAF_MORE_FEATURES && subleaf == 1 ? (struct answer){.eax = answer.eax & DECODABLE_EAX} : answer;
}

void cpu_level_answer(struct registers *registers)
{
    uint64_t *general = registers->general;
    unsigned level = launch.settings.cpu_level;
    struct answer answer =
        level ? answer_for(&levels[level], general[RAX], general[RCX]) : decodable_answer(general[RAX], general[RCX]);
    general[RAX] = answer.eax;
    general[RBX] = answer.ebx;
    general[RCX] = answer.ecx;
    general[RDX] = answer.edx;
}

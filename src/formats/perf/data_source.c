#include "formats/perf/data_source.h"

/* Newer than the oldest kernel headers that hotlens is built with. */
enum {
    NUMBER_L2_MISS_BUFFER = 0x05,
    NUMBER_MEMORY_SIDE_CACHE = 0x06,
    NUMBER_L0 = 0x07,
    NUMBER_UNCACHED = 0x08,
};

enum {
    LOAD_LATENCY_EVENT = 0x01cd,
    ATOM_LOAD_LATENCY_EVENT = 0x05d0,
    ATOM_STORE_LATENCY_EVENT = 0x06d0, /* the kernel describes its samples from its table for loads */
    NEHALEM_LOAD_LATENCY_EVENT = 0x100b,
    FASTER_THAN_ANY_LOAD = 3,
    IBS_L3_MISSES_ONLY = 1 << 16,
};

struct access_scope perf_access_scope(const struct perf_event_attr *attr, const char *name)
{
    if (!(attr->sample_type & PERF_SAMPLE_DATA_SRC))
        return (struct access_scope){0};
    if (strstr(name, "ibs_op"))
        return (struct access_scope){true, true, true, attr->config1 & 0xfff,
                                     .has_event_filter = attr->config & IBS_L3_MISSES_ONLY};
    uint16_t event = (uint16_t)attr->config;
    uint16_t threshold = (uint16_t)attr->config1;
    if (event == LOAD_LATENCY_EVENT || event == ATOM_LOAD_LATENCY_EVENT || event == NEHALEM_LOAD_LATENCY_EVENT)
        return (struct access_scope){true, true, .least_latency = threshold > FASTER_THAN_ANY_LOAD ? threshold : 0};
    bool is_precise = attr->type != PERF_TYPE_SOFTWARE && attr->precise_ip;
    return (struct access_scope){is_precise, .takes_only_stores = is_precise && event == ATOM_STORE_LATENCY_EVENT};
}

static const uint8_t level_numbers[LEVEL_COUNT] = {
    [LEVEL_UNKNOWN] = PERF_MEM_LVLNUM_NA,
    [LEVEL_L1] = PERF_MEM_LVLNUM_L1,
    [LEVEL_FILL_BUFFER] = PERF_MEM_LVLNUM_LFB,
    [LEVEL_L1_MISS] = PERF_MEM_LVLNUM_L1,
    [LEVEL_L2] = PERF_MEM_LVLNUM_L2,
    [LEVEL_L2_MISS] = PERF_MEM_LVLNUM_L2,
    [LEVEL_L3] = PERF_MEM_LVLNUM_L3,
    [LEVEL_PEER_CACHE] = PERF_MEM_LVLNUM_ANY_CACHE,
    [LEVEL_L3_MISS] = PERF_MEM_LVLNUM_L3,
    [LEVEL_RAM] = PERF_MEM_LVLNUM_RAM,
    [LEVEL_REMOTE_CACHE] = PERF_MEM_LVLNUM_ANY_CACHE,
    [LEVEL_REMOTE] = PERF_MEM_LVLNUM_NA,
    [LEVEL_REMOTE_RAM] = PERF_MEM_LVLNUM_RAM,
    [LEVEL_FAR_MEMORY] = PERF_MEM_LVLNUM_PMEM,
    [LEVEL_IO] = PERF_MEM_LVLNUM_IO,
};

/* Older kernels have only the bits. */
static enum level level_by_bits(unsigned bits)
{
    static const struct {
        uint16_t bits;
        uint8_t level;
    } levels[] = {
        {PERF_MEM_LVL_IO | PERF_MEM_LVL_UNC, LEVEL_IO},
        {PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2, LEVEL_REMOTE_RAM},
        {PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2, LEVEL_REMOTE_CACHE},
        {PERF_MEM_LVL_LOC_RAM, LEVEL_RAM},
        {PERF_MEM_LVL_L3, LEVEL_L3},
        {PERF_MEM_LVL_L2, LEVEL_L2},
        {PERF_MEM_LVL_LFB, LEVEL_FILL_BUFFER},
        {PERF_MEM_LVL_L1, LEVEL_L1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(levels); i++)
        if (bits & levels[i].bits)
            return levels[i].level;
    return LEVEL_UNKNOWN;
}

static enum level level_of(union perf_mem_data_src source)
{
    static const uint8_t by_number[16] = {
        [PERF_MEM_LVLNUM_L1] = LEVEL_L1,
        [PERF_MEM_LVLNUM_L2] = LEVEL_L2,
        [PERF_MEM_LVLNUM_L3] = LEVEL_L3,
        [PERF_MEM_LVLNUM_L4] = LEVEL_L3_MISS,
        [NUMBER_L2_MISS_BUFFER] = LEVEL_L2_MISS,
        [NUMBER_MEMORY_SIDE_CACHE] = LEVEL_L3_MISS,
        [NUMBER_L0] = LEVEL_L1,
        [NUMBER_UNCACHED] = LEVEL_IO,
        [PERF_MEM_LVLNUM_CXL] = LEVEL_FAR_MEMORY,
        [PERF_MEM_LVLNUM_IO] = LEVEL_IO,
        [PERF_MEM_LVLNUM_ANY_CACHE] = LEVEL_PEER_CACHE,
        [PERF_MEM_LVLNUM_LFB] = LEVEL_FILL_BUFFER,
        [PERF_MEM_LVLNUM_RAM] = LEVEL_RAM,
        [PERF_MEM_LVLNUM_PMEM] = LEVEL_FAR_MEMORY,
    };
    enum level level = by_number[source.mem_lvl_num] ? by_number[source.mem_lvl_num] : level_by_bits(source.mem_lvl);
    if (source.mem_lvl & (PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2))
        return LEVEL_REMOTE_RAM; /* before Skylake, a shared line from there has the L3's number */
    /* AMD calls another group of cores remote even if it is in the same node, and before Zen 4 cannot tell it from
     * the L3. */
    if (source.mem_hops == PERF_MEM_HOPS_0 && level != LEVEL_RAM && level <= LEVEL_REMOTE_CACHE)
        return source.mem_lvl & PERF_MEM_LVL_L3 ? LEVEL_L3 : LEVEL_PEER_CACHE;
    if (source.mem_remote && level == LEVEL_UNKNOWN)
        return LEVEL_REMOTE;
    if (source.mem_remote && level <= LEVEL_RAM)
        return level == LEVEL_RAM ? LEVEL_REMOTE_RAM : LEVEL_REMOTE_CACHE;
    if ((source.mem_lvl & (PERF_MEM_LVL_HIT | PERF_MEM_LVL_MISS)) != PERF_MEM_LVL_MISS)
        return level;
    return level == LEVEL_L1   ? LEVEL_L1_MISS
           : level == LEVEL_L2 ? LEVEL_L2_MISS
           : level == LEVEL_L3 ? LEVEL_L3_MISS
                               : level;
}

static uint16_t traits_of(union perf_mem_data_src source, enum level level)
{
    bool is_modified = source.mem_snoop & PERF_MEM_SNOOP_HITM;
    /* Intel also reports a hit for a line that came from RAM while other cores had a copy. */
    bool is_snooped =
        (source.mem_snoop & PERF_MEM_SNOOP_HIT || source.mem_snoopx) && level != LEVEL_RAM && level != LEVEL_REMOTE_RAM;
    return (source.mem_dtlb & (PERF_MEM_TLB_HIT | PERF_MEM_TLB_MISS) ? TRAIT(TLB_KNOWN) : 0) |
           (source.mem_dtlb & PERF_MEM_TLB_MISS ? TRAIT(TLB_MISS) : 0) |
           (source.mem_snoop & ~PERF_MEM_SNOOP_NA || source.mem_snoopx ? TRAIT(SNOOP_KNOWN) : 0) |
           (is_modified || is_snooped ? TRAIT(SNOOPED) : 0) | (is_modified ? TRAIT(MODIFIED) : 0) |
           (source.mem_remote && level != LEVEL_PEER_CACHE ? TRAIT(REMOTE) : 0) |
           (source.mem_lock & PERF_MEM_LOCK_LOCKED ? TRAIT(ATOMIC) : 0);
}

struct access perf_sample_access(const struct perf_event_attr *attr, const struct perf_sample *sample,
                                 const struct access_scope *scope)
{
    union perf_mem_data_src source = {sample->data_source};
    bool has_parts = attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT;
    struct access access = {
        .address = sample->data_address,
        .physical_address = sample->physical_address,
        .raw = source.val,
        .latency = has_parts ? (uint32_t)sample->weight : (uint32_t)MIN(sample->weight, UINT32_MAX),
        .instruction_latency = has_parts ? (uint16_t)(sample->weight >> 32) : 0,
        .data_source = NO_DATA_SOURCE,
    };
    struct access_kind *kind = &access.kind;
    kind->operation = scope->takes_only_stores            ? OPERATION_STORE
                      : source.mem_op & PERF_MEM_OP_LOAD  ? OPERATION_LOAD
                      : source.mem_op & PERF_MEM_OP_STORE ? OPERATION_STORE
                      : scope->takes_other_operations     ? OPERATION_OTHER
                                                          : OPERATION_NOT_TOLD;
    if (operation_touches_memory(kind->operation)) {
        kind->level = level_of(source);
        kind->traits = level_traits(kind->level) | traits_of(source, kind->level) | (access.latency ? TRAIT(TIMED) : 0);
    }
    return access;
}

uint64_t access_data_source(const struct access *access)
{
    if (!access->is_from_spe)
        return access->raw;
    const struct access_kind kind = access->kind;
    union perf_mem_data_src source = {0};
    source.mem_op = kind.operation == OPERATION_LOAD    ? PERF_MEM_OP_LOAD
                    : kind.operation == OPERATION_STORE ? PERF_MEM_OP_STORE
                                                        : PERF_MEM_OP_NA;
    source.mem_lvl = kind.level == LEVEL_UNKNOWN ? PERF_MEM_LVL_NA
                     : level_is_miss(kind.level) ? PERF_MEM_LVL_MISS
                                                 : PERF_MEM_LVL_HIT;
    source.mem_lvl_num = level_numbers[kind.level];
    source.mem_remote = kind.traits >> ACCESS_REMOTE & 1;
    source.mem_snoop = kind.traits & TRAIT(MODIFIED)      ? PERF_MEM_SNOOP_HITM
                       : kind.traits & TRAIT(SNOOPED)     ? PERF_MEM_SNOOP_HIT
                       : kind.traits & TRAIT(SNOOP_KNOWN) ? PERF_MEM_SNOOP_NONE
                                                          : PERF_MEM_SNOOP_NA;
    source.mem_lock = kind.traits & TRAIT(ATOMIC) ? PERF_MEM_LOCK_LOCKED : 0;
    source.mem_dtlb = kind.traits & TRAIT(TLB_MISS)    ? PERF_MEM_TLB_WK | PERF_MEM_TLB_MISS
                      : kind.traits & TRAIT(TLB_KNOWN) ? PERF_MEM_TLB_WK | PERF_MEM_TLB_HIT
                                                       : PERF_MEM_TLB_NA;
    return source.val;
}

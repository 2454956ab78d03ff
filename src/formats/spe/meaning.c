#include "formats/spe/meaning.h"

#include <glib.h>

enum event {
    RETIRED = 1 << 1,
    L1_ACCESS = 1 << 2, /* hit or miss, like the other accesses */
    L1_REFILL = 1 << 3,
    TLB_ACCESS = 1 << 4,
    TLB_WALK = 1 << 5,
    NOT_TAKEN = 1 << 6,
    MISPREDICTED = 1 << 7,
    LLC_ACCESS = 1 << 8,
    LLC_MISS = 1 << 9,
    OTHER_SOCKET = 1 << 10,
    L2_ACCESS = 1 << 19,
    L2_MISS = 1 << 20,
    MODIFIED = 1 << 21,
    RECENTLY_FETCHED = 1 << 22,
    SNOOPED = 1 << 23,
};

const char *spe_event_name(unsigned bit)
{
    static const char *const names[] = {
        "EXCEPTION-GEN",  "RETIRED",    "L1D-ACCESS", "L1D-REFILL",    "TLB-ACCESS", "TLB-REFILL", "NOT-TAKEN",
        "MISPRED",        "LLC-ACCESS", "LLC-REFILL", "REMOTE-ACCESS", "ALIGNMENT",  [16] = "TXN", "SVE-PARTIAL-PRED",
        "SVE-EMPTY-PRED", "L2D-ACCESS", "L2D-MISS",   "HITM",          "LFB",        "SNOOPED"};
    return bit < G_N_ELEMENTS(names) ? names[bit] : NULL;
}

struct spe_sources {
    struct {
        uint8_t level;
        bool is_modified;
    } by_number[19];
};

static const struct spe_sources common_sources = {{
    [0] = {LEVEL_L1},
    [8] = {LEVEL_L2},
    [9] = {LEVEL_PEER_CACHE},
    [10] = {LEVEL_PEER_CACHE},
    [11] = {LEVEL_L3},
    [12] = {LEVEL_PEER_CACHE},
    [13] = {LEVEL_REMOTE},
    [14] = {LEVEL_RAM},
}};

static const struct spe_sources ampere_sources = {{
    [0] = {LEVEL_PEER_CACHE},
    [3] = {LEVEL_L3},
    [5] = {LEVEL_REMOTE},
    [7] = {LEVEL_RAM},
    [8] = {LEVEL_L1},
    [9] = {LEVEL_L2},
}};

static const struct spe_sources hip12_sources = {{
    [0] = {LEVEL_PEER_CACHE},
    [1] = {LEVEL_PEER_CACHE, true},
    [2] = {LEVEL_L3},
    [3] = {LEVEL_L3, true},
    [4] = {LEVEL_PEER_CACHE},
    [5] = {LEVEL_PEER_CACHE, true},
    [6] = {LEVEL_REMOTE_CACHE},
    [7] = {LEVEL_REMOTE_CACHE, true},
    [8] = {LEVEL_RAM},
    [9] = {LEVEL_REMOTE_RAM},
    [13] = {LEVEL_IO},
    [16] = {LEVEL_L2},
    [17] = {LEVEL_L2, true},
    [18] = {LEVEL_L1},
}};

const struct spe_sources *spe_sources_of(uint64_t midr)
{
    /* Neoverse N1, N2 and V1 to V3; Cortex-A78C, A715, A720, A720AE, A725, X1, X1C, X3, X4 and X925; Olympus. */
    static const uint32_t common_cores[] = {0x410fd0c0, 0x410fd490, 0x410fd400, 0x410fd4f0, 0x410fd840, 0x410fd4b0,
                                            0x410fd4d0, 0x410fd810, 0x410fd890, 0x410fd870, 0x410fd440, 0x410fd4c0,
                                            0x410fd4e0, 0x410fd820, 0x410fd850, 0x4e0f0100};
    uint32_t core = midr & 0xff0ffff0; /* without variant and revision */
    for (size_t i = 0; i < G_N_ELEMENTS(common_cores); i++)
        if (core == common_cores[i])
            return &common_sources;
    return core == 0xc00fac40 ? &ampere_sources : core == 0x480fd060 ? &hip12_sources : NULL;
}

/* A load ends at its first hit, whatever else it sets off. A store goes on to the deepest level that it touches. */
static enum level level_by_events(uint64_t events, bool is_load)
{
    if (is_load && (events & (L1_ACCESS | L1_REFILL)) == L1_ACCESS)
        return LEVEL_L1;
    if (is_load && events & RECENTLY_FETCHED)
        return LEVEL_FILL_BUFFER;
    if (is_load && (events & (L2_ACCESS | L2_MISS)) == L2_ACCESS)
        return LEVEL_L2;
    if (events & OTHER_SOCKET)
        return LEVEL_REMOTE;
    if (events & (LLC_ACCESS | LLC_MISS))
        return events & LLC_MISS ? LEVEL_L3_MISS : LEVEL_L3;
    if (events & (L2_ACCESS | L2_MISS))
        return events & L2_MISS ? LEVEL_L2_MISS : LEVEL_L2;
    if (events & L1_REFILL)
        return LEVEL_L1_MISS;
    return events & L1_ACCESS ? LEVEL_L1 : LEVEL_UNKNOWN;
}

static inline uint16_t when(uint64_t condition, unsigned traits)
{
    return condition ? (uint16_t)traits : 0;
}

static void interpret_memory(const struct spe_record *record, const struct spe_sources *sources, struct access *access)
{
    const uint64_t events = access->raw;
    const uint64_t subclass = record->payloads[SPE_OPERATION];
    struct access_kind *kind = &access->kind;
    kind->traits |=
        when(events & (L1_ACCESS | L1_REFILL), TRAIT(L1_KNOWN) | TRAIT(LLC_KNOWN)) |
        when(events & L1_REFILL, TRAIT(L1_MISS)) | when(events & LLC_MISS, TRAIT(LLC_KNOWN) | TRAIT(LLC_MISS)) |
        when(events & (TLB_ACCESS | TLB_WALK), TRAIT(TLB_KNOWN)) | when(events & TLB_WALK, TRAIT(TLB_MISS)) |
        when(events & OTHER_SOCKET, TRAIT(REMOTE)) | when(events & SNOOPED, TRAIT(SNOOP_KNOWN) | TRAIT(SNOOPED)) |
        when((events & SNOOPED) && (events & MODIFIED), TRAIT(MODIFIED)) |
        when((subclass & 0xe2) == 0x02 && (subclass & 0x0c), TRAIT(ATOMIC));

    if (!sources || kind->operation != OPERATION_LOAD || access->data_source >= G_N_ELEMENTS(sources->by_number) ||
        sources->by_number[access->data_source].level == LEVEL_UNKNOWN) {
        kind->level = level_by_events(events, kind->operation == OPERATION_LOAD);
        return;
    }
    kind->level = sources->by_number[access->data_source].level;
    /* The last-level events are optional: a core may not know of a cache that lies outside it. */
    kind->traits |= (level_traits(kind->level) & ~(TRAIT(L1_KNOWN) | TRAIT(L1_MISS))) | TRAIT(SNOOP_KNOWN) |
                    when(sources->by_number[access->data_source].is_modified, TRAIT(SNOOPED) | TRAIT(MODIFIED));
}

/* The top byte of a payload is not part of the address. */
static const uint64_t ADDRESS_BITS = UINT64_MAX >> 8;

static bool is_privileged(uint64_t payload)
{
    return payload >> 61 & 3;
}

static uint64_t code_address(uint64_t payload)
{
    return is_privileged(payload) && payload >> 55 & 1 ? payload | ~ADDRESS_BITS : payload & ADDRESS_BITS;
}

static uint64_t data_address(uint64_t payload)
{
    return (payload >> 52 & 0xf) == 0xf ? payload | ~ADDRESS_BITS : payload & ADDRESS_BITS;
}

static enum operation operation_of(uint64_t payload)
{
    if (payload >> 8 == 1)
        return payload & 1 ? OPERATION_STORE : OPERATION_LOAD;
    return payload >> 8 == 2 ? OPERATION_BRANCH : OPERATION_OTHER;
}

void spe_interpret(const struct spe_record *record, const struct spe_sources *sources, struct spe_sample *sample)
{
    const uint64_t *payloads = record->payloads;
    const uint64_t events = payloads[SPE_EVENTS];
    enum operation operation = operation_of(payloads[SPE_OPERATION]);
    sample->pc = code_address(payloads[SPE_PC]);
    sample->in_kernel = is_privileged(payloads[SPE_PC]);
    /* A host's kernel that runs at EL2 keeps the thread's id there. */
    enum spe_packet context = spe_record_has(record, SPE_CONTEXT_EL2) ? SPE_CONTEXT_EL2 : SPE_CONTEXT_EL1;
    sample->context = spe_record_has(record, context) ? (int32_t)payloads[context] : -1;
    sample->access = (struct access){
        .address = operation == OPERATION_BRANCH ? code_address(payloads[SPE_BRANCH_TARGET])
                                                 : data_address(payloads[SPE_DATA_ADDRESS]),
        .physical_address = payloads[SPE_PHYSICAL_ADDRESS] & ADDRESS_BITS,
        .raw = events,
        .kind = {operation, LEVEL_UNKNOWN,
                 when(events & MISPREDICTED, TRAIT(MISPREDICTED)) | when(events & NOT_TAKEN, TRAIT(NOT_TAKEN)) |
                     when(spe_record_has(record, SPE_EVENTS) && !(events & RETIRED), TRAIT(DISCARDED)) |
                     when(spe_record_has(record, SPE_TOTAL_LATENCY), TRAIT(TIMED)) |
                     when(spe_record_has(record, SPE_ISSUE_LATENCY), TRAIT(STAGES_TIMED))},
        .latency = (uint32_t)payloads[SPE_TOTAL_LATENCY],
        .issue_latency = (uint16_t)payloads[SPE_ISSUE_LATENCY],
        .translation_latency = (uint16_t)payloads[SPE_TRANSLATION_LATENCY],
        .data_source = spe_record_has(record, SPE_DATA_SOURCE) ? (uint16_t)payloads[SPE_DATA_SOURCE] : NO_DATA_SOURCE,
        .is_from_spe = true,
    };
    if (operation_touches_memory(operation))
        interpret_memory(record, sources, &sample->access);
}

uint64_t spe_effective_period(uint64_t period, uint64_t least_interval)
{
    return MIN(MAX(period, MAX(least_interval, 256)), UINT32_MAX) & ~UINT64_C(0xff);
}

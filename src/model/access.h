/* What the hardware says of one sampled operation, in the same terms for Arm SPE, Intel PEBS and AMD IBS. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum operation {
    OPERATION_NOT_TOLD, /* the sample is of an ordinary event */
    OPERATION_LOAD,
    OPERATION_STORE,
    OPERATION_BRANCH,
    OPERATION_OTHER,
    OPERATION_COUNT
};

/* Where the data was found, nearest first. A MISS is for hardware that says only where it was not. */
enum level {
    LEVEL_UNKNOWN,
    LEVEL_L1,
    LEVEL_FILL_BUFFER, /* the line was on its way already */
    LEVEL_L1_MISS,
    LEVEL_L2,
    LEVEL_L2_MISS,
    LEVEL_L3,
    LEVEL_PEER_CACHE, /* another core's, on this socket */
    LEVEL_L3_MISS,
    LEVEL_RAM,
    LEVEL_REMOTE_CACHE,
    LEVEL_REMOTE, /* cache or RAM */
    LEVEL_REMOTE_RAM,
    LEVEL_FAR_MEMORY, /* persistent, or behind CXL */
    LEVEL_IO,
    LEVEL_COUNT
};

/* Bit numbers. A KNOWN bit says that the bit after it was measured. */
enum access_trait {
    ACCESS_L1_KNOWN,
    ACCESS_L1_MISS,
    ACCESS_LLC_KNOWN,
    ACCESS_LLC_MISS,
    ACCESS_TLB_KNOWN,
    ACCESS_TLB_MISS, /* it needed a page walk */
    ACCESS_SNOOP_KNOWN,
    ACCESS_SNOOPED,  /* the line came from another core's cache */
    ACCESS_MODIFIED, /* where it had been written */
    ACCESS_REMOTE,
    ACCESS_ATOMIC,
    ACCESS_MISPREDICTED,
    ACCESS_NOT_TAKEN,
    ACCESS_DISCARDED, /* it was speculative, and never retired */
    ACCESS_TIMED,
    ACCESS_STAGES_TIMED, /* it has issue and translation latencies */
    ACCESS_TRAIT_COUNT
};

#define TRAIT(name) (1U << ACCESS_##name)

/* Samples of one kind are added up together. */
struct access_kind {
    uint8_t operation;
    uint8_t level;
    uint16_t traits;
};

enum {
    NO_DATA_SOURCE = 0xffff
};

/* Latencies are in cycles. */
struct access {
    uint64_t address; /* of the data, or a branch's target; 0 if unknown, like the next */
    uint64_t physical_address;
    uint64_t raw; /* SPE's event bits, or the kernel's data_src */
    struct access_kind kind;
    uint32_t object; /* among the memory profile's; set for loads and stores that have an address */
    uint32_t latency;
    uint16_t issue_latency, translation_latency;
    uint16_t instruction_latency; /* PEBS and IBS: until it completed or retired */
    uint16_t data_source;         /* SPE's own number for it */
    uint16_t sample;              /* its place in the batch */
    bool is_from_spe;
};

extern const char *const operation_names[OPERATION_COUNT];
extern const char *const level_names[LEVEL_COUNT];

static inline bool operation_touches_memory(enum operation operation)
{
    return operation == OPERATION_LOAD || operation == OPERATION_STORE;
}

static inline bool level_is_miss(enum level level)
{
    return level == LEVEL_L1_MISS || level == LEVEL_L2_MISS || level == LEVEL_L3_MISS;
}

static inline bool access_has_data_address(const struct access *access)
{
    return access->address && operation_touches_memory(access->kind.operation);
}

#define FIRST_KERNEL_ADDRESS (UINT64_C(1) << 63)

static inline bool is_kernel_data(uint64_t address)
{
    return address >= FIRST_KERNEL_ADDRESS;
}

/* The traits that follow from a level alone. */
uint16_t level_traits(enum level level);

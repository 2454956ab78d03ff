/* What translation needs to know of one instruction. Decoding must be between zydis_enter() and zydis_leave(). */
#pragma once

#include "cache.h"
#include "thread.h"

enum instruction_kind {
    INSTRUCTION_PLAIN, /* runs as it is */
    /* These end a block. */
    INSTRUCTION_TRAP, /* as it is, but what follows is rarely code */
    INSTRUCTION_JUMP,
    INSTRUCTION_BRANCH,
    INSTRUCTION_RCX_BRANCH, /* jrcxz and loop, which have no long form */
    INSTRUCTION_TRANSACTION,
    INSTRUCTION_CALL,
    INSTRUCTION_INDIRECT_CALL,
    INSTRUCTION_INDIRECT_JUMP,
    INSTRUCTION_RETURN,
    /* These are a block by themselves. */
    INSTRUCTION_REPEAT,
    INSTRUCTION_SYSCALL,
    INSTRUCTION_CPUID,
    INSTRUCTION_CLIENT_REQUEST,
    /* These are in no block. */
    INSTRUCTION_CUT_SHORT,
    INSTRUCTION_INVALID,
    INSTRUCTION_UNSUPPORTED,
};

enum repeat_condition {
    REPEAT_ALWAYS,
    REPEAT_WHILE_EQUAL,
    REPEAT_WHILE_UNEQUAL
};

enum {
    MAX_ACCESSES = 3,
    MAX_INSTRUCTION_BYTES = 19, /* a client request */
};

struct access {
    struct memory_operand operand;
    uint8_t size;
    bool is_write;
    bool is_rip_relative;
    bool is_thread_local;
    bool is_scattered; /* it has a vector of addresses */
};

struct instruction {
    const uint8_t *bytes;
    uint64_t address;
    uint64_t target;   /* of a direct branch or a RIP-relative operand; the bytes that `ret` pops besides */
    uint64_t constant; /* that a `lea` or `mov` loads or stores, or 0 */
    enum instruction_kind kind;
    uint8_t length;
    uint8_t condition; /* of a branch or a repeat; the opcode's last two bits for INSTRUCTION_RCX_BRANCH */
    uint8_t modrm_offset;
    bool extends_index, extends_base; /* the X and B bits of its prefix */
    bool is_rip_relative;
    bool is_thread_local;
    bool has_32_bit_addresses;
    bool sets_all_flags;    /* and reads none */
    uint8_t spare_register; /* for a RIP-relative operand that the cache cannot reach; otherwise NO_REGISTER */
    uint8_t access_count;
    struct access accesses[MAX_ACCESSES];
    const char *objection; /* to an unsupported one */
};

void decode_instruction(struct instruction *out, const uint8_t *bytes, size_t size, uint64_t address,
                        bool wants_accesses);

bool is_within_reach(uint64_t address); /* of a RIP-relative operand in the block being written */

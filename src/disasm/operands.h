/* Which registers an instruction uses, for following values around a loop. */
#pragma once

#include "disasm/disasm.h"

enum operation_kind {
    OPERATES_OTHERWISE,
    OPERATES_AS_COPY,
    OPERATES_AS_STEP, /* adds a constant */
    OPERATES_AS_SUM,  /* its inputs could come in any order: a sum, a minimum, a bitwise or */
    OPERATES_AS_FMA,  /* likewise, but only for the register that it writes */
    OPERATES_AS_WIDE_PRODUCT,
    OPERATES_AS_PAUSE,
    OPERATES_AS_ATOMIC,
    OPERATES_AS_EXCHANGE, /* an atomic one, as takes a lock */
};

/* A bit for each register. For AArch64 only `address`, pauses and exchanges are known. */
struct operands {
    uint64_t reads, writes, address;
    unsigned access_bytes; /* 0 if unknown */
    enum operation_kind kind;
};

struct operands disasm_operands(enum instruction_set isa, const uint8_t *bytes, size_t size);

/* What is known of a sampled thread: some registers and the top of its stack. */
#pragma once

#include "base/cursor.h"
#include "unwind/rule.h"

struct machine {
    uint64_t registers[REGISTER_COUNT];
    uint64_t known; /* a bit for each register */
    const uint8_t *stack;
    uint64_t stack_address;
    uint64_t stack_words_end; /* a whole word starts at every offset below this */
    uint64_t missed_address;  /* of the last read outside the copy */
};

static inline bool machine_knows(const struct machine *machine, unsigned number)
{
    return machine->known & REGISTER_BIT(number);
}

static inline void machine_set(struct machine *machine, unsigned number, uint64_t value)
{
    machine->registers[number] = value;
    machine->known |= REGISTER_BIT(number);
}

static inline bool machine_read(struct machine *machine, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - machine->stack_address;
    if (offset >= machine->stack_words_end) {
        machine->missed_address = address;
        return false;
    }
    *value = load_u64(machine->stack + offset);
    return true;
}

/* What a process has counted since its last dump. Its counters only ever go up: zeroing, dumping and switching
 * instrumentation are all done here, by differences, while it runs on. */
#pragma once

#include "count/shared_memory.h"

struct account {
    counter_list last_read;
    counter_list counts;
};

/* One account for the process, or one for each slot if threads are kept apart. A zeroed ledger is empty. */
struct ledger {
    VEC(struct account) accounts;
};

bool is_instrumenting(const struct shared_memory *memory);
unsigned ledger_account_count(const struct shared_memory *memory);

/* Each brings an account up to date. The first lends its counts, and the second hands them over. */
const counter_list *ledger_update(struct ledger *ledger, const struct shared_memory *memory, unsigned index);
counter_list ledger_take(struct ledger *ledger, const struct shared_memory *memory, unsigned account);

/* Gives the counts and changes nothing, so that a reading of a running thread cannot blur the final ones. */
counter_list ledger_peek(const struct ledger *ledger, const struct shared_memory *memory, unsigned account);

void ledger_zero(struct ledger *ledger, const struct shared_memory *memory);
void ledger_set_instrumenting(struct ledger *ledger, struct shared_memory *memory, bool is_on);
void ledger_clear(struct ledger *ledger);

#include "count/ledger.h"

bool is_instrumenting(const struct shared_memory *memory)
{
    return memory->journal->instrumentation % 2 == 0;
}

unsigned ledger_account_count(const struct shared_memory *memory)
{
    return memory->settings->separates_threads ? shared_memory_slot_count(memory) : 1;
}

const counter_list *ledger_update(struct ledger *ledger, const struct shared_memory *memory, unsigned index)
{
    counter_list now = {0};
    for (unsigned slot = 0; slot < shared_memory_slot_count(memory); slot++)
        if (slot == index || !memory->settings->separates_threads)
            shared_memory_add_counters(memory, slot, &now);

    vec_extend_to(&ledger->accounts, index + 1);
    struct account *account = &ledger->accounts.items[index];
    vec_extend_to(&account->counts, now.count);
    vec_extend_to(&now, account->last_read.count);
    bool is_on = is_instrumenting(memory);
    for (size_t i = 0; i < now.count && i < account->counts.count; i++) {
        /* A signal takes a block's count back for a moment, and a reading can miss a call that is just returning. */
        uint64_t before = i < account->last_read.count ? account->last_read.items[i] : 0;
        now.items[i] = MAX(now.items[i], before);
        account->counts.items[i] += is_on ? now.items[i] - before : 0;
    }
    vec_clear(&account->last_read);
    account->last_read = now;
    return &account->counts;
}

counter_list ledger_take(struct ledger *ledger, const struct shared_memory *memory, unsigned account)
{
    counter_list counts = *ledger_update(ledger, memory, account);
    ledger->accounts.items[account].counts = (counter_list){0};
    return counts;
}

static counter_list copy_of(const counter_list *list)
{
    counter_list copy = {0};
    VEC_EACH(count, list)
        vec_push(&copy, *count);
    return copy;
}

counter_list ledger_peek(const struct ledger *ledger, const struct shared_memory *memory, unsigned account)
{
    struct ledger copy = {0};
    vec_extend_to(&copy.accounts, account);
    if (account < ledger->accounts.count)
        vec_push(&copy.accounts, (struct account){copy_of(&ledger->accounts.items[account].last_read),
                                                  copy_of(&ledger->accounts.items[account].counts)});
    counter_list counts = ledger_take(&copy, memory, account);
    ledger_clear(&copy);
    return counts;
}

void ledger_zero(struct ledger *ledger, const struct shared_memory *memory)
{
    for (unsigned account = 0; account < ledger_account_count(memory); account++)
        g_free(ledger_take(ledger, memory, account).items);
}

void ledger_set_instrumenting(struct ledger *ledger, struct shared_memory *memory, bool is_on)
{
    if (is_on == is_instrumenting(memory))
        return;
    for (unsigned account = 0; account < ledger_account_count(memory); account++)
        ledger_update(ledger, memory, account);
    memory->journal->instrumentation++;
}

void ledger_clear(struct ledger *ledger)
{
    VEC_EACH(account, &ledger->accounts) {
        vec_clear(&account->last_read);
        vec_clear(&account->counts);
    }
    vec_clear(&ledger->accounts);
}

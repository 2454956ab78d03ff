/* Stubs that time a command and pass it on. There is one for each pair of a command and an implementation, so two
 * drivers in one process never get each other's calls. Any thread may call these, and none takes a lock. */
#pragma once

#include <stdbool.h>

#include "calls/command.h"
#include "calls/layout.h"

struct call {
    uint64_t words[8];
    double floats[FLOAT_REGISTERS];
    const uint64_t *stack;
    uint64_t stack_words;
    void *real;
    uint64_t result;               /* api_after() may replace it */
    const struct command *command; /* NULL if the call is only passed on */
    uint32_t zone;
};

/* Each API's library defines these. They run outside the zone of a command that has a role; errno is kept for them. */
void api_before(const struct call *call);
void api_after(struct call *call);

const struct command *command_find(const char *name); /* NULL if the registry lacks it */

/* A stub for `real`, or `real` itself if it is NULL or a stub, or if `command` is NULL. */
void *stub_for(const struct command *command, void *real);
void *stub_find(const struct command *command, const void *real); /* NULL if there is none yet */
bool is_stub(const void *address);

/* The implementation that lies nearest to `address`, which is the one in the same library if that has any. */
void *stub_real_near(const struct command *command, const void *address);

/* The role's `index`th argument, or `otherwise` if this command lacks it. Narrow types need a cast. */
static inline uint64_t call_argument(const struct call *call, int index, uint64_t otherwise)
{
    unsigned position = call->command->arguments[index];
    if (position == NO_ARGUMENT)
        return otherwise;
    return position < WORD_REGISTERS ? call->words[position] : call->stack[position - WORD_REGISTERS];
}

#include "calls/stubs.h"

#include <assert.h>
#include <errno.h>
#include <hotlens.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static_assert(offsetof(struct call, floats) == CALL_FLOATS && offsetof(struct call, stack) == CALL_STACK &&
                  offsetof(struct call, stack_words) == CALL_STACK_WORDS && offsetof(struct call, real) == CALL_REAL &&
                  offsetof(struct call, result) == CALL_RESULT && sizeof(struct call) == CALL_BYTES,
              "entry.S knows the layout");

/* With this many stubs, a command's library has probably been loaded again and again. */
#define STUBS_BEFORE_REUSE 4

extern char stub_code[STUB_COUNT][STUB_BYTES];
void call_enter(struct call *call, unsigned number);
void call_leave(struct call *call);

static struct stub {
    void *real;
    uint16_t command, stack_words;
    uint32_t previous; /* of the same command */
} stubs[STUB_COUNT];
static uint32_t stubs_used; /* number 0 ends the lists */

/* The call that this thread is in. After an exception it is stale, so `call` is compared and never followed. */
static __thread struct {
    const struct call *call;
    const struct command *command;
} outer __attribute__((tls_model("initial-exec")));

#define EACH_STUB(number, command)                                                                                   \
    for (uint32_t number = __atomic_load_n(&command_states[(command)-commands].last_stub, __ATOMIC_ACQUIRE); number; \
         (number) = stubs[number].previous)

static int compare_name(const void *name, const void *command)
{
    return strcmp(name, command_name(command));
}

const struct command *command_find(const char *name)
{
    return bsearch(name, commands, command_count, sizeof *commands, compare_name);
}

void *stub_find(const struct command *command, const void *real)
{
    EACH_STUB(number, command)
    if (stubs[number].real == real)
        return stub_code[number];
    return NULL;
}

static bool is_unmapped(const void *address)
{
    int saved_errno = errno;
    unsigned char resident;
    bool unmapped = mincore((void *)((uintptr_t)address & -(uintptr_t)getpagesize()), 1, &resident) && errno == ENOMEM;
    errno = saved_errno;
    return unmapped;
}

void *stub_real_near(const struct command *command, const void *address)
{
    void *nearest = NULL;
    EACH_STUB(number, command)
    {
        void *real = stubs[number].real;
        if (labs((intptr_t)real - (intptr_t)address) < labs((intptr_t)nearest - (intptr_t)address) &&
            !is_unmapped(real))
            nearest = real;
    }
    return nearest;
}

static void *reuse_stub(const struct command *command, void *real)
{
    int count = 0;
    EACH_STUB(number, command)
    count++;
    if (count < STUBS_BEFORE_REUSE)
        return NULL;
    EACH_STUB(number, command)
    {
        void *old = stubs[number].real;
        if (is_unmapped(old) &&
            __atomic_compare_exchange_n(&stubs[number].real, &old, real, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
            return stub_code[number];
    }
    return NULL;
}

static unsigned excess(unsigned count, unsigned room)
{
    return count > room ? count - room : 0;
}

static void *add_stub(const struct command *command, void *real)
{
    uint32_t number = __atomic_add_fetch(&stubs_used, 1, __ATOMIC_RELAXED);
    if (number >= STUB_COUNT) {
        HL_COUNT("functions left untimed", 1);
        return real;
    }
    uint32_t *last = &command_states[command - commands].last_stub;
    struct stub *stub = &stubs[number];
    *stub = (struct stub){real, command - commands,
                          excess(command->words, WORD_REGISTERS) + excess(command->floats, FLOAT_REGISTERS), 0};
    while (!__atomic_compare_exchange_n(last, &stub->previous, number, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        continue;
    return stub_code[number];
}

bool is_stub(const void *address)
{
    return (uintptr_t)address - (uintptr_t)stub_code < sizeof stub_code;
}

void *stub_for(const struct command *command, void *real)
{
    if (!command || !real || is_stub(real))
        return real;
    void *stub = stub_find(command, real);
    if (!stub)
        stub = reuse_stub(command, real);
    return stub ? stub : add_stub(command, real);
}

void call_enter(struct call *call, unsigned number)
{
    const struct stub *stub = &stubs[number];
    const struct command *command = &commands[stub->command];
    call->real = stub->real;
    call->stack_words = stub->stack_words;
    /* One library is handing the command on to another, and the program made one call. */
    if (outer.command == command && (uintptr_t)call < (uintptr_t)outer.call) {
        call->command = NULL;
        return;
    }
    outer.call = call;
    outer.command = call->command = command;
    call->zone = hl_cached_name(&command_states[stub->command].zone, command_name(command), NULL, 0);
    if (command->role) {
        int saved_errno = errno;
        api_before(call);
        errno = saved_errno;
    }
    hl_begin(call->zone);
}

void call_leave(struct call *call)
{
    if (!call->command)
        return;
    hl_end(call->zone);
    outer.command = NULL;
    if (call->command->role) {
        int saved_errno = errno;
        api_after(call);
        errno = saved_errno;
    }
}

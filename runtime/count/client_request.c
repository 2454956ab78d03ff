#include "client_request.h"

#include "call_stack.h"
#include "monitor.h"
#include "simulate.h"

enum request {
    REQUEST_DUMP = 'C' << 24 | 'T' << 16,
    REQUEST_ZERO,
    REQUEST_TOGGLE_COLLECT,
    REQUEST_DUMP_AT,
    REQUEST_START_INSTRUMENTATION,
    REQUEST_STOP_INSTRUMENTATION,
};

static void ask(enum message_kind kind, uint64_t value, const char *text)
{
    lock();
    monitor_ask(kind, value, text, -1, NULL);
    unlock();
}

void client_request_run(struct thread *thread, const struct registers *registers)
{
    uint64_t words[2];
    if (!guest_read(words, registers->general[RAX], sizeof words))
        return;
    char reason[256] = "Client Request";
    switch (words[0]) {
    case REQUEST_DUMP_AT:
        append_text(reason, sizeof reason, ": ");
        guest_read_string(reason + strlen(reason), words[1], sizeof reason - strlen(reason));
        __attribute__((fallthrough));
    case REQUEST_DUMP:
        ask(MESSAGE_DUMP, 0, reason);
        break;
    case REQUEST_ZERO:
        ask(MESSAGE_ZERO, 0, NULL);
        break;
    case REQUEST_TOGGLE_COLLECT:
        call_stack_toggle_collecting(thread);
        break;
    case REQUEST_START_INSTRUMENTATION:
    case REQUEST_STOP_INSTRUMENTATION:
        ask(MESSAGE_INSTRUMENT, words[0] == REQUEST_START_INSTRUMENTATION, NULL);
        simulator_follow_instrumentation(thread);
        break;
    default:
        break;
    }
}

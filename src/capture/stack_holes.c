#include "capture/stack_holes.h"

#include <sys/uio.h>

enum {
    SMALLEST_PAGE = 4096,
    MAX_PAGES = 65536 / SMALLEST_PAGE + 1,
};

void stack_holes_fill(const struct perf_sample *sample, const struct unwound_stack *stack)
{
    if (stack->end != STACK_CUT_UNREADABLE || !stack->copy_end || sample->stack_size >= sample->stack_capacity)
        return;
    char bytes[MAX_PAGES];
    struct iovec pages[MAX_PAGES];
    size_t count = MIN((sample->stack_capacity - sample->stack_size) / SMALLEST_PAGE + 2, MAX_PAGES);
    for (size_t i = 0; i < count; i++)
        pages[i] = (struct iovec){(void *)(stack->copy_end + i * SMALLEST_PAGE), 1};
    process_vm_readv((pid_t)sample->tid, &(struct iovec){bytes, count}, 1, pages, count, 0);
}

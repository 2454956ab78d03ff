#include "base/memory.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LEAST_WORTHWHILE_BYTES = 4 << 20
};

void *memory_prefer_huge_pages(void *memory, size_t size)
{
    if (size >= LEAST_WORTHWHILE_BYTES) {
        size_t into_page = (uintptr_t)memory % (uintptr_t)getpagesize();
        madvise((char *)memory - into_page, size + into_page, MADV_HUGEPAGE);
    }
    return memory;
}

#include "base/memory.h"

#include <malloc.h>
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

void memory_prefer_huge_heap(void)
{
    enum {
        HEAP_STEP = 16 << 20,
        LEAST_MAPPED = 2 << 20, /* larger arrays grow by remapping, without a copy */
    };
    mallopt(M_TOP_PAD, HEAP_STEP);
    mallopt(M_MMAP_THRESHOLD, LEAST_MAPPED);
    char *start = sbrk(0);
    void *volatile step = malloc(LEAST_MAPPED / 2);
    free(step);
    memory_prefer_huge_pages(start, (size_t)((char *)sbrk(0) - start));
}

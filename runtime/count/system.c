#include "system.h"

#include "monitor.h"

#include <linux/futex.h>
#include <sys/mman.h>

#define HEAP_BYTES (UINT64_C(1) << 30)

enum {
    UNLOCKED,
    LOCKED,
    CONTENDED
};

static int lock_word;
static size_t heap_used;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's header has reserved names
void *memcpy(void *to, const void *from, size_t size)
{
    void *next = to;
    __asm__ volatile("rep movsb" : "+D"(next), "+S"(from), "+c"(size) : : "memory");
    return to;
}

void *memmove(void *to, const void *from, size_t size)
{
    if ((uintptr_t)to - (uintptr_t)from >= size)
        return memcpy(to, from, size);
    while (size--)
        ((char *)to)[size] = ((const char *)from)[size];
    return to;
}

/* The decoder clears a few hundred bytes for each instruction, which `rep stosb` is slow to start on. */
void *memset(void *to, int byte, size_t size)
{
    uint64_t word = (uint8_t)byte * UINT64_C(0x0101010101010101);
    char *next = to;
    if (size >= PAGE_BYTES)
        __asm__ volatile("rep stosb" : "+D"(next), "+c"(size) : "a"(byte) : "memory");
    for (; size >= 4 * sizeof word; size -= 4 * sizeof word, next += 4 * sizeof word)
        __builtin_memcpy(next, (uint64_t[]){word, word, word, word}, 4 * sizeof word);
    for (; size >= sizeof word; size -= sizeof word, next += sizeof word)
        __builtin_memcpy(next, &word, sizeof word);
    while (size--)
        *next++ = (char)byte;
    return to;
}

int memcmp(const void *left, const void *right, size_t size)
{
    for (const uint8_t *a = left, *b = right; size--; a++, b++)
        if (*a != *b)
            return *a - *b;
    return 0;
}

size_t strlen(const char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

int strcmp(const char *left, const char *right)
{
    return memcmp(left, right, strlen(left) + 1);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

long guest_read_string(char *to, uint64_t from, size_t size)
{
    size_t length = 0;
    while (length < size - 1) {
        size_t piece = MIN(size - 1 - length, MIN(256, PAGE_BYTES - (from + length) % PAGE_BYTES));
        if (!guest_read(to + length, from + length, piece))
            break;
        for (; piece--; length++)
            if (!to[length])
                return 0;
    }
    to[length] = 0;
    return length < size - 1 ? -EFAULT : -ENAMETOOLONG;
}

void *reserve_memory(uint64_t address, size_t size)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
    long result = SYS(mmap, address, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (is_error(result))
        refuse("counting needs several GB of address space, which `ulimit -v` or vm.overcommit_memory=2 denies");
    SYS(madvise, result, size, MADV_DONTDUMP);
    return (void *)result;
}

void *allocate_forever(size_t size)
{
    if (!heap_used)
        reserve_memory(HEAP_ADDRESS, HEAP_BYTES);
    void *memory = (char *)HEAP_ADDRESS + heap_used;
    heap_used += ALIGN_UP(size, 8);
    if (heap_used > HEAP_BYTES)
        refuse_for_size();
    return memory;
}

void lock(void)
{
    int expected = UNLOCKED;
    if (__atomic_compare_exchange_n(&lock_word, &expected, LOCKED, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
        return;
    while (__atomic_exchange_n(&lock_word, CONTENDED, __ATOMIC_ACQUIRE) != UNLOCKED)
        SYS(futex, &lock_word, FUTEX_WAIT_PRIVATE, CONTENDED);
}

void unlock(void)
{
    if (__atomic_exchange_n(&lock_word, UNLOCKED, __ATOMIC_RELEASE) == CONTENDED)
        SYS(futex, &lock_word, FUTEX_WAKE_PRIVATE, 1);
}

void append_text(char *to, size_t size, const char *text)
{
    size_t length = strlen(to);
    while (*text && length + 1 < size)
        to[length++] = *text++;
    to[length] = 0;
}

void append_number(char *to, size_t size, uint64_t number, unsigned base)
{
    if (number >= base)
        append_number(to, size, number / base, base);
    append_text(to, size, (char[]){"0123456789abcdef"[number % base], 0});
}

/* What a C library would give. The runtime has none: the program's own may be any, or not loaded yet. */
#pragma once

#include "base/order.h"
#include "count/shared.h"
#include "layout.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define ALIGN_DOWN(value, unit) ((value) & -(uint64_t)(unit))
#define ALIGN_UP(value, unit) ALIGN_DOWN((value) + (unit)-1, unit)
/* In a sorted array of things with an `end`, which do not overlap. */
#define FIRST_ENDING_AFTER(spans, count, address) BISECT(middle, count, (spans)[middle].end <= (address))
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define PUBLISH(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

extern const struct launch launch;
extern const char image_start[], image_end[], runtime_end[];

/* Failures are negative errno values. */
long raw_syscall(long number, long a, long b, long c, long d, long e, long f);
#define SYS_WITH_SIX(number, a, b, c, d, e, f, ...) \
    raw_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define SYS(name, ...) SYS_WITH_SIX(SYS_##name, __VA_ARGS__, 0, 0, 0, 0, 0, 0)

static inline bool is_error(long result)
{
    return (unsigned long)result >= -4095UL;
}

/* Copies memory of the program's, which may be missing. Returns how many bytes were left uncopied. */
size_t guest_copy(void *to, const void *from, size_t size);

static inline bool guest_read(void *to, uint64_t from, size_t size)
{
    return guest_copy(to, (const void *)from, size) == 0;
}

static inline bool guest_write(uint64_t to, const void *from, size_t size)
{
    return guest_copy((void *)to, from, size) == 0;
}

/* 0, -EFAULT or -ENAMETOOLONG; `to` is terminated in any case. */
long guest_read_string(char *to, uint64_t from, size_t size);

/* Zeroed pages that take no memory until touched; anywhere if `address` is 0. */
void *reserve_memory(uint64_t address, size_t size);
void *allocate_forever(size_t size); /* under the lock */

/* One lock covers translation, the journal and the socket. Translated code never takes it. */
void lock(void);
void unlock(void);

/* Appends what fits to the string in `to`. */
void append_text(char *to, size_t size, const char *text);
void append_number(char *to, size_t size, uint64_t number, unsigned base);

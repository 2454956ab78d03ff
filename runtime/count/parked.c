#include "parked.h"

/* longjmp and exceptions park frames too, which nobody will take up. They go when their place is parked from again. */
#define MAX_PARKED_BYTES (UINT64_C(256) << 20)

enum {
    BUCKETS = 1 << 16
};

static struct parked_frames *buckets[BUCKETS];
static struct parked_frames *spare[64]; /* by size_class() */
static size_t allocated;

static unsigned size_class(size_t size)
{
    return 64 - __builtin_clzl(sizeof(struct parked_frames) + size - 1);
}

static const struct call_frame *top_of(const struct parked_frames *parked)
{
    return (const struct call_frame *)(parked->frames + parked->size - frame_bytes(&launch.settings));
}

/* The pointer to those frames, or the NULL at the end of their bucket. */
static struct parked_frames **find(uint64_t stack_pointer)
{
    struct parked_frames **link =
        &buckets[(uint32_t)(stack_pointer / 8) * EDGE_HASH_FACTOR / (UINT32_MAX / BUCKETS + 1)];
    while (*link && top_of(*link)->stack_pointer != stack_pointer)
        link = &(*link)->next;
    return link;
}

static void make_spare(struct parked_frames *parked)
{
    parked->next = spare[size_class(parked->size)];
    spare[size_class(parked->size)] = parked;
}

static struct parked_frames *allocate(size_t size)
{
    struct parked_frames *parked = spare[size_class(size)];
    size_t bytes = UINT64_C(1) << size_class(size);
    if (parked) {
        spare[size_class(size)] = parked->next;
        return parked;
    }
    if (allocated + bytes > MAX_PARKED_BYTES)
        return NULL;
    allocated += bytes;
    return allocate_forever(bytes);
}

void parked_add(const struct call_frame *first, const struct call_frame *top)
{
    size_t size = (const char *)top - (const char *)first + frame_bytes(&launch.settings);
    lock();
    struct parked_frames **link = find(top->stack_pointer);
    struct parked_frames *outdated = *link;
    if (outdated) {
        *link = outdated->next;
        make_spare(outdated);
    }
    struct parked_frames *parked = allocate(size);
    if (parked) {
        *parked = (struct parked_frames){*link, size};
        memcpy(parked->frames, first, size);
        *link = parked;
    }
    unlock();
}

struct parked_frames *parked_take(uint64_t stack_pointer, uint64_t return_address)
{
    lock();
    struct parked_frames **link = find(stack_pointer);
    struct parked_frames *parked = *link && top_of(*link)->return_address == return_address ? *link : NULL;
    if (parked)
        *link = parked->next;
    unlock();
    return parked;
}

void parked_release(struct parked_frames *parked)
{
    lock();
    make_spare(parked);
    unlock();
}

#include "capture/ring.h"

#include "base/error.h"
#include "formats/perf/format.h"

#include <sys/mman.h>
#include <unistd.h>

bool ring_map(struct ring *ring, int fd, size_t size)
{
    void *memory = mmap(NULL, size + (size_t)getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory != MAP_FAILED)
        *ring = (struct ring){memory, size, fd};
    return memory != MAP_FAILED;
}

bool ring_fail_for_memory(GError **error)
{
    return fail_as(error, ERROR_DENIED,
                   "no locked memory is left for sample rings, perhaps because other profilers are running; raise it "
                   "with ulimit -l, or with sysctl kernel.perf_event_mlock_kb");
}

void ring_unmap(struct ring *ring)
{
    if (ring->control)
        munmap(ring->control, ring->size + (size_t)getpagesize());
    ring->control = NULL;
}

void ring_drain(struct ring *ring, void (*take)(const uint8_t *record, void *context), void *context)
{
    if (!ring->control)
        return;
    const uint8_t *data = (const uint8_t *)ring->control + getpagesize();
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    for (uint64_t tail = ring->control->data_tail; tail != head;) {
        /* Records are multiples of 8 bytes, so a header never wraps. */
        size_t offset = tail & (ring->size - 1);
        size_t size = record_size(data + offset);
        if (offset + size <= ring->size) {
            take(data + offset, context);
        } else {
            uint8_t whole[UINT16_MAX];
            memcpy(whole, data + offset, ring->size - offset);
            memcpy(whole + (ring->size - offset), data, size - (ring->size - offset));
            take(whole, context);
        }
        tail += size;
        __atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
    }
}

#include "capture/aux_ring.h"

#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

bool aux_ring_map(struct aux_ring *aux, const struct ring *ring, int fd, size_t size)
{
    ring->control->aux_offset = ring->size + (size_t)getpagesize();
    ring->control->aux_size = size;
    /* Were it not writable, the hardware would overwrite what has not been read. */
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)ring->control->aux_offset);
    if (memory != MAP_FAILED)
        *aux = (struct aux_ring){ring->control, memory, size};
    return memory != MAP_FAILED;
}

void aux_ring_unmap(struct aux_ring *aux)
{
    if (aux->control)
        munmap(aux->bytes, aux->size);
    aux->control = NULL;
}

bool aux_ring_peek(const struct aux_ring *aux, struct aux_bytes *bytes)
{
    if (!aux->control)
        return false;
    uint64_t head = __atomic_load_n(&aux->control->aux_head, __ATOMIC_ACQUIRE);
    uint64_t tail = aux->control->aux_tail;
    size_t size = MIN(head - tail, aux->size);
    size_t start = tail & (aux->size - 1);
    size_t first = MIN(size, aux->size - start);
    *bytes = (struct aux_bytes){tail, {aux->bytes + start, aux->bytes}, {first, size - first}};
    return size;
}

void aux_ring_release(struct aux_ring *aux, const struct aux_bytes *bytes)
{
    __atomic_store_n(&aux->control->aux_tail, bytes->offset + bytes->sizes[0] + bytes->sizes[1], __ATOMIC_RELEASE);
}

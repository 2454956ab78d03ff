#include "mappings.h"

#include "monitor.h"
#include "regions.h"
#include "rseq.h"

#include <sys/mman.h>
#include <sys/shm.h>

static void guard_runtime(uint64_t start, uint64_t size)
{
    if (is_runtime_memory(start, start + size))
        refuse_at("the program claims memory in which the engine lies", start);
}

static void note_attached(uint64_t address, const uint64_t arguments[6])
{
    struct shmid_ds status = {0};
    SYS(shmctl, arguments[0], IPC_STAT, &status);
    regions_map((struct region){address, address + ALIGN_UP(status.shm_segsz, PAGE_BYTES),
                                .protection = arguments[2] & SHM_EXEC ? PROT_EXEC : 0, .is_shared = true},
                -1, 0);
}

static void note_success(long number, const uint64_t arguments[6], uint64_t result)
{
    uint64_t start = arguments[0];
    uint64_t size = ALIGN_UP(arguments[1], PAGE_BYTES);
    int protection = (int)arguments[2];
    switch (number) {
    case SYS_mmap:
        regions_map(
            (struct region){result, result + size, .protection = protection, .is_shared = arguments[3] & MAP_SHARED},
            arguments[3] & MAP_ANONYMOUS ? -1 : (int)arguments[4], arguments[5]);
        break;
    case SYS_munmap:
        regions_unmap(start, start + size);
        break;
    case SYS_mremap:
        regions_move(start, size, result, ALIGN_UP(arguments[2], PAGE_BYTES));
        break;
    case SYS_madvise:
        if (arguments[2] == MADV_DONTNEED)
            regions_discard(start, start + size);
        break;
    case SYS_shmat:
        note_attached(result, arguments);
        break;
    case SYS_shmdt:
        regions_detach(start);
        break;
    default:
        regions_protect(start, start + size, protection);
    }
}

long mappings_syscall(long number, uint64_t arguments[6])
{
    bool protects = number == SYS_mprotect || number == SYS_pkey_mprotect;
    if (protects || number == SYS_munmap || (number == SYS_mmap && arguments[3] & MAP_FIXED))
        guard_runtime(arguments[0], arguments[1]);
    if (number == SYS_mremap && arguments[3] & MREMAP_FIXED)
        guard_runtime(arguments[4], arguments[2]);
    /* Code must be read to be translated. */
    if ((protects || number == SYS_mmap) && arguments[2] & PROT_EXEC)
        arguments[2] |= PROT_READ;

    /* Held throughout, so that the regions change in the kernel's order. */
    lock();
    long result =
        SYS_WITH_SIX(number, arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
    if (!is_error(result))
        note_success(number, arguments, result);
    sequences_doubt_pages();
    unlock();
    return result;
}

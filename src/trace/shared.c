#include "trace/shared.h"

#include <errno.h>
#include <fcntl.h>
#include <hotlens.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

_Static_assert(sizeof(struct chunk) == CHUNK_BYTES && HL_ROOM_MASK_ == CHUNK_BYTES - CHUNK_HEADER_BYTES &&
                   (int)HL_TIME_SHIFT_ == WORD_CODE_BITS && (int)HL_BEGIN_ == WORD_BEGIN && (int)HL_END_ == WORD_END,
               "the inline functions of hotlens.h write this layout");

enum {
    HIGH_FD = 240
};

/* The command inherits it, so it is put far from the numbers that programs and scripts count on. */
static int create_memory_file(size_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
        errno = EFBIG; /* growing it would raise SIGXFSZ */
        return -1;
    }
    int fd = memfd_create(TRACE_MEMORY_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    int high_fd = fd >= 0 ? fcntl(fd, F_DUPFD_CLOEXEC, HIGH_FD) : -1;
    if (high_fd < 0)
        return fd;
    close(fd);
    return high_fd;
}

struct trace_memory *trace_memory_create(uint32_t chunk_count, int *fd)
{
    *fd = create_memory_file(trace_memory_size(chunk_count));
    if (*fd < 0 || fchmod(*fd, 0600) != 0 || ftruncate(*fd, (off_t)trace_memory_size(chunk_count)) != 0 ||
        fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return NULL;
    struct trace_memory *memory = trace_memory_map(*fd, chunk_count, 0);
    if (!memory)
        return NULL;
    memory->greeting =
        (struct trace_greeting){.layout = TRACE_LAYOUT, .size = sizeof *memory, .chunk_count = chunk_count};
    init_robust_mutex(&memory->unused_life);
    return memory;
}

struct trace_memory *trace_memory_map(int fd, uint32_t chunk_count, size_t private_bytes)
{
    size_t size = trace_memory_size(chunk_count);
    size_t total = private_bytes + size + CHUNK_BYTES;
    uint8_t *room = mmap(NULL, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    uint8_t *start = room + -(uintptr_t)room % CHUNK_BYTES;
    uint8_t *shared = start + private_bytes;
    if (mprotect(start, private_bytes, PROT_READ | PROT_WRITE) != 0 ||
        madvise(start, private_bytes, MADV_WIPEONFORK) != 0 ||
        mmap(shared, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED) {
        munmap(room, total);
        return NULL;
    }
    if (start > room)
        munmap(room, (size_t)(start - room));
    munmap(shared + size, (size_t)(room + total - shared) - size);
    madvise(shared, size, MADV_DONTDUMP);
    return (struct trace_memory *)shared;
}

void init_robust_mutex(pthread_mutex_t *mutex)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(mutex, &attributes);
    pthread_mutexattr_destroy(&attributes);
}

uint64_t own_pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

bool read_task_name(const char *path, char name[TASK_NAME_BYTES])
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, name, TASK_NAME_BYTES);
    close(fd);
    if (size > 0)
        memset(name + size - 1, 0, TASK_NAME_BYTES - (size_t)size + 1); /* from the newline on */
    return size > 0;
}

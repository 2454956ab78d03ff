#include "own_memory.h"

#include "regions.h"
#include "routines.h"

#include <fcntl.h>
#include <unistd.h>

/* Until then, writes cost nothing more. */
static bool may_be_open;

static bool names_memory(const char *path)
{
    size_t length = strlen(path);
    return strcmp(path, "mem") == 0 ||
           (length >= strlen("/mem") && strcmp(path + length - strlen("/mem"), "/mem") == 0);
}

void own_memory_note_open(long number, const uint64_t arguments[6])
{
    char path[LAUNCH_PATH_BYTES];
    bool has_folder = number == SYS_openat || number == SYS_openat2;
    bool may_write = number == SYS_openat2 || number == SYS_creat ||
                     ((number == SYS_open || has_folder) && arguments[1 + has_folder] & O_ACCMODE);
    if (may_write && guest_read_string(path, arguments[has_folder], sizeof path) == 0 && names_memory(path))
        may_be_open = true;
}

/* That of another process passes too, which only costs a new translation. */
static bool is_memory_file(unsigned fd)
{
    char link[48] = "/proc/thread-self/fd/";
    char path[64] = "";
    append_number(link, sizeof link, fd, 10);
    SYS(readlink, link, path, sizeof path - 1);
    return names_memory(path);
}

long own_memory_write_syscall(long number, const uint64_t arguments[6])
{
    long written = guest_syscall(number, arguments);
    if (written <= 0 || !may_be_open || !is_memory_file((unsigned)arguments[0]))
        return written;
    bool has_offset = number != SYS_write && number != SYS_writev && arguments[3] != UINT64_MAX;
    uint64_t start = has_offset ? arguments[3] : (uint64_t)SYS(lseek, arguments[0], 0, SEEK_CUR) - written;
    lock();
    regions_discard(start, start + written);
    unlock();
    return written;
}

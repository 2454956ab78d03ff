#include "own_path.h"

#include "routines.h"

#include <fcntl.h>

static char program_path[LAUNCH_PATH_BYTES];

void own_path_start(int program_fd)
{
    char link[32] = "/proc/self/fd/";
    append_number(link, sizeof link, program_fd, 10);
    SYS(readlink, link, program_path, sizeof program_path - 1);
}

uint64_t own_path_substitute(uint64_t address)
{
    char path[32];
    if (!address || !*program_path || guest_read_string(path, address, sizeof path) != 0 ||
        memcmp(path, "/proc/", strlen("/proc/")) != 0)
        return address;
    char by_number[32] = "/proc/";
    append_number(by_number, sizeof by_number, SYS(getpid, 0), 10);
    append_text(by_number, sizeof by_number, "/exe");
    bool is_own = strcmp(path, "/proc/self/exe") == 0 || strcmp(path, "/proc/thread-self/exe") == 0 ||
                  strcmp(path, by_number) == 0;
    return is_own ? (uint64_t)program_path : address;
}

/* `arguments` are the path, the buffer and its size. */
static long read_link(long number, const uint64_t all[6], const uint64_t arguments[3])
{
    if ((int)arguments[2] <= 0 || own_path_substitute(arguments[0]) == arguments[0])
        return guest_syscall(number, all);
    size_t size = MIN(strlen(program_path), (unsigned)arguments[2]);
    return guest_write(arguments[1], program_path, size) ? (long)size : -EFAULT;
}

long own_path_syscall(long number, uint64_t arguments[6])
{
    if (number == SYS_readlink || number == SYS_readlinkat)
        return read_link(number, arguments, arguments + (number == SYS_readlinkat));
    if (number == SYS_stat || (number == SYS_open && !(arguments[1] & O_NOFOLLOW)))
        arguments[0] = own_path_substitute(arguments[0]);
    if ((number == SYS_openat && !(arguments[2] & O_NOFOLLOW)) ||
        (number == SYS_newfstatat && !(arguments[3] & AT_SYMLINK_NOFOLLOW)) ||
        (number == SYS_statx && !(arguments[2] & AT_SYMLINK_NOFOLLOW)))
        arguments[1] = own_path_substitute(arguments[1]);
    return guest_syscall(number, arguments);
}

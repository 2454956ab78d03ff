/* When the library is loaded, it joins the trace that HOTLENS_TRACE names, or starts it. */
#include "base/launcher.h"
#include "runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int hl_recording_;
struct trace_memory *trace_memory;
pid_t loading_pid;
char process_name[TASK_NAME_BYTES];

/* The mapping of another copy of the library, which may have been unloaded since. */
static struct trace_memory *find_mapping(unsigned long long inode)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return NULL;
    uintptr_t found = 0;
    char line[256];
    for (bool starts_line = true; !found && fgets(line, sizeof line, maps); starts_line = strchr(line, '\n')) {
        unsigned long long start, offset, mapped_inode;
        if (starts_line && strstr(line, "/memfd:" TRACE_MEMORY_NAME) &&
            sscanf(line, "%llx-%*x %*s %llx %*s %llu", &start, &offset, &mapped_inode) == 3 && !offset &&
            mapped_inode == inode)
            found = (uintptr_t)start;
    }
    fclose(maps);
    return (struct trace_memory *)found;
}

/* The numbers may be stale, and then lead to anything. Only a memfd has no link and is a regular file. */
static bool is_trace_memory(const struct stat *status, unsigned long long inode)
{
    return S_ISREG(status->st_mode) && !status->st_nlink && status->st_ino == inode;
}

/* Through /proc, since programs close descriptors. Another user or container has only the inherited one. */
int open_shared_memory(int pid, int fd, unsigned long long inode)
{
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, fd);
    int opened = stat(path, &status) == 0 && is_trace_memory(&status, inode) ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (opened >= 0)
        flock(opened, LOCK_SH | LOCK_NB); /* it lasts as long as the mapping, and keeps a lone collector alive */
    else if (fstat(fd, &status) == 0 && is_trace_memory(&status, inode))
        opened = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return opened;
}

static struct trace_memory *map_memory(int fd)
{
    struct trace_greeting *greeting = mmap(NULL, sizeof *greeting, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (greeting == MAP_FAILED)
        return NULL;
    struct trace_memory *memory = greeting->layout == TRACE_LAYOUT && greeting->size == sizeof *memory
                                      ? trace_memory_map(fd, greeting->chunk_count, sizeof(struct local_memory))
                                      : NULL;
    atomic_fetch_add(memory ? &greeting->joined : &greeting->refused, 1);
    munmap(greeting, sizeof *greeting);
    return memory;
}

static bool join(const char *address)
{
    int pid, fd;
    unsigned long long inode;
    if (sscanf(address, TRACE_ADDRESS_FORMAT, &pid, &fd, &inode) != 3)
        return false;
    if (!(trace_memory = find_mapping(inode)) && (fd = open_shared_memory(pid, fd, inode)) >= 0) {
        trace_memory = map_memory(fd);
        close(fd);
    }
    /* A copy of another version may have made the mapping. */
    if (trace_memory && trace_memory->greeting.layout != TRACE_LAYOUT) {
        trace_memory->greeting.refused++;
        trace_memory = NULL;
    }
    if (trace_memory) {
        loading_pid = getpid();
        read_task_name("/proc/self/comm", process_name);
        pthread_atfork(NULL, NULL, forget_thread);
        __atomic_store_n(&hl_recording_, 1, __ATOMIC_RELEASE);
    }
    return true;
}

/* Ranks would push each other's file aside. A path that gets cut here is too long to open. */
static const char *own_path(const char *path)
{
    static char own[PATH_MAX + 16];
    uint32_t rank, size;
    if (!launcher_of_self(&rank, &size))
        return path;
    snprintf(own, sizeof own, "%s.rank-%u", path, rank);
    return own;
}

/* Before the constructors of whatever it is linked into, which may have zones. */
__attribute__((constructor(101))) static void start(void)
{
    const char *target = secure_getenv(TRACE_VARIABLE);
    if (!target || !*target)
        return;
    int saved_errno = errno;
    char address[64];
    if (!join(target)) {
        target = own_path(target);
        if (start_collector(target, address, sizeof address) && join(address))
            setenv(TRACE_VARIABLE, address,
                   1); /* for children. Replacing a variable moves nothing under other threads */
        else
            fprintf(stderr, "hotlens: cannot trace to %s: %s\n", target, strerror(errno));
    }
    errno = saved_errno;
}

__attribute__((destructor(101))) static void finish(void)
{
    if (trace_memory && trace_memory->waiting_pid == getpid())
        await_whole_file();
}

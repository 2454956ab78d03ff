/* HOTLENS_TRACE=FILE. The collector is a process and not a thread, so that it survives the program's crash, exec and
 * dlclose(), and a program with one thread keeps just one. */
#include "base/clock.h"
#include "runtime.h"
#include "trace/collector.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#define PATIENCE_NS (10 * NS_PER_SECOND) /* of a program at its exit, in case the collector is stopped */
#define GLANCE_NS (50 * NS_PER_MS)

struct lone_collector {
    struct collector *collector;
    struct zone_writer *writer;
    int file_fd;
    int program_fd; /* a pidfd, which bridges the moment of an exec when nobody maps the memory */
};

static void wait_for_change(_Atomic uint32_t *word, uint32_t value, uint64_t timeout_ns)
{
    struct timespec timeout = {(time_t)(timeout_ns / NS_PER_SECOND), (long)(timeout_ns % NS_PER_SECOND)};
    syscall(SYS_futex, word, FUTEX_WAIT, value, &timeout);
}

static void wake(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

void await_whole_file(void)
{
    int saved_errno = errno;
    uint32_t asked = ++trace_memory->flushes_asked;
    wake(&trace_memory->flushes_asked);
    uint64_t deadline_ns = clock_now_ns() + PATIENCE_NS;
    for (uint32_t done;
         (done = trace_memory->flushes_done) < asked && !trace_is_over(trace_memory) && clock_now_ns() < deadline_ns;)
        wait_for_change(&trace_memory->flushes_done, done, GLANCE_NS);
    int error = atomic_exchange(&trace_memory->write_error, 0);
    if (error)
        fprintf(stderr, "hotlens: the trace is cut short: %s\n", strerror(error));
    errno = saved_errno;
}

static bool is_anyone_left(const struct lone_collector *lone)
{
    return poll(&(struct pollfd){lone->program_fd, POLLIN, 0}, 1, 0) == 0 ||
           flock(collector_fd(lone->collector), LOCK_EX | LOCK_NB) != 0;
}

static void collect(const struct lone_collector *lone)
{
    struct trace_memory *memory = collector_memory(lone->collector);
    uint64_t events_at_ending = UINT64_MAX; /* while the file is whole */
    collector_bind_to_thread(lone->collector);
    while (is_anyone_left(lone)) {
        uint32_t asked = memory->flushes_asked;
        if (asked != memory->flushes_done) {
            memory->write_error = zone_writer_finish(lone->writer, collector_catch_up(lone->collector, lone->writer));
            events_at_ending = collector_event_count(lone->collector);
            flock(lone->file_fd, LOCK_UN); /* the next run may start before we have seen this one end */
            memory->flushes_done = asked;
            wake(&memory->flushes_done);
        }
        uint64_t sleep_ns = collector_drain(lone->collector, lone->writer);
        if (events_at_ending < collector_event_count(lone->collector)) {
            events_at_ending = UINT64_MAX;
            flock(lone->file_fd, LOCK_EX | LOCK_NB);
        }
        wait_for_change(&memory->flushes_asked, asked, sleep_ns);
    }
    struct zone_ending ending = collector_end(lone->collector, lone->writer);
    if (events_at_ending != collector_event_count(lone->collector))
        zone_writer_finish(lone->writer, ending);
}

/* Whoever reads the program's pipes must not have to wait for us. */
static void close_other_descriptors(const struct lone_collector *lone)
{
    const int kept[] = {lone->file_fd, lone->program_fd, collector_fd(lone->collector)};
    int highest = 0;
    for (size_t i = 0; i < sizeof kept / sizeof *kept; i++)
        highest = kept[i] > highest ? kept[i] : highest;
    for (int fd = 0; fd < highest; fd++)
        if (fd != kept[0] && fd != kept[1] && fd != kept[2])
            syscall(SYS_close, fd);
    closefrom(highest + 1);
}

/* Not fork(): this runs none of the program's handlers, and the child sends no SIGCHLD and is hidden from wait(). */
static pid_t spawn(const struct lone_collector *lone)
{
    uint64_t all = UINT64_MAX;
    uint64_t blocked = 0;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &blocked, sizeof all);
    pid_t pid = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
    if (pid == 0) {
        setsid();
        syscall(SYS_chdir, "/"); /* so that the program's folder can be unmounted */
        prctl(PR_SET_NAME, "hotlens-trace");
        close_other_descriptors(lone);
        collect(lone);
        syscall(SYS_exit_group, 0);
    }
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, NULL, sizeof blocked);
    return pid;
}

/* As the launcher does, it keeps the previous file as PATH.old. A file that is still being written stays as it is. */
static int create_file(const char *path)
{
    char other[PATH_MAX + 16];
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
        return -1;
    }
    int previous = exists ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    bool is_busy = previous >= 0 && flock(previous, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    snprintf(other, sizeof other, "%s.old", path);
    bool is_clear = !is_busy && (!exists || rename(path, other) == 0);
    if (previous >= 0)
        close(previous);
    int fd = is_clear ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600) : -1;
    if (fd < 0 && (is_busy || errno == EEXIST)) {
        snprintf(other, sizeof other, "%s.%d", path, (int)getpid());
        fd = open(other, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    }
    if (fd >= 0)
        flock(fd, LOCK_EX | LOCK_NB);
    return fd;
}

/* False unless the variable is unset, or a number from 1 to `limit`. */
static bool read_megabytes(const char *variable, unsigned long limit, unsigned long *megabytes)
{
    const char *text = getenv(variable);
    char *end = NULL;
    if (!text || !*text || ((*megabytes = strtoul(text, &end, 10)) && *megabytes <= limit && !*end))
        return true;
    fprintf(stderr, "hotlens: %s must be a number from 1 to %lu\n", variable, limit);
    errno = EINVAL;
    return false;
}

static bool describe(struct zone_writer *writer)
{
    struct utsname system;
    uname(&system);
    zone_write_fact(writer, "command", program_invocation_name);
    zone_write_fact(writer, "host", system.nodename);
    zone_write_fact(writer, "kernel_release", system.release);
    zone_write_fact(writer, "architecture", system.machine);
    zone_write_fact(writer, "recorder", "libhotlens " HOTLENS_VERSION);
    return !(errno = zone_writer_flush(writer));
}

bool start_collector(const char *path, char *address, size_t size)
{
    unsigned long buffer_mb = DEFAULT_BUFFER_MB;
    unsigned long last_mb = 0;
    if (!read_megabytes("HOTLENS_BUFFER_MB", MAX_BUFFER_MB, &buffer_mb) ||
        !read_megabytes("HOTLENS_LAST_MB", 1 << 20, &last_mb))
        return false;
    struct lone_collector lone = {.file_fd = -1, .program_fd = (int)syscall(SYS_pidfd_open, getpid(), 0)};
    struct stat status;
    pid_t pid = -1;
    if (lone.program_fd >= 0 && (lone.collector = collector_new((uint32_t)buffer_mb)) &&
        fstat(collector_fd(lone.collector), &status) == 0 && (lone.file_fd = create_file(path)) >= 0 &&
        (lone.writer = zone_writer_new(&(struct zone_writer_settings){lone.file_fd, .last_bytes = last_mb << 20})) &&
        describe(lone.writer)) {
        collector_memory(lone.collector)->waiting_pid = getpid();
        pid = spawn(&lone);
        snprintf(address, size, TRACE_ADDRESS_FORMAT, pid, collector_fd(lone.collector),
                 (unsigned long long)status.st_ino);
    }
    int cause = errno;
    zone_writer_free(lone.writer);
    collector_free(lone.collector);
    if (lone.file_fd >= 0)
        close(lone.file_fd);
    if (lone.program_fd >= 0)
        close(lone.program_fd);
    errno = cause;
    return pid > 0;
}

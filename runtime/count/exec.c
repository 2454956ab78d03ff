#include "exec.h"

#include "elf_loader.h"
#include "monitor.h"
#include "own_path.h"
#include "routines.h"
#include "signal_actions.h"

#include <fcntl.h>
#include <linux/memfd.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_INTERPRETERS = 5, /* the kernel's limits */
    FIRST_LINE_BYTES = 256,
    MEMFD_MAY_EXECUTE = 0x10, /* MFD_EXEC, since Linux 6.3 */
};

/* In the thread's scratch memory: a child of vfork() must leave nothing else behind in its parent. */
struct plan {
    struct launch launch;
    const char *obstacle; /* why the program cannot be counted, or NULL */
    char first_lines[MAX_INTERPRETERS + 1][FIRST_LINE_BYTES + 1];
    char path[LAUNCH_PATH_BYTES];
    struct elf_file elf;
    const char **argv;
    const char *room_for_interpreters[2 * MAX_INTERPRETERS + 2];
    const char *arguments[];
};

#define MAX_ARGUMENTS ((THREAD_SCRATCH_BYTES - sizeof(struct plan)) / sizeof(char *) - 1)

static long copy_arguments(struct plan *plan, uint64_t argv)
{
    plan->argv = plan->arguments;
    plan->arguments[0] = NULL;
    for (size_t i = 0; argv; i++) {
        if (i == MAX_ARGUMENTS)
            return -E2BIG;
        if (!guest_read(&plan->arguments[i], argv + i * sizeof(char *), sizeof(char *)))
            return -EFAULT;
        if (!plan->arguments[i])
            break;
    }
    return 0;
}

static void put_interpreter_first(struct plan *plan, const char *interpreter, const char *argument, const char *script)
{
    if (!*plan->argv)
        plan->argv--;
    *plan->argv = script;
    if (argument)
        *--plan->argv = argument;
    *--plan->argv = interpreter;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

/* Splits "#! interpreter argument" in place, as the kernel does. Returns the interpreter. */
static char *split_first_line(char *line, char **argument)
{
    char *end = line;
    while (*end && *end != '\n')
        end++;
    while (is_blank(end[-1]))
        end--;
    *end = 0;
    char *interpreter = line + strlen("#!");
    while (is_blank(*interpreter))
        interpreter++;
    char *next = interpreter;
    while (*next && !is_blank(*next))
        next++;
    while (is_blank(*next))
        *next++ = 0;
    *argument = *next ? next : NULL;
    return interpreter;
}

static bool changes_identity(const struct stat *status)
{
    return (status->st_mode & S_ISUID && status->st_uid != SYS(geteuid, 0)) ||
           (status->st_mode & S_ISGID && status->st_mode & S_IXGRP && status->st_gid != SYS(getegid, 0));
}

/* Returns a descriptor, or exec's error. With an obstacle, the kernel is left to try. */
static long open_executable(struct plan *plan, int directory, const char *path, int flags)
{
    struct stat status = {0};
    long result = SYS(newfstatat, directory, path, &status, flags & (AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH));
    if (result < 0)
        return result;
    if (!S_ISREG(status.st_mode))
        return S_ISLNK(status.st_mode) ? -ELOOP : -EACCES;
    result = SYS(faccessat2, directory, path, X_OK, AT_EACCESS | (flags & AT_EMPTY_PATH));
    if (result == -EACCES || (result < 0 && *path && SYS(faccessat, directory, path, X_OK) == -EACCES))
        return -EACCES;
    if (changes_identity(&status)) {
        plan->obstacle = "is set-user-ID or set-group-ID";
        return -EPERM;
    }
    /* An empty path names the descriptor, which may be one that cannot be read from. */
    result = SYS(openat, directory, *path ? path : plan->launch.path, O_RDONLY);
    if (result < 0)
        plan->obstacle = "cannot be read";
    return result;
}

static long check_elf(struct plan *plan, int fd, const char *first_bytes)
{
    if (!elf_read(&plan->elf, fd)) {
        bool is_32_bit = memcmp(first_bytes, ELFMAG "\1", SELFMAG + 1) == 0;
        plan->obstacle = is_32_bit ? "is a 32-bit program" : "is not an x86-64 program";
        return -ENOEXEC;
    }
    return elf_interpreter(&plan->elf, plan->path) ? SYS(access, plan->path, X_OK) : 0;
}

/* Follows scripts to an ELF file, and returns its descriptor. With `has_shell`, other text is for sh, as in execvp().
 */
static long open_program(struct plan *plan, int directory, const char *path, int flags, bool has_shell)
{
    const char *script = plan->launch.path;
    for (unsigned depth = 0; depth <= MAX_INTERPRETERS; depth++) {
        long fd = open_executable(plan, directory, path, flags);
        if (fd < 0)
            return fd;
        char *line = memset(plan->first_lines[depth], 0, FIRST_LINE_BYTES + 1);
        SYS(pread64, fd, line, FIRST_LINE_BYTES, 0);
        if (has_shell && memcmp(line, "#!", 2) != 0 && memcmp(line, ELFMAG, SELFMAG) != 0)
            memcpy(line, "#!/bin/sh", sizeof "#!/bin/sh");
        long result = memcmp(line, "#!", 2) == 0 ? 1 : check_elf(plan, (int)fd, line);
        if (result == 0)
            return fd;
        SYS(close, fd);
        if (result < 0)
            return result;
        char *argument;
        path = split_first_line(line, &argument);
        if (!*path)
            return -ENOEXEC;
        put_interpreter_first(plan, path, argument, script);
        script = path;
        directory = AT_FDCWD;
        flags = 0;
    }
    return -ELOOP;
}

static long write_runtime(const struct launch *next)
{
    struct rlimit limit = {0};
    SYS(getrlimit, RLIMIT_FSIZE, &limit);
    if (limit.rlim_cur < (uint64_t)(image_end - image_start))
        return -EFBIG;
    long fd = SYS(memfd_create, "hotlens", MFD_CLOEXEC | MEMFD_MAY_EXECUTE);
    if (fd == -EINVAL)
        fd = SYS(memfd_create, "hotlens", MFD_CLOEXEC);
    SYS(write, fd, image_start, image_end - image_start);
    SYS(pwrite64, fd, next, sizeof *next, LAUNCH_FILE_OFFSET);
    return fd;
}

static long exec_counted(struct thread *thread, struct plan *plan, int program_fd, uint64_t envp)
{
    struct launch *next = &plan->launch;
    next->settings = launch.settings;
    next->socket_fd = thread->group->socket_fd;
    next->program_fd = program_fd;
    next->decoder_fd = -1;
    lock();
    monitor_ask(MESSAGE_EXEC, 0, NULL, -1, &next->decoder_fd);
    unlock();
    long runtime_fd = next->decoder_fd < 0 ? -EMFILE : write_runtime(next);
    long result = runtime_fd;
    if (runtime_fd < 0)
        plan->obstacle = "is under limits that leave no room for the engine";
    else
        result = guest_syscall(SYS_execveat,
                               (uint64_t[]){runtime_fd, (uint64_t) "", (uint64_t)plan->argv, envp, AT_EMPTY_PATH, 0});
    SYS(close, runtime_fd);
    SYS(close, next->decoder_fd);
    SYS(close, program_fd);
    return result;
}

/* The kernel's name for it, which a script gets as its first argument. */
static void name_program(struct plan *plan, int directory, const char *path)
{
    char *name = plan->launch.path;
    *name = 0;
    if (directory != AT_FDCWD && *path != '/') {
        append_text(name, LAUNCH_PATH_BYTES, "/dev/fd/");
        append_number(name, LAUNCH_PATH_BYTES, (unsigned)directory, 10);
        append_text(name, LAUNCH_PATH_BYTES, *path ? "/" : "");
    }
    append_text(name, LAUNCH_PATH_BYTES, path);
}

static long try_counted(struct thread *thread, const uint64_t arguments[6], bool has_shell)
{
    struct plan *plan = thread->scratch;
    plan->obstacle = NULL;
    long result = guest_read_string(plan->path, arguments[1], sizeof plan->path);
    if (result == 0)
        result = copy_arguments(plan, arguments[2]);
    if (result < 0)
        return result;
    name_program(plan, (int)arguments[0], plan->path);
    result = open_program(plan, (int)arguments[0], plan->path, (int)arguments[4], has_shell);
    return result < 0 ? result : exec_counted(thread, plan, (int)result, arguments[3]);
}

static void describe_obstacle(const struct plan *plan, char *text, size_t size)
{
    append_text(text, size - 128, plan->launch.path);
    append_text(text, size, " ");
    append_text(text, size, plan->obstacle);
}

static long exec_natively(struct thread *thread, const uint64_t arguments[6])
{
    SYS(fcntl, thread->group->socket_fd, F_SETFD, FD_CLOEXEC);
    long result = guest_syscall(SYS_execveat, arguments);
    SYS(fcntl, thread->group->socket_fd, F_SETFD, 0);
    return result;
}

long exec_syscall(struct thread *thread, const uint64_t given[6])
{
    const uint64_t arguments[6] = {given[0], own_path_substitute(given[1]), given[2], given[3], given[4]};
    const struct plan *plan = thread->scratch;
    signal_actions_around_exec(thread->group, true);
    long result =
        launch.settings.follows_exec ? try_counted(thread, arguments, false) : exec_natively(thread, arguments);
    if (launch.settings.follows_exec && plan->obstacle) {
        char text[sizeof(struct message){0}.text] = "";
        describe_obstacle(plan, text, sizeof text);
        monitor_tell(MESSAGE_UNCOUNTED, 0, text);
        result = exec_natively(thread, arguments);
        monitor_tell(MESSAGE_EXEC_FAILED, 0, text);
    }
    signal_actions_around_exec(thread->group, false);
    return result;
}

void exec_first_program(struct thread *thread, char **argv, char **envp)
{
    const struct plan *plan = thread->scratch;
    long result =
        try_counted(thread, (uint64_t[]){AT_FDCWD, (uint64_t)launch.path, (uint64_t)argv, (uint64_t)envp, 0, 0}, true);
    if (plan->obstacle) {
        char text[sizeof(struct message){0}.text] = "";
        describe_obstacle(plan, text, sizeof text);
        append_text(text, sizeof text, ", so it cannot be counted");
        refuse(text);
    }
    monitor_tell(MESSAGE_CANNOT_START, -result, NULL);
    for (;;)
        SYS(exit_group, result == -ENOENT ? 127 : 126);
}

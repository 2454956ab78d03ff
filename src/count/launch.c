#include "count/launch.h"

#include "base/error.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MEMFD_MAY_EXECUTE = 0x10, /* MFD_EXEC, since Linux 6.3 */
    HIGHEST_SOCKET_FD = 1023, /* a higher one would make every process's table of files larger */
};

char *launch_find_program(const char *name, GError **error)
{
    const char *search_path = getenv("PATH");
    g_auto(GStrv) folders = g_strsplit(strchr(name, '/') ? ":" : search_path ? search_path : "/bin:/usr/bin", ":", -1);
    int cause = ENOENT;
    for (char **folder = folders; *name && *folder; folder++) {
        g_autofree char *path = g_strconcat(*folder, **folder ? "/" : "", name, NULL);
        struct stat status;
        bool exists = stat(path, &status) == 0;
        if (exists && S_ISREG(status.st_mode) && eaccess(path, X_OK) == 0)
            return g_steal_pointer(&path);
        if (exists || (errno == EACCES && !**folder))
            cause = EACCES;
    }
    fail_as(error, cause == ENOENT ? ERROR_NOT_FOUND : ERROR_NOT_EXECUTABLE, "cannot run %s: %s", name,
            g_strerror(cause));
    return NULL;
}

/* Inheritable, and out of the way of the numbers that the program expects to get. */
static int duplicate_high(int fd)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    int high = -1;
    for (int lowest = (int)MIN(limit.rlim_cur - 1, HIGHEST_SOCKET_FD); high < 0 && lowest > STDERR_FILENO; lowest--)
        high = fcntl(fd, F_DUPFD, lowest);
    return high;
}

static int write_runtime(const struct engine *engine, const struct launch *launch)
{
    int fd = memfd_create("hotlens", MFD_CLOEXEC | MEMFD_MAY_EXECUTE);
    if (fd < 0 && errno == EINVAL)
        fd = memfd_create("hotlens", MFD_CLOEXEC);
    if (fd >= 0 && !(file_write_at(fd, engine->runtime, engine->runtime_size, 0) &&
                     file_write_at(fd, launch, sizeof *launch, LAUNCH_FILE_OFFSET))) {
        close(fd);
        return -1;
    }
    return fd;
}

struct child *launch_prepare(const struct engine *engine, const struct count_plan *plan, int *socket_fd, GError **error)
{
    g_autofree char *program = launch_find_program(plan->command[0], error);
    if (!program)
        return NULL;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        fail_errno(error, "cannot start the engine");
        return NULL;
    }
    AUTO_FD int child_end = duplicate_high(ends[1]);
    close(ends[1]);
    struct launch launch = {.settings = plan->settings, .socket_fd = child_end, .program_fd = -1};
    g_strlcpy(launch.path, program, sizeof launch.path);
    AUTO_FD int runtime_fd = child_end < 0 ? -1 : write_runtime(engine, &launch);
    g_autofree char *runtime_path = g_strdup_printf("/proc/self/fd/%d", runtime_fd);
    struct child *child = NULL;
    if (runtime_fd < 0)
        fail_errno(error, "cannot start the engine");
    else
        child = child_prepare_file(runtime_path, plan->command, error);
    if (child)
        *socket_fd = ends[0];
    else
        close(ends[0]);
    return child;
}

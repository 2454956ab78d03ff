#include "symbols/jit_files.h"

#include "base/clock.h"
#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* File times and process start times both come from clocks that tick coarsely. */
#define CLOCK_SLACK_NS (20 * NS_PER_MS)

struct live_process {
    pid_t own_pid; /* in its innermost pid namespace */
    uid_t owner;
    uint64_t started_real_ns;
    int tmp_fd; /* its /tmp, if that is not ours; else -1 */
    int dump_fd;
    bool outlived_recording;
};

static GMutex live_lock;
static GHashTable *live_processes; /* by pid; kept until the program ends */

static pid_t read_own_pid(pid_t pid)
{
    g_autofree char *status = file_read_text("/proc/%d/status", pid);
    char *line = status ? strstr(status, "\nNSpid:\t") : NULL;
    if (!line)
        return pid;
    return (pid_t)g_ascii_strtoll(memrchr(line, '\t', strcspn(line + 1, "\n") + 1), NULL, 10);
}

static uint64_t read_start_real_ns(pid_t pid)
{
    enum {
        START_TIME_FIELD = 20
    }; /* counted from the end of the name */
    g_autofree char *text = file_read_text("/proc/%d/stat", pid);
    const char *field = text ? strrchr(text, ')') : NULL;
    for (int i = 0; field && i < START_TIME_FIELD; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return 0;
    uint64_t since_boot_ns = g_ascii_strtoull(field, NULL, 10) * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    return clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME) + since_boot_ns;
}

/* A descriptor keeps a container's file system readable after its last process has gone. */
static int open_if_foreign(pid_t pid, const char *path, int flags)
{
    g_autofree char *inside = g_strdup_printf("/proc/%d/root%s", pid, path);
    struct stat theirs;
    struct stat ours;
    if (lstat(inside, &theirs) != 0 || !(S_ISDIR(theirs.st_mode) || S_ISREG(theirs.st_mode)) ||
        (stat(path, &ours) == 0 && file_is_same(&ours, &theirs)))
        return -1;
    return open(inside, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

static void replace_fd(int *fd, int new_fd)
{
    if (new_fd >= 0) {
        file_close(fd);
        *fd = new_fd;
    }
}

void jit_remember_live(const struct jit_source *source)
{
    g_autofree char *directory = g_strdup_printf("/proc/%d", source->pid);
    struct stat status;
    uint64_t started_real_ns = read_start_real_ns(source->pid);
    if (!started_real_ns || stat(directory, &status) != 0)
        return;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&live_lock);
    if (!live_processes)
        live_processes = g_hash_table_new(NULL, NULL);
    struct live_process *process = g_hash_table_lookup(live_processes, GINT_TO_POINTER(source->pid));
    if (!process) {
        process = g_new(struct live_process, 1);
        *process = (struct live_process){.tmp_fd = -1, .dump_fd = -1};
        g_hash_table_insert(live_processes, GINT_TO_POINTER(source->pid), process);
    }
    process->own_pid = read_own_pid(source->pid);
    process->owner = status.st_uid;
    process->started_real_ns = started_real_ns;
    replace_fd(&process->tmp_fd, open_if_foreign(source->pid, "/tmp", O_PATH | O_DIRECTORY));
    if (source->jitdump_path)
        replace_fd(&process->dump_fd, open_if_foreign(source->pid, source->jitdump_path, O_RDONLY));
}

/* The strings of /proc/PID/cmdline or environ. */
static GStrv read_proc_strings(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    g_autofree char *text = NULL;
    size_t size = 0;
    g_file_get_contents(path, &text, &size, NULL);
    g_autoptr(GStrvBuilder) strings = g_strv_builder_new();
    for (size_t at = 0; at < size; at += strlen(text + at) + 1)
        g_strv_builder_add(strings, text + at);
    return g_strv_builder_end(strings);
}

static bool is_set_by_options(char *const *options, bool was_set)
{
    for (; *options; options++) {
        const char *option = *options + (g_str_has_prefix(*options, "-J") ? strlen("-J") : 0); /* as javac takes it */
        was_set = strcmp(option, "-XX:+PreserveFramePointer") == 0 ||
                  (was_set && strcmp(option, "-XX:-PreserveFramePointer") != 0);
    }
    return was_set;
}

bool jit_keeps_frame_pointers(pid_t pid)
{
    g_auto(GStrv) arguments = read_proc_strings(pid, "cmdline");
    g_auto(GStrv) environment = read_proc_strings(pid, "environ");
    g_auto(GStrv) defaults = g_strsplit(g_environ_getenv(environment, "JAVA_TOOL_OPTIONS") ?: "", " ", -1);
    return is_set_by_options(arguments, is_set_by_options(defaults, false));
}

/* What was noted while recording; or else what can be seen now, if the process has run since before then. */
static struct live_process recall(const struct jit_source *source, const struct symbol_search *search)
{
    uint64_t started_real_ns = search_is_of_this_boot(search) ? read_start_real_ns(source->pid) : 0;
    bool is_alive = started_real_ns && started_real_ns < search->recorded_real_ns;
    if (is_alive)
        jit_remember_live(source);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&live_lock);
    const struct live_process *known =
        live_processes ? g_hash_table_lookup(live_processes, GINT_TO_POINTER(source->pid)) : NULL;
    struct live_process process =
        known ? *known : (struct live_process){source->pid, geteuid(), source->started_real_ns, -1, -1, false};
    process.outlived_recording = is_alive;
    return process;
}

static uint64_t timestamp_ns(struct statx_timestamp time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

static GBytes *map_if_written_by(const struct live_process *process, int fd, const struct symbol_search *search)
{
    struct statx status;
    if (fd < 0 || statx(fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS | STATX_BTIME, &status) != 0 ||
        !S_ISREG(status.stx_mode))
        return NULL;
    bool is_earlier = timestamp_ns(status.stx_mtime) + CLOCK_SLACK_NS < process->started_real_ns;
    bool is_strangers = geteuid() != 0 && status.stx_uid != 0 && status.stx_uid != process->owner;
    /* jcmd and the like write the file on request, after the recording; then the process must be known to live. */
    bool is_later = status.stx_mask & STATX_BTIME && search->recorded_real_ns && !process->outlived_recording &&
                    timestamp_ns(status.stx_btime) > search->recorded_real_ns + CLOCK_SLACK_NS;
    return is_earlier || is_later || is_strangers ? NULL : file_map(fd, NULL);
}

static GBytes *map_under_symfs(const struct symbol_search *search, const char *path)
{
    g_autofree char *full_path = search->symfs ? g_build_filename(search->symfs, path, NULL) : NULL;
    AUTO_FD int fd = full_path ? file_open_regular(full_path, NULL) : -1;
    return fd >= 0 ? file_map(fd, NULL) : NULL;
}

GBytes *jit_open_perf_map(const struct jit_source *source, const struct symbol_search *search)
{
    struct live_process process = recall(source, search);
    g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", process.own_pid);
    GBytes *given = map_under_symfs(search, path);
    if (given || !search->same_machine)
        return given;
    AUTO_FD int fd = openat(process.tmp_fd, path + (process.tmp_fd >= 0 ? strlen("/tmp/") : 0),
                            O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    return map_if_written_by(&process, fd, search);
}

GBytes *jit_open_dump(const struct jit_source *source, const struct symbol_search *search)
{
    if (!source->jitdump_path)
        return NULL;
    GBytes *given = map_under_symfs(search, source->jitdump_path);
    if (given || !search->same_machine)
        return given;
    struct live_process process = recall(source, search);
    AUTO_FD int fd = process.dump_fd >= 0 ? dup(process.dump_fd) : file_open_regular(source->jitdump_path, NULL);
    return map_if_written_by(&process, fd, search);
}

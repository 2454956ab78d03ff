#include "capture/ptrace/task_files.h"

#include "base/file.h"
#include "base/proc_text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    SPARE_DESCRIPTORS = 256, /* for the rest of hotlens */
    STAT_STATE = 3,          /* fields as proc(5) numbers them */
    STAT_MINOR_FAULTS = 10,
    STAT_MAJOR_FAULTS = 12,
    STAT_PROCESSOR = 39,
};

static long highest_kept_fd;

void task_files_reserve(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    highest_kept_fd = sysconf(_SC_OPEN_MAX) - SPARE_DESCRIPTORS;
}

struct task_files task_files_of(pid_t pid, pid_t tid)
{
    return (struct task_files){.pid = pid, .tid = tid, .schedstat_fd = -1, .stat_fd = -1};
}

void task_files_close(struct task_files *files)
{
    file_close(&files->schedstat_fd);
    file_close(&files->stat_fd);
    *files = task_files_of(files->pid, files->tid);
}

static int open_task_file(pid_t pid, pid_t tid, const char *name)
{
    char path[64];
    g_snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static bool read_text(int fd, char *text, size_t size)
{
    ssize_t length = fd < 0 ? 0 : pread(fd, text, size - 1, 0);
    text[MAX(length, 0)] = '\0';
    return length > 0;
}

static bool read_once(pid_t tid, const char *name, char *text, size_t size)
{
    AUTO_FD int fd = open_task_file(tid, tid, name);
    return read_text(fd, text, size);
}

static bool read_polled(const struct task_files *files, int *fd, const char *name, char *text, size_t size)
{
    if (*fd < 0)
        *fd = open_task_file(files->pid, files->tid, name);
    bool is_read = read_text(*fd, text, size);
    if (*fd >= 0 && (*fd > highest_kept_fd || !is_read)) {
        close(*fd);
        *fd = -1;
    }
    return is_read;
}

bool task_read_times(struct task_files *files, struct task_times *times)
{
    char text[80];
    if (!read_polled(files, &files->schedstat_fd, "schedstat", text, sizeof text))
        return false;
    char *next = text;
    times->cpu_ns = strtoull(next, &next, 10);
    times->queued_ns = strtoull(next, &next, 10);
    times->slices = strtoull(next, &next, 10);
    return true;
}

bool task_parse_state(const char *stat_text, struct task_state *state)
{
    /* The name may hold any byte, parentheses too. */
    const char *name = strchr(stat_text, '(');
    const char *field = strrchr(stat_text, ')');
    if (!name || !field || field < name)
        return false;
    struct task_state parsed = {0};
    memcpy(parsed.name, name + 1, MIN((size_t)(field - name - 1), sizeof parsed.name - 1));

    for (int number = STAT_STATE; number <= STAT_PROCESSOR; number++) {
        field = strchr(field, ' ');
        if (!field)
            return false;
        field++;
        if (number == STAT_STATE)
            parsed.letter = *field;
        else if (number == STAT_MINOR_FAULTS || number == STAT_MAJOR_FAULTS)
            parsed.page_faults += strtoull(field, NULL, 10);
    }
    parsed.cpu = (uint32_t)strtoul(field, NULL, 10);
    *state = parsed;
    return true;
}

bool task_read_state(struct task_files *files, struct task_state *state)
{
    char text[1200];
    return read_polled(files, &files->stat_fd, "stat", text, sizeof text) && task_parse_state(text, state);
}

bool task_read_status(pid_t tid, struct task_status *status)
{
    char text[32768]; /* the list of groups comes before most fields */
    if (!read_once(tid, "status", text, sizeof text))
        return false;
    *status = (struct task_status){
        .pid = (pid_t)proc_text_number(text, "\nTgid:", 10),
        .parent_pid = (pid_t)proc_text_number(text, "\nPPid:", 10),
        .ignored_signals = proc_text_number(text, "\nSigIgn:", 16),
        .caught_signals = proc_text_number(text, "\nSigCgt:", 16),
        .code_kb = proc_text_number(text, "\nVmExe:", 10) + proc_text_number(text, "\nVmLib:", 10),
        .has_no_new_privileges = proc_text_number(text, "\nNoNewPrivs:", 10),
    };
    return true;
}

bool task_first_argument(pid_t tid, uint64_t *argument)
{
    char text[256];
    if (!read_once(tid, "syscall", text, sizeof text) || !g_ascii_isdigit(text[0]))
        return false;
    *argument = proc_text_number(text, " ", 16);
    return true;
}

bool task_read_sleep_place(pid_t tid, uint64_t *sp, uint64_t *pc)
{
    char text[256];
    char *last = read_once(tid, "syscall", text, sizeof text) ? strrchr(text, ' ') : NULL;
    if (!last)
        return false;
    *pc = strtoull(last, NULL, 16);
    *last = '\0';
    last = strrchr(text, ' ');
    *sp = last ? strtoull(last, NULL, 16) : 0;
    return *sp && *pc;
}

bool task_descriptor_blocks(pid_t tid, int fd)
{
    char name[24];
    char text[128];
    g_snprintf(name, sizeof name, "fdinfo/%d", fd);
    return read_once(tid, name, text, sizeof text) && !(proc_text_number(text, "\nflags:", 8) & O_NONBLOCK);
}

#include "base/file.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static uintptr_t page_size;

int file_open_regular(const char *path, GError **error)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        fail(error, "%s: not a regular file", path);
        return -1;
    }
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0) {
        enum error_code code = errno == ENOENT ? ERROR_NOT_FOUND : errno == EACCES ? ERROR_DENIED : ERROR_FAILED;
        fail_as(error, code, "%s: %s", path, g_strerror(errno));
    }
    return fd;
}

static void replace_lost_page(int signal_number, siginfo_t *info, G_GNUC_UNUSED void *context)
{
    char *page = (char *)info->si_addr - (uintptr_t)info->si_addr % page_size;
    if (info->si_code != BUS_ADRERR ||
        mmap(page, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED) {
        signal(signal_number, SIG_DFL);
        raise(signal_number);
    }
}

static void *guard_against_truncation(G_GNUC_UNUSED void *unused)
{
    page_size = (uintptr_t)getpagesize();
    sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO}, NULL);
    return NULL;
}

static GBytes *map_guarded(int fd, bool writable, GError **error)
{
    static GOnce guard = G_ONCE_INIT;
    g_once(&guard, guard_against_truncation, NULL);

    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, writable, error);
    return file ? g_mapped_file_get_bytes(file) : NULL;
}

GBytes *file_map(int fd, GError **error)
{
    return map_guarded(fd, true, error); /* libelf updates section headers in place when it decompresses */
}

GBytes *file_map_read_only(int fd, GError **error)
{
    return map_guarded(fd, false, error);
}

GBytes *file_map_path(const char *path)
{
    AUTO_FD int fd = file_open_regular(path, NULL);
    return fd >= 0 ? file_map_read_only(fd, NULL) : NULL;
}

void file_give_back_pages(const void *start, const void *end)
{
    uintptr_t low = (uintptr_t)start - (uintptr_t)start % (uintptr_t)getpagesize();
    if (low < (uintptr_t)end)
        madvise((void *)low, (uintptr_t)end - low, MADV_DONTNEED);
}

bool file_write_at(int fd, const void *bytes, size_t size, off_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = TEMP_FAILURE_RETRY(pwrite(fd, (const char *)bytes + done, size - done, offset + (off_t)done));
        if (written < 0)
            return false;
        done += (size_t)written;
    }
    return true;
}

void file_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

char *file_read_text(const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    g_autofree char *path = g_strdup_vprintf(path_format, arguments);
    va_end(arguments);
    char *text;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

bool file_is_same(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool file_is_unchanged(const struct stat *a, const struct stat *b)
{
    return file_is_same(a, b) && a->st_size == b->st_size && a->st_mtim.tv_sec == b->st_mtim.tv_sec &&
           a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

FILE *file_create_private(const char *path, GError **error)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    FILE *out = fd >= 0 ? fdopen(fd, "w") : NULL;
    if (!out) {
        fail_errno(error, "cannot create %s", path);
        file_close(&fd);
    }
    return out;
}

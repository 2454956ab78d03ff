#include "base/output_file.h"

#include "base/count_folder.h"
#include "base/error.h"
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* A recording is locked while it is written, so that another run cannot push it aside. False if the file is locked, or
 * another run has moved it since it was opened. File systems that have no locks pass. */
static bool claim(const struct output_file *file, int fd, GError **error)
{
    struct stat opened;
    struct stat named;
    if ((flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) && fstat(fd, &opened) == 0 &&
        stat(file->path, &named) == 0 && opened.st_ino == named.st_ino)
        return true;
    return fail(error, "another hotlens is recording to %s; give this one another file with -o", file->path);
}

/* A link stays, and the file that it leads to is replaced. Only for a path that the kernel has agreed to follow. */
static void follow_link(struct output_file *file)
{
    char *target = g_file_test(file->path, G_FILE_TEST_IS_SYMLINK) ? realpath(file->path, NULL) : NULL;
    if (target) {
        g_free(file->path);
        file->path = target;
    }
}

/* Its ranks share a lock on its mark. */
static bool job_is_running(const char *folder)
{
    g_autofree char *path = g_build_filename(folder, JOB_MARK_FILE, NULL);
    AUTO_FD int mark = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    return mark >= 0 && flock(mark, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

static bool set_previous_aside(struct output_file *file, GError **error)
{
    struct stat status;
    if (stat(file->path, &status) != 0)
        return true;
    if (job_is_running(file->path))
        return fail(error, "another job is recording to %s; give this one another path with -o", file->path);
    if (is_unused_job_folder(file->path)) { /* a launch that failed must not push out the last capture */
        count_folder_remove(file->path);
        return true;
    }
    if (!S_ISREG(status.st_mode) && !is_count_folder(file->path))
        return fail(error, "cannot record to %s: it is not a regular file", file->path);
    if (S_ISREG(status.st_mode) && !status.st_size)
        return true;
    follow_link(file);
    AUTO_FD int previous = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (previous >= 0 && !claim(file, previous, error))
        return false;
    if (S_ISDIR(status.st_mode) && !folder_has_data(file->path)) { /* its run was killed as it started */
        count_folder_remove(file->path);
        return true;
    }
    g_autofree char *old_path = g_strconcat(file->path, ".old", NULL);
    g_autoptr(GBytes) older = file_map_path(old_path);
    count_folder_remove(old_path);
    if (S_ISDIR(status.st_mode))
        unlink(old_path);
    if (rename(file->path, old_path) != 0)
        return fail_errno(error, "cannot keep %s as %s", file->path, old_path);
    file->old_path = g_steal_pointer(&old_path);
    file->older = g_steal_pointer(&older);
    return true;
}

bool output_file_create(struct output_file *file, const char *path, GError **error)
{
    *file = (struct output_file){.path = g_strdup(path), .fd = -1};
    if (!set_previous_aside(file, error))
        return false;
    /* Stacks and command lines can be private. */
    AUTO_FD int fd = open(file->path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(error, "cannot create %s", file->path);
    if (!claim(file, fd, error)) {
        g_clear_pointer(&file->old_path, g_free); /* putting it back would replace the other run's file */
        return false;
    }
    follow_link(file);
    file->fd = g_steal_fd(&fd);
    fchmod(file->fd, 0600);
    return ftruncate(file->fd, 0) == 0 || fail_errno(error, "cannot write %s", file->path);
}

bool output_file_become_folder(struct output_file *file, GError **error)
{
    if (unlink(file->path) != 0 || mkdir(file->path, 0700) != 0)
        return fail_errno(error, "cannot create the folder %s", file->path);
    file_close(&file->fd);
    file->fd = open(file->path, O_RDONLY | O_CLOEXEC);
    flock(file->fd, LOCK_EX | LOCK_NB);
    return true;
}

void output_file_withdraw(struct output_file *file)
{
    if (file->fd >= 0 && (!file->old_path || is_count_folder(file->old_path)))
        unlink(file->path);
    if (file->old_path && rename(file->old_path, file->path) == 0 && file->older)
        g_file_set_contents_full(file->old_path, g_bytes_get_data(file->older, NULL),
                                 (gssize)g_bytes_get_size(file->older), G_FILE_SET_CONTENTS_NONE, 0600, NULL);
}

void output_file_clear(struct output_file *file)
{
    file_close(&file->fd);
    g_clear_pointer(&file->path, g_free);
    g_clear_pointer(&file->old_path, g_free);
    g_clear_pointer(&file->older, g_bytes_unref);
}

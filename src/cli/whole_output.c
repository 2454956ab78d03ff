#include "cli/whole_output.h"

#include "cli/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool write_and_close(FILE *out, const char *path, output_writer *write, void *context, GError **error)
{
    bool is_written = write(out, context, error);
    return output_close(out, path, is_written ? error : NULL) && is_written;
}

FILE *output_open_draft(struct janitor *janitor, const char *path, const char *prefix, mode_t mode, char **draft,
                        GError **error)
{
    g_autofree char *linked = realpath(path, NULL);
    g_autofree char *folder = g_path_get_dirname(linked ? linked : path);
    *draft = janitor_choose_path(janitor, folder, prefix);
    int fd = open(*draft, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    FILE *out = fd >= 0 ? fdopen(fd, "w") : NULL;
    if (!out)
        fail_errno(error, "cannot create %s", path);
    return out;
}

bool output_write_whole(const char *path, output_writer *write, void *context, GError **error)
{
    struct stat earlier;
    bool exists = !output_is_standard(path) && stat(path, &earlier) == 0;
    /* /dev/stdout may be a file that the shell has open. */
    if (output_is_standard(path) || (exists && (!S_ISREG(earlier.st_mode) || g_str_has_prefix(path, "/dev/std") ||
                                                g_str_has_prefix(path, "/dev/fd/")))) {
        FILE *out = output_open(path, error);
        return out && write_and_close(out, path, write, context, error);
    }
    if (exists && access(path, W_OK) != 0)
        return fail_errno(error, "cannot create %s", path);
    g_autofree char *linked = exists ? realpath(path, NULL) : NULL;
    AUTO_JANITOR struct janitor janitor;
    g_autofree char *draft = NULL;
    FILE *out =
        output_open_draft(&janitor, path, ".hotlens-", exists ? earlier.st_mode & ACCESSPERMS : 0600, &draft, error);
    if (!out)
        return false;
    bool is_written = write_and_close(out, path, write, context, error) &&
                      (rename(draft, linked ? linked : path) == 0 || fail_errno(error, "cannot create %s", path));
    if (!is_written)
        unlink(draft);
    return is_written;
}

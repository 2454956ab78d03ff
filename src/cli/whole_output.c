#include "cli/whole_output.h"

#include "base/janitor.h"
#include "cli/input.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool write_and_close(FILE *out, const char *path, output_writer *write, void *context, GError **error)
{
    bool is_written = write(out, context, error);
    return output_close(out, path, is_written ? error : NULL) && is_written;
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
    g_autofree char *folder = g_path_get_dirname(linked ? linked : path);
    AUTO_JANITOR struct janitor janitor;
    g_autofree char *draft = janitor_choose_path(&janitor, folder, ".hotlens-");
    int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? earlier.st_mode & ACCESSPERMS : 0600);
    FILE *out = fd >= 0 ? fdopen(fd, "w") : NULL;
    if (!out)
        return fail_errno(error, "cannot create %s", path);
    bool is_written = write_and_close(out, path, write, context, error) &&
                      (rename(draft, linked ? linked : path) == 0 || fail_errno(error, "cannot create %s", path));
    if (!is_written)
        unlink(draft);
    return is_written;
}

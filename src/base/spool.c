#include "base/spool.h"

#include "base/error.h"
#include "base/file.h"

#include <fcntl.h>
#include <unistd.h>

bool spool_open(struct spool *spool, GError **error)
{
    g_autofree char *path = NULL;
    *spool = (struct spool){.fd = g_file_open_tmp("hotlens-XXXXXX", &path, error)};
    if (spool->fd < 0)
        return false;
    unlink(path);
    fcntl(spool->fd, F_SETFD, FD_CLOEXEC);
    return true;
}

bool spool_write(struct spool *spool, const void *bytes, size_t size, GError **error)
{
    if (!file_write_at(spool->fd, bytes, size, (off_t)spool->size))
        return fail_errno(error, "cannot copy it to %s", g_get_tmp_dir());
    spool->size += size;
    return true;
}

GBytes *spool_map(struct spool *spool, GError **error)
{
    if (ftruncate(spool->fd, (off_t)spool->size) == 0)
        return file_map_read_only(spool->fd, error);
    fail_errno(error, "cannot copy it to %s", g_get_tmp_dir());
    return NULL;
}

void spool_close(struct spool *spool)
{
    file_close(&spool->fd);
}

#include "base/job_folder.h"

#include "base/count_folder.h"
#include "base/error.h"
#include "base/file.h"
#include "base/janitor.h"
#include "base/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FIRST_PAUSE_US = 1000,
    LONGEST_PAUSE_US = 200 * 1000,
    STALE_LOCK_SECONDS = 60, /* its holder was killed */
};

/* True if the folder is this job's. The mark then stays open and locked, so that no other run pushes it aside. */
static bool enter(const char *path, const struct rank_tag *tag, const char *job)
{
    g_autofree char *mark_path = g_build_filename(path, JOB_MARK_FILE, NULL);
    AUTO_FD int mark = file_open_regular(mark_path, NULL);
    char found[64] = "";
    if (mark < 0 || read(mark, found, sizeof found - 1) < 0 || strcmp(found, job) != 0)
        return false;
    /* A launch that has no name is told from the one before by this rank's having been here. */
    if (strcmp(tag->job, UNKNOWN_JOB) == 0) {
        g_autofree char *visit = g_strdup_printf("%s.%u", mark_path, tag->rank);
        AUTO_FD int created = open(visit, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (created < 0)
            return false;
    }
    flock(g_steal_fd(&mark), LOCK_SH | LOCK_NB);
    return true;
}

/* The folder appears with its mark already in it. */
static bool replace(const char *path, const char *job, GError **error)
{
    struct output_file place;
    bool is_made = output_file_create(&place, path, error);
    AUTO_JANITOR struct janitor janitor;
    g_autofree char *draft = janitor_choose_successor(&janitor, place.path);
    is_made = is_made && (mkdir(draft, 0700) == 0 || fail_errno(error, "cannot create %s", draft));
    g_autofree char *mark = g_build_filename(draft, JOB_MARK_FILE, NULL);
    is_made = is_made && g_file_set_contents_full(mark, job, -1, G_FILE_SET_CONTENTS_NONE, 0600, error) &&
              ((unlink(place.path) == 0 && rename(draft, place.path) == 0) ||
               fail_errno(error, "cannot make a folder of %s", path));
    if (!is_made)
        output_file_withdraw(&place);
    output_file_clear(&place);
    return is_made;
}

/* The lock is a folder, since mkdir is atomic on every shared file system, and many of them have no flock. */
static bool enter_or_replace(const char *path, const struct rank_tag *tag, GError **error)
{
    g_autofree char *job = g_strdup_printf("%s, %u ranks\n", tag->job, tag->size);
    g_autofree char *lock = g_strconcat(path, ".lock", NULL);
    g_autoptr(GTimer) waiting = g_timer_new();
    for (unsigned pause = FIRST_PAUSE_US; !enter(path, tag, job); pause = MIN(2 * pause, LONGEST_PAUSE_US)) {
        if (mkdir(lock, 0700) == 0) {
            bool is_in = enter(path, tag, job) || (replace(path, job, error) &&
                                                   (enter(path, tag, job) || fail_errno(error, "cannot use %s", path)));
            rmdir(lock);
            return is_in;
        }
        if (errno != EEXIST)
            return fail_errno(error, "cannot create %s", path);
        if (g_timer_elapsed(waiting, NULL) > STALE_LOCK_SECONDS)
            return fail(error, "%s has been there for a minute; remove it if no other job is starting", lock);
        g_usleep(pause);
    }
    return true;
}

const char *job_folder_join(const char *path, const struct rank_tag *tag, GError **error)
{
    g_autofree char *folder = g_strdup(path);
    for (size_t length = strlen(folder); length > 1 && folder[length - 1] == '/';)
        folder[--length] = '\0';
    if (!enter_or_replace(folder, tag, error))
        return NULL;
    g_autofree char *own = g_strdup_printf("%s/" RANK_FILE_PREFIX "%u.%s.data", folder, tag->rank, tag->host);
    return g_intern_string(own);
}

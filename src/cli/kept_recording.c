#include "cli/kept_recording.h"

#include "base/count_folder.h"
#include "base/file.h"
#include "cli/input.h"
#include "formats/stat/writer.h"

#include <stdio.h>
#include <unistd.h>

#define OLD_FILE DEFAULT_FILE ".old"

bool holds_only_counts(const char *path)
{
    AUTO_FD int fd = file_open_regular(path, NULL);
    char start[sizeof STAT_NOTE] = "";
    return fd >= 0 && read(fd, start, sizeof start - 1) > 0 && strcmp(start, STAT_NOTE) == 0;
}

static void make_room(const char *path)
{
    count_folder_remove(path);
    unlink(path);
}

/* Whatever stood before these counts was moved or deleted, so the kept recording may well not be the latest. */
static void retire_kept_recording(void)
{
    if (access(KEPT_FILE, F_OK) != 0)
        return;
    make_room(KEPT_FILE ".old");
    rename(KEPT_FILE, KEPT_FILE ".old");
}

bool keep_displaced_recording(const char *output, const struct stat *previous)
{
    struct stat old;
    if (!paths_are_same_file(output, DEFAULT_FILE))
        return false;
    if (!previous || stat(OLD_FILE, &old) != 0 || !file_is_same(&old, previous)) {
        retire_kept_recording();
        return false;
    }
    if (holds_only_counts(OLD_FILE))
        return false;
    make_room(KEPT_FILE);
    /* A folder cannot have two names. */
    return link(OLD_FILE, KEPT_FILE) == 0 || rename(OLD_FILE, KEPT_FILE) == 0;
}

bool has_recording_behind(const char *path)
{
    return holds_only_counts(path) && access(KEPT_FILE, F_OK) == 0;
}

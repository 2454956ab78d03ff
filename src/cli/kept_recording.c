#include "cli/kept_recording.h"

#include "base/count_folder.h"
#include "base/file.h"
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

bool keep_displaced_recording(void)
{
    if (access(OLD_FILE, F_OK) != 0 || holds_only_counts(OLD_FILE))
        return false;
    count_folder_remove(KEPT_FILE);
    unlink(KEPT_FILE);
    /* A folder cannot have two names. */
    return link(OLD_FILE, KEPT_FILE) == 0 || rename(OLD_FILE, KEPT_FILE) == 0;
}

bool has_recording_behind(const char *path)
{
    return holds_only_counts(path) && access(KEPT_FILE, F_OK) == 0;
}

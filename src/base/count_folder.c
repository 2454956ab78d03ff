#include "base/count_folder.h"

#include <glib.h>
#include <unistd.h>

static bool visit_files(const char *path, bool removes)
{
    g_autoptr(GDir) folder = g_file_test(path, G_FILE_TEST_IS_SYMLINK) ? NULL : g_dir_open(path, 0, NULL);
    g_autofree char *zones = g_build_filename(path, TRACE_ZONES_FILE, NULL);
    bool is_trace = access(zones, F_OK) == 0;
    const char *const trace_files[] = {TRACE_ZONES_FILE, TRACE_SAMPLES_FILE, TRACE_SCHEDULE_FILE, NULL};
    size_t count = 0;
    for (const char *name; folder && (name = g_dir_read_name(folder)); count++) {
        if (is_trace ? !g_strv_contains(trace_files, name) : !g_str_has_prefix(name, COUNT_FILE_PREFIX))
            return false;
        g_autofree char *file = g_build_filename(path, name, NULL);
        if (removes)
            unlink(file);
    }
    return count > 0;
}

bool is_count_folder(const char *path)
{
    return visit_files(path, false);
}

void count_folder_remove(const char *path)
{
    if (is_count_folder(path) && visit_files(path, true))
        rmdir(path);
}

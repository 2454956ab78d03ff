#include "base/count_folder.h"

#include <ftw.h>
#include <glib.h>
#include <stdio.h>
#include <unistd.h>

bool is_rank_name(const char *name)
{
    return g_str_has_prefix(name, RANK_FILE_PREFIX) && g_ascii_isdigit(name[strlen(RANK_FILE_PREFIX)]) &&
           (g_str_has_suffix(name, ".data") || g_str_has_suffix(name, ".data.old"));
}

static const char *const trace_files[] = {TRACE_ZONES_FILE, TRACE_SAMPLES_FILE, TRACE_SCHEDULE_FILE, NULL};

bool is_member_path(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    return is_rank_name(name) || g_strv_contains(trace_files, name) || g_str_has_prefix(name, COUNT_FILE_PREFIX);
}

static bool holds(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return access(path, F_OK) == 0;
}

bool is_count_folder(const char *path)
{
    g_autoptr(GDir) folder = g_file_test(path, G_FILE_TEST_IS_SYMLINK) ? NULL : g_dir_open(path, 0, NULL);
    bool is_job = holds(path, JOB_MARK_FILE);
    bool is_trace = holds(path, TRACE_ZONES_FILE);
    bool is_deep = holds(path, PASSES_INDEX);
    const char *const deep_files[] = {TRACE_SAMPLES_FILE, PASSES_FOLDER, NULL};
    size_t count = 0;
    for (const char *name; folder && (name = g_dir_read_name(folder)); count++) {
        bool is_ours = is_job     ? is_rank_name(name) || g_str_has_prefix(name, JOB_MARK_FILE)
                       : is_deep  ? g_strv_contains(deep_files, name)
                       : is_trace ? g_strv_contains(trace_files, name)
                                  : g_str_has_prefix(name, COUNT_FILE_PREFIX);
        g_autofree char *file = g_build_filename(path, name, NULL);
        if (!is_ours || (is_job && g_file_test(file, G_FILE_TEST_IS_DIR) && !is_count_folder(file)))
            return false;
    }
    return count > 0;
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status, G_GNUC_UNUSED int type,
                        G_GNUC_UNUSED struct FTW *place)
{
    return remove(path);
}

void folder_remove(const char *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void count_folder_remove(const char *path)
{
    if (is_count_folder(path))
        folder_remove(path);
}

bool folder_has_data(const char *path)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        struct stat status;
        if (strcmp(name, PASSES_FOLDER) != 0 &&
            (stat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size))
            return true;
    }
    return !folder;
}

bool is_unused_job_folder(const char *path)
{
    g_autoptr(GDir) folder = holds(path, JOB_MARK_FILE) ? g_dir_open(path, 0, NULL) : NULL;
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        if (!g_str_has_prefix(name, JOB_MARK_FILE))
            return false;
    return folder;
}

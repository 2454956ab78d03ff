#include "count/output.h"

#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_pattern(const char *path)
{
    return strstr(path, "%p");
}

/* Anything else is the user's, and is never moved or removed. */
static bool check_replaceable(const char *path, GError **error)
{
    struct stat status;
    if (stat(path, &status) != 0 || S_ISREG(status.st_mode))
        return true;
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    if (!folder)
        return fail(error, "cannot count to %s: it is not a regular file", path);
    for (const char *name; (name = g_dir_read_name(folder));)
        if (!g_str_has_prefix(name, COUNT_FILE_PREFIX))
            return fail(error, "cannot replace the folder %s: it holds %s, which is not a count's", path, name);
    return true;
}

static void remove_run(const char *path)
{
    if (unlink(path) == 0)
        return;
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        if (g_str_has_prefix(name, COUNT_FILE_PREFIX))
            unlink(file);
    }
    rmdir(path);
}

bool count_output_start(struct count_output *output, const char *path, GError **error)
{
    g_autofree char *parent = g_path_get_dirname(path);
    g_autofree char *old_path = g_strconcat(path, ".old", NULL);
    if (g_str_has_suffix(path, "/"))
        return fail_as(error, ERROR_USAGE, "give -o a name without the last /; it becomes a folder if need be");
    if (access(parent, W_OK | X_OK) != 0)
        return fail_errno(error, "cannot create %s", path);
    if (!check_replaceable(path, error) || (access(path, F_OK) == 0 && !check_replaceable(old_path, error)))
        return false;
    *output = (struct count_output){path, g_ptr_array_new(), .parts_by_pid = g_hash_table_new(NULL, NULL)};
    return true;
}

char **count_output_finish(struct count_output *output)
{
    if (!output->files)
        return NULL;
    g_hash_table_unref(output->parts_by_pid);
    g_free(output->first_name);
    g_ptr_array_add(output->files, NULL);
    return (char **)g_ptr_array_free(g_steal_pointer(&output->files), FALSE);
}

uint32_t count_output_next_part(struct count_output *output, pid_t pid)
{
    uint32_t part = GPOINTER_TO_UINT(g_hash_table_lookup(output->parts_by_pid, GINT_TO_POINTER(pid))) + 1;
    g_hash_table_insert(output->parts_by_pid, GINT_TO_POINTER(pid), GUINT_TO_POINTER(part));
    return part;
}

static bool keep_old(const char *path, GError **error)
{
    if (access(path, F_OK) != 0)
        return true;
    g_autofree char *old_path = g_strconcat(path, ".old", NULL);
    remove_run(old_path);
    return rename(path, old_path) == 0 || fail_errno(error, "cannot keep %s as %s", path, old_path);
}

static bool become_folder(struct count_output *output, GError **error)
{
    g_autofree char *folder = g_strconcat(output->path, ".XXXXXX", NULL);
    if (!g_mkdtemp(folder))
        return fail_errno(error, "cannot create %s", folder);
    g_autofree char *moved = g_build_filename(folder, output->first_name, NULL);
    if (rename(output->path, moved) != 0 || rename(folder, output->path) != 0)
        return fail_errno(error, "cannot make a folder of %s", output->path);
    g_free(output->files->pdata[0]);
    output->files->pdata[0] = g_build_filename(output->path, output->first_name, NULL);
    g_clear_pointer(&output->first_name, g_free);
    return true;
}

static char *file_name(const char *pattern, pid_t pid, uint32_t part, uint32_t thread)
{
    GString *name = g_string_new(pattern);
    g_autofree char *pid_text = g_strdup_printf("%d", pid);
    g_string_replace(name, "%p", pid_text, 0);
    if (part > 1)
        g_string_append_printf(name, ".%u", part);
    if (thread)
        g_string_append_printf(name, "-%02u", thread);
    return g_string_free(name, FALSE);
}

const char *count_output_add(struct count_output *output, pid_t pid, uint32_t part, uint32_t thread, GError **error)
{
    g_autofree char *name =
        file_name(is_pattern(output->path) ? output->path : COUNT_FILE_PREFIX "%p", pid, part, thread);
    char *path;
    if (is_pattern(output->path)) {
        path = g_steal_pointer(&name);
    } else if (!output->files->len) {
        if (!keep_old(output->path, error))
            return NULL;
        output->first_name = g_steal_pointer(&name);
        path = g_strdup(output->path);
    } else {
        if (output->first_name && !become_folder(output, error))
            return NULL;
        path = g_build_filename(output->path, name, NULL);
    }
    g_ptr_array_add(output->files, path);
    return path;
}

#include "count/output.h"

#include "base/count_folder.h"
#include "base/error.h"
#include "base/file.h"
#include "base/janitor.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

bool count_output_start(struct count_output *output, const char *path, GError **error)
{
    *output = (struct count_output){.pattern = strstr(path, "%p") ? path : NULL,
                                    .file.fd = -1,
                                    .files = g_ptr_array_new(),
                                    .parts_by_pid = g_hash_table_new(NULL, NULL)};
    if (g_str_has_suffix(path, "/"))
        return fail_as(error, ERROR_USAGE, "give -o a name without the last /; it becomes a folder if need be");
    if (!output->pattern)
        return output_file_create(&output->file, path, error);
    g_autofree char *parent = g_path_get_dirname(path);
    return access(parent, W_OK | X_OK) == 0 || fail_errno(error, "cannot create %s", path);
}

char **count_output_finish(struct count_output *output)
{
    if (!output->files->len)
        output_file_withdraw(&output->file);
    output_file_clear(&output->file);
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

static bool become_folder(struct count_output *output, GError **error)
{
    const char *path = output->file.path;
    AUTO_JANITOR struct janitor janitor;
    g_autofree char *folder = janitor_choose_successor(&janitor, path);
    if (mkdir(folder, 0700) != 0)
        return fail_errno(error, "cannot create %s", folder);
    file_close(&output->file.fd);
    output->file.fd = open(folder, O_RDONLY | O_CLOEXEC);
    flock(output->file.fd, LOCK_EX | LOCK_NB);
    g_autofree char *moved = g_build_filename(folder, output->first_name, NULL);
    if (rename(path, moved) != 0 || rename(folder, path) != 0)
        return fail_errno(error, "cannot make a folder of %s", path);
    g_free(output->files->pdata[0]);
    output->files->pdata[0] = g_build_filename(path, output->first_name, NULL);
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
    g_autofree char *name = file_name(output->pattern ? output->pattern : COUNT_FILE_PREFIX "%p", pid, part, thread);
    char *path;
    if (output->pattern) {
        path = g_steal_pointer(&name);
    } else if (!output->files->len) {
        output->first_name = g_steal_pointer(&name);
        path = g_strdup(output->file.path);
    } else {
        if (output->first_name && !become_folder(output, error))
            return NULL;
        path = g_build_filename(output->file.path, name, NULL);
    }
    g_ptr_array_add(output->files, path);
    return path;
}

#include "capture/ptrace/programs.h"

#include "capture/ptrace/task_files.h"
#include "capture/ptrace/tracee.h"
#include "symbols/elf_image.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

GHashTable *program_cache_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static bool is_privileged(const char *path, const struct stat *file)
{
    if (geteuid() == 0) /* nothing is withheld from root's tracees */
        return false;
    return (file->st_mode & S_ISUID && file->st_uid != geteuid()) ||
           (file->st_mode & S_ISGID && file->st_mode & S_IXGRP && file->st_gid != getegid()) ||
           getxattr(path, "security.capability", NULL, 0) > 0;
}

static bool has_leak_checker(const char *path)
{
    g_autoptr(elf_image) image = elf_image_open(path, NULL);
    GElf_Shdr header;
    Elf_Scn *section = image ? elf_image_section(image, ".dynstr", &header) : NULL;
    const Elf_Data *names = section ? elf_rawdata(section, NULL) : NULL;
    if (!names || !names->d_buf)
        return false;
    static const char *const marks[] = {"__asan_init", "__lsan_init", "liblsan.so"};
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
        if (memmem(names->d_buf, names->d_size, marks[i], strlen(marks[i])))
            return true;
    return false;
}

static enum program_kind classify_file(GHashTable *cache, const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0)
        return PROGRAM_ORDINARY;
    char key[96];
    g_snprintf(key, sizeof key, "%" PRIx64 " %" PRIx64 " %lx %lx", file.st_dev, file.st_ino, file.st_ctim.tv_sec,
               file.st_ctim.tv_nsec);
    void *known;
    if (g_hash_table_lookup_extended(cache, key, NULL, &known))
        return GPOINTER_TO_INT(known);
    enum program_kind kind = is_privileged(path, &file) ? PROGRAM_PRIVILEGED
                             : has_leak_checker(path)   ? PROGRAM_LEAK_CHECKED
                                                        : PROGRAM_ORDINARY;
    g_hash_table_insert(cache, g_strdup(key), GINT_TO_POINTER(kind)); // NOLINT(performance-no-int-to-ptr)
    return kind;
}

enum program_kind program_classify(GHashTable *cache, pid_t pid, const char *name)
{
    /* Many programs import ptrace and never call it, and their children would go missing, so this goes by name. */
    static const char *const tracers[] = {"gdb", "gdb-multiarch", "gdbserver", "lldb-server", "dlv",
                                          "rr",  "strace",        "ltrace",    "proot",       NULL};
    if (g_strv_contains(tracers, name))
        return PROGRAM_TRACER;
    char path[32];
    g_snprintf(path, sizeof path, "/proc/%d/exe", pid);
    enum program_kind kind = classify_file(cache, path);
    struct task_status status;
    if (kind == PROGRAM_PRIVILEGED && task_read_status(pid, &status) && status.has_no_new_privileges)
        return PROGRAM_ORDINARY;
    return kind;
}

void program_restart(pid_t pid)
{
    char link[32];
    g_snprintf(link, sizeof link, "/proc/%d/exe", pid);
    g_autofree char *path = g_file_read_link(link, NULL);
    struct registers registers;
    if (path && tracee_read_registers(pid, &registers))
        tracee_repeat_exec(pid, &registers, path);
}

#include "trace/launch.h"

#include "base/error.h"
#include "symbols/elf_image.h"
#include "trace/shared.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

char *trace_runtime_path(const char *name, GError **error)
{
    g_autofree char *program = g_file_read_link("/proc/self/exe", error);
    if (!program)
        return NULL;
    g_autofree char *folder = g_path_get_dirname(program);
    g_autofree char *beside = g_build_filename(folder, name, NULL);
    g_autofree char *relative = g_build_filename(RUNTIME_FROM_PROGRAM, name, NULL);
    g_autofree char *installed = g_canonicalize_filename(relative, folder);
    if (access(installed, R_OK) == 0)
        return g_steal_pointer(&installed);
    if (access(beside, R_OK) == 0)
        return g_steal_pointer(&beside);
    fail(error, "%s is missing; install hotlens with make install, or run it where it was built", installed);
    return NULL;
}

bool program_imports(const char *command, const char *symbol)
{
    g_autofree char *path = g_find_program_in_path(command);
    g_autoptr(elf_image) image = path ? elf_image_open(path, NULL) : NULL;
    GElf_Shdr header;
    Elf_Scn *section = image ? elf_image_section(image, ".dynsym", &header) : NULL;
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym entry;
    for (int i = 0; data && gelf_getsym(data, i, &entry); i++)
        if (entry.st_shndx == SHN_UNDEF &&
            g_strcmp0(elf_strptr(elf_image_elf(image), header.sh_link, entry.st_name), symbol) == 0)
            return true;
    return false;
}

static void prepend_to_list(char ***environment, const char *variable, const char *item)
{
    const char *rest = g_environ_getenv(*environment, variable);
    g_autofree char *list = g_strjoin(":", item, rest && *rest ? rest : NULL, NULL);
    *environment = g_environ_setenv(*environment, variable, list, true);
}

static bool add_preloads(char ***environment, const struct trace_plan *plan, GError **error)
{
    if (!plan->preloads)
        return true;
    for (size_t i = g_strv_length(plan->preloads); i-- > 0;) {
        const char *path = plan->preloads[i];
        if (strpbrk(path, ":;"))
            return fail(error, "cannot preload %s: the loader takes no colon or semicolon in a path", path);
        /* A space separates preloads, but not the folders in which they are looked for. */
        if (strchr(path, ' ')) {
            g_autofree char *folder = g_path_get_dirname(path);
            prepend_to_list(environment, "LD_LIBRARY_PATH", folder);
            path = strrchr(path, '/') + 1;
        }
        prepend_to_list(environment, "LD_PRELOAD", path);
    }
    if (program_imports(plan->record.command[0], "__asan_init"))
        prepend_to_list(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
    return true;
}

struct child *prepare_traced_child(const struct trace_plan *plan, int memory_fd, GError **error)
{
    /* The child's copy has the same number as ours, so one address serves for both. */
    struct stat status;
    if (fstat(memory_fd, &status) != 0 || fcntl(memory_fd, F_SETFD, 0) != 0) {
        fail_errno(error, "cannot share the trace's memory");
        return NULL;
    }
    g_autofree char *address =
        g_strdup_printf(TRACE_ADDRESS_FORMAT, getpid(), memory_fd, (unsigned long long)status.st_ino);
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), TRACE_VARIABLE, address, true);
    for (char **setting = plan->environment; setting && *setting; setting++) {
        g_auto(GStrv) sides = g_strsplit(*setting, "=", 2);
        environment = g_environ_setenv(environment, sides[0], sides[1], true);
    }
    if (!add_preloads(&environment, plan, error))
        return NULL;
    char **own = environ;
    environ = environment;
    struct child *child = child_prepare(plan->record.command, error);
    environ = own;
    fcntl(memory_fd, F_SETFD, FD_CLOEXEC);
    return child;
}

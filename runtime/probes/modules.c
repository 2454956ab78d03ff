/* The process's binaries. Each is patched as soon as it is loaded, before any of its code has run. */
#include "probes.h"

#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
    MAX_MODULES = 1 << 14
};

/* They change under the loader's lock, and are looked up without it. */
static struct module {
    struct patched_module patched;
    const char *name;
    _Atomic bool is_loaded;
    bool was_seen;
} modules[MAX_MODULES];

static _Atomic size_t module_count;
struct calls_memory *calls_memory;

static struct module *find_module(uint64_t address)
{
    for (struct module *module = modules; module < modules + module_count; module++)
        if (module->is_loaded && address >= module->patched.start && address < module->patched.end)
            return module;
    return NULL;
}

bool module_around(uint64_t address, uint32_t *binary, uint64_t *bias)
{
    const struct module *module = find_module(address);
    if (module) {
        *binary = module->patched.plan ? module->patched.plan->binary : 0;
        *bias = module->patched.bias;
    }
    return module;
}

static const struct binary_plan *ask_for_plan(const struct patched_module *module, const char *name)
{
    static char path[PATH_MAX];
    struct stat status = {0};
    if (module->start == getauxval(AT_SYSINFO_EHDR))
        strcpy(path, "[vdso]");
    else if (!realpath(*name ? name : "/proc/self/exe", path) || stat(path, &status) != 0)
        return NULL;
    bool is_loader = _r_debug.r_brk >= module->start && _r_debug.r_brk < module->end;
    uint32_t offset = ask(0, is_loader ? _r_debug.r_brk - module->bias : 0, path, status.st_ino);
    return offset ? (const struct binary_plan *)(calls_memory->plans + offset) : NULL;
}

static struct patched_module extent_of(const struct dl_phdr_info *info)
{
    struct patched_module module = {.bias = info->dlpi_addr, .start = UINT64_MAX};
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++)
        if (segment->p_type == PT_LOAD) {
            module.start = module.start == UINT64_MAX ? module.bias + segment->p_vaddr : module.start;
            module.end = module.bias + segment->p_vaddr + segment->p_memsz;
        }
    return module;
}

static int see_module(struct dl_phdr_info *info, __attribute__((unused)) size_t size,
                      __attribute__((unused)) void *context)
{
    struct patched_module extent = extent_of(info);
    struct module *module = find_module(extent.start);
    for (size_t i = 0; !module && i < MAX_MODULES; i++)
        if (!modules[i].is_loaded && !modules[i].was_seen) {
            module = &modules[i];
            module->patched = extent;
            module->name = info->dlpi_name;
            module_count += i == module_count;
        }
    if (module)
        module->was_seen = true;
    return 0;
}

static void add_module(struct module *module)
{
    const struct binary_plan *plan = module->patched.plan = ask_for_plan(&module->patched, module->name);
    if (plan && plan->probe_count)
        patches_apply(&module->patched);
    module->is_loaded = true;
}

static void remove_module(struct module *module)
{
    module->is_loaded = false;
    patches_free(&module->patched);
    for (uint64_t now = *era; now && !atomic_compare_exchange_weak(era, &now, now + 1);)
        continue;
}

/* The loader tells of each load and each unload by itself, so nothing can have taken a module's place unnoticed. The
 * slow work is outside dl_iterate_phdr(), whose lock would stay taken in the child of another thread's fork. */
void modules_update(__attribute__((unused)) void *unused)
{
    dl_iterate_phdr(see_module, NULL);
    for (struct module *module = modules; module < modules + module_count; module++) {
        if (module->was_seen != module->is_loaded)
            (module->was_seen ? add_module : remove_module)(module);
        module->was_seen = false;
    }
}

static int restore_module(struct dl_phdr_info *info, __attribute__((unused)) size_t size,
                          __attribute__((unused)) void *context)
{
    const struct module *module = find_module(extent_of(info).start);
    if (module)
        patches_revert(&module->patched);
    return 0;
}

/* dl_iterate_phdr() keeps each module from being unmapped meanwhile. */
void modules_restore(void)
{
    dl_iterate_phdr(restore_module, NULL);
}

static struct calls_memory *map_memory(const char *address)
{
    int pid, fd;
    unsigned long long inode;
    if (!address || sscanf(address, TRACE_ADDRESS_FORMAT, &pid, &fd, &inode) != 3 ||
        (fd = open_shared_memory(pid, fd, inode)) < 0)
        return NULL;
    void *memory = mmap(NULL, sizeof *calls_memory, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd, 0);
    close(fd);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, sizeof *calls_memory, MADV_DONTDUMP);
    return memory;
}

/* This library is the first to be initialised, so that it sees the others' constructors and no thread runs yet.
 * That is even before libc has been told of the environment. */
static void find_environment(__attribute__((unused)) int argc, __attribute__((unused)) char **argv, char **envp)
{
    environ = environ ? environ : envp;
}

__attribute__((section(".init_array.00001"), used)) static void (*const first)(int, char **,
                                                                               char **) = find_environment;

__attribute__((constructor)) static void start(void)
{
    jumps_start();
    if (!hl_recording() || !(calls_memory = map_memory(getenv(CALLS_VARIABLE))))
        return;
    void *page = mmap(NULL, sizeof *era, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED || madvise(page, sizeof *era, MADV_WIPEONFORK) != 0)
        return;
    era = page;
    aside_start();
    calls_start();
    activity = ASIDE;
    modules_update(NULL);
    activity = IN_PROGRAM;
}

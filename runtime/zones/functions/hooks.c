/* libhotlens-functions.so: the calls that -finstrument-functions puts around each function. A function is recorded as
 * its module and its address there, and hotlens names it afterwards. */
#include "../runtime.h"
#include "symbols/build_id.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

EXPORTED void __cyg_profile_func_enter(void *function, void *site);
EXPORTED void __cyg_profile_func_exit(void *function, void *site);

enum {
    KNOWN_BITS = 18,
    KNOWN_PROBES = 16,
};

static struct known_function {
    _Atomic(void *) address;
    _Atomic uint64_t id; /* under `era` */
} known[1 << KNOWN_BITS];

static _Atomic uint64_t era = UINT64_C(1) << 32; /* after a dlclose(), an address may be another function's */
static THREAD_LOCAL bool is_naming;              /* the program may have its own, instrumented, strlen() */

EXPORTED int dlclose(void *handle)
{
    int (*next)(void *) = (int (*)(void *))dlsym(RTLD_NEXT, "dlclose");
    int result = next(handle);
    era += UINT64_C(1) << 32;
    return result;
}

static struct build_id build_id_of(const struct dl_find_object *object)
{
    const struct link_map *map = object->dlfo_link_map;
    const ElfW(Ehdr) *header = object->dlfo_map_start;
    const ElfW(Phdr) *segments = (const ElfW(Phdr) *)getauxval(AT_PHDR);
    size_t count = getauxval(AT_PHNUM);
    if (*map->l_name) {
        count = memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 ? header->e_phnum : 0;
        segments = (const ElfW(Phdr) *)((const char *)header + header->e_phoff);
    }
    struct build_id id = {0};
    for (size_t i = 0; i < count && !id.size; i++)
        if (segments[i].p_type == PT_NOTE)
            id = build_id_in_notes((const void *)(map->l_addr + segments[i].p_vaddr), segments[i].p_memsz,
                                   segments[i].p_align == 8 ? 8 : 4);
    return id;
}

static hl_id name_module(const struct dl_find_object *object)
{
    const char *path = object->dlfo_link_map->l_name;
    char resolved[PATH_MAX] = "";
    if (*path ? *path != '/' && realpath(path, resolved) : readlink("/proc/self/exe", resolved, PATH_MAX - 1) > 0)
        path = resolved;
    struct build_id id = build_id_of(object);
    struct build_id_text text = build_id_text(&id);
    struct zone_name name = {.kind = ZONE_NAME_MODULE, .text = path, .file = text.hex};
    memcpy(&name.value, id.bytes, sizeof name.value); /* so that a rebuilt file is another module */
    return intern_name(name);
}

static __attribute__((noinline)) hl_id name_function(void *function, struct known_function *entry)
{
    if (is_naming) {
        hl_dropped(1);
        return 0;
    }
    is_naming = true;
    int saved_errno = errno;
    uint64_t asked_era = era;
    struct zone_name name = {.kind = ZONE_NAME_FUNCTION, .value = (uintptr_t)function};
    struct dl_find_object object;
    if (_dl_find_object(function, &object) == 0) {
        name.value -= object.dlfo_link_map->l_addr;
        name.line = name_module(&object);
    }
    hl_id id = intern_name(name);
    if (entry)
        entry->id = asked_era | id;
    errno = saved_errno;
    is_naming = false;
    return id;
}

static inline hl_id id_of(void *function)
{
    /* Neighbours stay neighbours, so few pages of the table are touched. */
    size_t first = (uintptr_t)function >> 4;
    for (size_t probe = 0; probe < KNOWN_PROBES; probe++) {
        struct known_function *entry = &known[(first + probe * probe) % (1 << KNOWN_BITS)];
        void *address = atomic_load_explicit(&entry->address, memory_order_relaxed);
        if (!address && atomic_compare_exchange_strong(&entry->address, &address, function))
            address = function;
        if (__builtin_expect(address == function, 1)) {
            uint64_t id = atomic_load_explicit(&entry->id, memory_order_relaxed) ^
                          atomic_load_explicit(&era, memory_order_relaxed);
            return __builtin_expect(id >> 32 == 0, 1) ? (hl_id)id : name_function(function, entry);
        }
    }
    return name_function(function, NULL);
}

void __cyg_profile_func_enter(void *function, __attribute__((unused)) void *site)
{
    if (hl_recording())
        hl_begin(id_of(function));
}

void __cyg_profile_func_exit(void *function, __attribute__((unused)) void *site)
{
    if (hl_recording())
        hl_end(id_of(function));
}

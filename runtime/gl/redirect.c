/* Leads a program's GL calls to the stubs. When a GL library is loaded, the values in its symbol table are replaced in
 * memory, and so are the references that were bound before that. From then on the dynamic linker itself hands out
 * stubs, to linked callers and to dlsym alike. No GL name is exported from here, so look-ups succeed and fail as they
 * did, weak references stay NULL, and a variable that is named after a command stays a variable. */
#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <hotlens.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "calls/stubs.h"

#define EXPORTED __attribute__((visibility("default")))

/* Vendors' libraries, such as libGLX_mesa, are left out: programs reach them through these. */
static const char *const gl_libraries[] = {"libGL.so*",     "libGLX.so*",       "libOpenGL.so*", "libEGL.so*",
                                           "libGLESv2.so*", "libGLESv1_CM.so*", "libOSMesa.so*"};

struct object {
    const struct dl_phdr_info *info;
    ElfW(Sym) * symbols;
    const char *strings;
    ElfW(Xword) tags[DT_NUM], gnu_hash, relative_count;
};

static void *address_in(const struct object *object, ElfW(Addr) address)
{
    /* glibc adds the base to a dynamic section's addresses only where the section is writable. */
    return (void *)(address < object->info->dlpi_addr ? address + object->info->dlpi_addr : address);
}

static bool object_read(struct object *object, const struct dl_phdr_info *info)
{
    *object = (struct object){.info = info};
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
        if (segment->p_type != PT_DYNAMIC)
            continue;
        for (const ElfW(Dyn) *entry = (void *)(info->dlpi_addr + segment->p_vaddr); entry->d_tag; entry++)
            if (entry->d_tag < DT_NUM)
                object->tags[entry->d_tag] = entry->d_un.d_val;
            else if (entry->d_tag == DT_GNU_HASH)
                object->gnu_hash = entry->d_un.d_val;
            else if (entry->d_tag == DT_RELACOUNT)
                object->relative_count = entry->d_un.d_val;
    }
    object->symbols = address_in(object, object->tags[DT_SYMTAB]);
    object->strings = address_in(object, object->tags[DT_STRTAB]);
    return object->tags[DT_SYMTAB] && object->tags[DT_STRTAB];
}

/* Only the hash table says where the symbol table ends. */
static size_t symbol_count(const struct object *object)
{
    if (!object->gnu_hash)
        return object->tags[DT_HASH] ? ((const uint32_t *)address_in(object, object->tags[DT_HASH]))[1] : 0;
    const struct {
        uint32_t bucket_count, first_symbol, bloom_words, bloom_shift;
        ElfW(Addr) bloom[];
    } *hash = address_in(object, object->gnu_hash);
    const uint32_t *buckets = (const void *)(hash->bloom + hash->bloom_words), *chains = buckets + hash->bucket_count;
    uint32_t last = 0;
    for (uint32_t i = 0; i < hash->bucket_count; i++)
        last = buckets[i] > last ? buckets[i] : last;
    if (!last)
        return 0;
    while (!(chains[last - hash->first_symbol] & 1))
        last++;
    return last + 1;
}

/* How the dynamic linker left the page of `address`. It protects only the whole pages of the RELRO segment. */
static int protection_at(const struct dl_phdr_info *info, const void *address)
{
    int protection = 0;
    uintptr_t offset = (uintptr_t)address - info->dlpi_addr, page_mask = -(uintptr_t)getpagesize();
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
        uintptr_t start = segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_GNU_RELRO && offset >= (start & page_mask) && offset < (end & page_mask))
            return PROT_READ;
        if (segment->p_type == PT_LOAD && offset >= start && offset < end)
            protection =
                PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

/* Makes the bytes writable, or protects them again. */
static bool set_writable(const struct object *object, void *start, size_t size, bool writable)
{
    int protection = protection_at(object->info, start);
    uintptr_t page = (uintptr_t)start & -(uintptr_t)getpagesize();
    if (protection & PROT_WRITE ||
        !mprotect((void *)page, (uintptr_t)start + size - page, protection | (writable ? PROT_WRITE : 0)))
        return true;
    HL_COUNT("functions left untimed", 1);
    return false;
}

static const struct command *command_of(const struct object *object, const ElfW(Sym) * symbol)
{
    const char *name = object->strings + symbol->st_name;
    return strncmp(name + (name[0] == 'e'), "gl", 2) ? NULL : command_find(name);
}

static bool is_gl_library(const struct object *object)
{
    const char *name = object->tags[DT_SONAME] ? object->strings + object->tags[DT_SONAME] : "";
    for (size_t i = 0; i < sizeof gl_libraries / sizeof *gl_libraries; i++)
        if (!fnmatch(gl_libraries[i], name, 0))
            return true;
    return false;
}

static int redirect_symbols(struct dl_phdr_info *info, size_t size, void *changed)
{
    (void)size;
    struct object object;
    if (!object_read(&object, info) || !is_gl_library(&object))
        return 0;
    size_t count = symbol_count(&object), bytes = count * sizeof *object.symbols;
    bool writable = false;
    for (ElfW(Sym) *symbol = object.symbols; symbol < object.symbols + count; symbol++) {
        if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC)
            continue;
        void *real = (void *)(info->dlpi_addr + symbol->st_value);
        if (is_stub(real))
            break; /* this library has been done */
        void *stub = stub_for(command_of(&object, symbol), real);
        if (stub == real)
            continue;
        if (!writable && !set_writable(&object, object.symbols, bytes, true))
            return 0;
        writable = *(bool *)changed = true;
        __atomic_store_n(&symbol->st_value, (uintptr_t)stub - info->dlpi_addr, __ATOMIC_RELEASE);
    }
    if (writable)
        set_writable(&object, object.symbols, bytes, false);
    return 0;
}

static void rebind_table(const struct object *object, int table_tag, int size_tag, size_t first)
{
    const ElfW(Rela) *table = address_in(object, object->tags[table_tag]);
    for (size_t i = first; object->tags[table_tag] && i < object->tags[size_tag] / sizeof *table; i++) {
        const struct command *command = command_of(object, &object->symbols[ELF64_R_SYM(table[i].r_info)]);
        void **reference = (void **)(object->info->dlpi_addr + table[i].r_offset);
        void *stub = command ? stub_find(command, *reference) : NULL;
        if (stub && set_writable(object, reference, sizeof *reference, true)) {
            *reference = stub;
            set_writable(object, reference, sizeof *reference, false);
        }
    }
}

static int rebind_references(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    struct object object;
    if (object_read(&object, info) && !is_gl_library(&object)) {
        rebind_table(&object, DT_RELA, DT_RELASZ, object.relative_count);
        rebind_table(&object, DT_JMPREL, DT_PLTRELSZ, 0);
    }
    return 0;
}

/* As a callback it runs under the linker's own recursive lock, so there is no second lock to take in the wrong order.
 */
static int redirect_if_loaded(struct dl_phdr_info *first, size_t size, void *unused)
{
    (void)size, (void)unused;
    static unsigned long long loads_seen;
    if (loads_seen != first->dlpi_adds) {
        loads_seen = first->dlpi_adds;
        bool changed = false;
        dl_iterate_phdr(redirect_symbols, &changed);
        if (changed)
            dl_iterate_phdr(rebind_references, NULL);
    }
    return 1;
}

/* A sanitizer calls dlsym before the libc functions that it intercepts can be used. */
static bool constructors_run;

/* glibc's start files call this from every object's initialiser: after relocation, and before its constructors. */
EXPORTED void __gmon_start__(void);
void __gmon_start__(void)
{
    int saved_errno = errno;
    constructors_run = true;
    dl_iterate_phdr(redirect_if_loaded, NULL);
    errno = saved_errno;
}

static void redirect(void) __attribute__((alias("__gmon_start__"), constructor));

/* Catches the objects that were linked without those start files. */
EXPORTED void *dlsym(void *restrict handle, const char *restrict name)
{
    static void *(*real_dlsym)(void *, const char *);
    if (!real_dlsym)
        real_dlsym = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
    if (constructors_run)
        redirect();
    /* This must be a jump: dlsym finds the meaning of RTLD_NEXT and RTLD_DEFAULT from its return address. */
    return real_dlsym(handle, name);
}

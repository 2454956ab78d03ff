#include "trace/calls/candidates.h"

#include "symbols/debug_file.h"
#include "symbols/name_pattern.h"

#include <dlfcn.h>
#include <link.h>

static bool is_wanted_in(const struct wanted_function *wanted, const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *stem = g_strndup(name, strstr(name, ".so") ? (size_t)(strstr(name, ".so") - name) : strlen(name));
    return !wanted->file || g_pattern_spec_match_string(wanted->file, name) ||
           g_pattern_spec_match_string(wanted->file, stem) || g_pattern_spec_match_string(wanted->file, path);
}

static const char *objection_to(const GElf_Sym *symbol, const char *name, const GElf_Ehdr *header)
{
    static const char *const unusual[] = {"dlopen",        "dlmopen",           "dlsym",
                                          "dlvsym",        "_Unwind_*",         "uw_*",
                                          "unw_*",         "__unw_*",           "_U*_getcontext",
                                          "*mcount",       "__fentry__",        "__morestack*",
                                          "__x86_*thunk*", "__llvm_retpoline*", "OUTLINED_FUNCTION_*"};
    if (GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
        return "the loader chooses among versions of it, which have other names and need debug symbols";
    if (header->e_machine == EM_AARCH64 && symbol->st_other & STO_AARCH64_VARIANT_PCS)
        return "it takes its arguments in SVE or further vector registers";
    for (size_t i = 0; i < G_N_ELEMENTS(unusual); i++)
        if (g_pattern_match_simple(unusual[i], name))
            return "it depends on its return address or on its caller's registers";
    if (g_str_has_prefix(name, V8_BUILTIN_PREFIX) || g_pattern_match_simple("_ZN2v88internal*Runtime_*", name) ||
        g_pattern_match_simple("_ZN2v88internal*Builtin_*", name))
        return "V8's collector reads its return address";
    return NULL;
}

/* The version that the loader chooses is known only for a library that hotlens has loaded too, as it has libc. 0 if
 * not. */
static uint64_t chosen_version(const struct elf_image *image, const char *name)
{
    void *library = dlopen(elf_image_path(image), RTLD_LAZY | RTLD_NOLOAD);
    if (!library)
        return 0;
    struct link_map *own = NULL;
    struct link_map *found = NULL;
    void *address = dlsym(library, name);
    dlinfo(library, RTLD_DI_LINKMAP, &own);
    bool is_own = address && dladdr1(address, &(Dl_info){0}, (void **)&found, RTLD_DL_LINKMAP) && found == own;
    uint64_t version = is_own ? (uint64_t)address - own->l_addr : 0;
    dlclose(library);
    return version;
}

/* memcpy() and memmove() may get one version, and its zone must not pass for that of either alone. */
static char *names_of_version(const struct elf_image *image, Elf_Data *entries, size_t names, const char *name,
                              uint64_t version)
{
    GString *all = g_string_new(name);
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(entries, i, &symbol); i++) {
        const char *other = elf_strptr(elf_image_elf(image), names, symbol.st_name);
        if (GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC && GELF_ST_BIND(symbol.st_info) == STB_GLOBAL && other &&
            *other != '_' && strcmp(other, name) != 0 && chosen_version(image, other) == version)
            g_string_append_printf(all, "/%s", other);
    }
    return g_string_free(all, FALSE);
}

static bool may_match(const GPtrArray *wanted, const char *name)
{
    for (guint i = 0; i < wanted->len; i++)
        if (strstr(name, ((const struct wanted_function *)wanted->pdata[i])->core))
            return true;
    return false;
}

static void match_table(const GPtrArray *wanted, const struct elf_image *image, Elf_Scn *table, size_t names,
                        bool is_debug_file, candidate_list *found)
{
    Elf_Data *entries = elf_getdata(table, NULL);
    GElf_Sym symbol;
    for (int i = 1; entries && gelf_getsym(entries, i, &symbol); i++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        const char *versioned = elf_strptr(elf_image_elf(image), names, symbol.st_name);
        if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF || !versioned ||
            !may_match(wanted, versioned) || strstr(versioned, ".cold"))
            continue;
        g_autofree char *name = g_strndup(versioned, strcspn(versioned, "@"));
        g_auto(spellings) texts = spellings_of(name);
        bool matches = false;
        for (guint j = 0; j < wanted->len; j++) {
            struct wanted_function *each = wanted->pdata[j];
            if (spellings_match(&texts, each->name))
                matches = each->has_matched = true;
        }
        uint64_t version = matches && type == STT_GNU_IFUNC ? chosen_version(image, name) : 0;
        if (version)
            vec_push(found,
                     (struct candidate){version, names_of_version(image, entries, names, name, version), NULL, true});
        else if (matches && (type != STT_GNU_IFUNC || !is_debug_file))
            vec_push(found, (struct candidate){symbol.st_value, g_strdup(name),
                                               objection_to(&symbol, name, elf_image_header(image)),
                                               GELF_ST_BIND(symbol.st_info) != STB_LOCAL});
    }
}

static void match_symbols(const GPtrArray *wanted, const struct elf_image *image, bool is_debug_file,
                          candidate_list *found)
{
    GElf_Shdr section;
    for (Elf_Scn *scn = NULL; image && (scn = elf_nextscn(elf_image_elf(image), scn)) && gelf_getshdr(scn, &section);)
        if (section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM)
            match_table(wanted, image, scn, section.sh_link, is_debug_file, found);
}

candidate_list find_candidates(struct probed_binaries *binaries, struct probed_binary *binary)
{
    candidate_list found = {0};
    g_autoptr(GPtrArray) wanted = g_ptr_array_new();
    VEC_EACH(each, &binaries->wanted)
        if (is_wanted_in(each, binary->path))
            g_ptr_array_add(wanted, each);
    if (!wanted->len)
        return found;
    if (!elf_has_symtab(binary->image))
        binary->debug_image = debug_file_find(binary->image, &(struct debug_search){.recorded_path = binary->path});
    match_symbols(wanted, binary->image, false, &found);
    match_symbols(wanted, binary->debug_image, true, &found);
    return found;
}

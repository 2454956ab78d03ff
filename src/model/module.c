#include "model/module.h"

#include <inttypes.h>

void module_close(struct module *module)
{
    g_clear_pointer(&module->jit_symbols, jit_symbols_free);
    g_clear_pointer(&module->symbolizer, symbolizer_free);
    g_clear_pointer(&module->unwind_table, unwind_table_free);
    g_clear_pointer(&module->image, elf_image_free);
    g_clear_error(&module->problem);
    module->was_looked_for = module->sought_symbols = false;
}

static void module_free(void *pointer)
{
    struct module *module = pointer;
    module_close(module);
    name_table_clear(&module->carried_names);
    g_free(module->key);
    g_free(module->name);
    g_free(module);
}

static struct module *add_module(struct module_set *set, enum module_kind kind, const char *key, const char *name,
                                 const struct binary_identity *identity)
{
    struct module *module = g_new(struct module, 1);
    *module = (struct module){.set = set,
                              .kind = kind,
                              .key = g_strdup(key),
                              .name = g_strdup(name),
                              .identity = *identity,
                              .profile_id = NO_ID};
    module->identity.path = g_string_chunk_insert_const(set->strings, identity->path);
    g_ptr_array_add(set->modules, module);
    g_hash_table_insert(set->by_key, module->key, module);
    return module;
}

static struct module *add_pseudo_module(struct module_set *set, enum module_kind kind, const char *name)
{
    return add_module(set, kind, name, name, &(struct binary_identity){.path = name});
}

struct module_set *module_set_new(const struct symbol_search *search)
{
    struct module_set *set = g_new0(struct module_set, 1);
    set->modules = g_ptr_array_new_with_free_func(module_free);
    set->by_key = g_hash_table_new(g_str_hash, g_str_equal);
    set->build_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    set->strings = g_string_chunk_new(4096);
    set->search = *search;
    set->kernel = add_pseudo_module(set, MODULE_KERNEL, KERNEL_MODULE_NAME);
    set->unknown = add_pseudo_module(set, MODULE_UNKNOWN, "[unknown]");
    return set;
}

void module_set_free(struct module_set *set)
{
    if (!set)
        return;
    g_ptr_array_unref(set->modules);
    g_hash_table_unref(set->by_key);
    g_hash_table_unref(set->build_ids);
    g_string_chunk_free(set->strings);
    vec_clear(&set->kernel_parts);
    vec_clear(&set->kernel_programs);
    g_free(set);
}

bool is_kernel_image_path(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    return strcmp(name, "vmlinux") == 0 ||
           (g_str_has_prefix(name, "vmlinux-") && g_ascii_isdigit(name[strlen("vmlinux-")]));
}

void module_set_add_build_id(struct module_set *set, const char *path, const struct build_id *id)
{
    if (g_str_has_prefix(path, "[kernel.kallsyms") || is_kernel_image_path(path))
        set->kernel_identity.build_id = *id;
    memset(set->recent, 0, sizeof set->recent);
    g_hash_table_insert(set->build_ids, g_strdup(path), g_memdup2(id, sizeof *id));
}

static bool module_path_is_anonymous(const char *path)
{
    static const char *const prefixes[] = {
        "//anon", "/anon_hugepage", "/dev/zero",           "/SYSV",       "[heap]",      "[stack",
        "[anon",  "/dev/ashmem",    "/memfd:doublemapper", "/memfd:jit-", "/memfd:/jit-"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(path, prefixes[i]))
            return true;
    return !*path;
}

static bool is_library_name(const char *name)
{
    static const char *const suffixes[] = {".so", ".dll", ".node"};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++)
        if (g_str_has_suffix(name, suffixes[i]))
            return true;
    return name[0] == '[' || strstr(name, ".so.") || g_str_has_prefix(name, "linker");
}

static struct module *module_for_file(struct module_set *set, const struct binary_identity *identity)
{
    struct binary_identity known = *identity;
    const struct build_id *listed = g_hash_table_lookup(set->build_ids, identity->path);
    if (!known.build_id.size && listed)
        known.build_id = *listed;
    g_autofree char *key = known.build_id.size ? g_strconcat(build_id_text(&known.build_id).hex, " ", known.path, NULL)
                                               : g_strdup_printf("%" PRIu64 ".%" PRIu64 " %s", known.inode,
                                                                 known.inode_generation, known.path);
    struct module *module = g_hash_table_lookup(set->by_key, key);
    if (module)
        return module;

    g_autofree char *name = g_path_get_basename(known.path);
    if (g_str_has_suffix(name, " (deleted)"))
        name[strlen(name) - strlen(" (deleted)")] = '\0';
    return add_module(set, is_library_name(name) ? MODULE_LIBRARY : MODULE_APPLICATION, key, name, &known);
}

static bool is_same_identity(const struct binary_identity *a, const struct binary_identity *b)
{
    return a->inode == b->inode && a->inode_generation == b->inode_generation && a->build_id.size == b->build_id.size &&
           memcmp(a->build_id.bytes, b->build_id.bytes, a->build_id.size) == 0 && strcmp(a->path, b->path) == 0;
}

struct module *module_for_mapping(struct module_set *set, const struct binary_identity *identity, pid_t pid)
{
    size_t slot = id_map_hash(identity->inode, identity->build_id.size ? identity->build_id.bytes[0] : 0);
    struct recent_mapping *recent = &set->recent[slot % G_N_ELEMENTS(set->recent)];
    if (recent->module && is_same_identity(&recent->identity, identity))
        return recent->module;
    if (module_path_is_anonymous(identity->path))
        return module_for_generated_code(set, pid);
    *recent = (struct recent_mapping){*identity, module_for_file(set, identity)};
    recent->identity.path = recent->module->identity.path;
    return recent->module;
}

static struct module *add_generated_module(struct module_set *set, const char *key, const char *path, pid_t pid)
{
    g_autofree char *name = g_strdup_printf("[JIT] tid %d", pid);
    struct module *module = add_module(set, MODULE_GENERATED, key, name, &(struct binary_identity){.path = path});
    module->jit_source.pid = pid;
    return module;
}

struct module *module_for_generated_code(struct module_set *set, pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", pid);
    struct module *module = g_hash_table_lookup(set->by_key, path);
    return module ? module : add_generated_module(set, path, path, pid);
}

struct module *module_supersede_generated(struct module *earlier, uint64_t started_ns)
{
    const char *path = earlier->identity.path;
    g_autofree char *key = g_strdup_printf("%s %" PRIu64, path, started_ns);
    struct module *module = add_generated_module(earlier->set, key, path, earlier->jit_source.pid);
    g_hash_table_insert(earlier->set->by_key, (char *)path, module);
    earlier->jit_source.is_superseded = true;
    return module;
}

/* "/lib/modules/6.1/fs/btrfs-zstd.ko.xz" is "[btrfs_zstd]". */
static char *kernel_part_name(const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    char *extension = strstr(name, ".ko");
    if (extension)
        *extension = '\0';
    return name[0] == '[' ? g_steal_pointer(&name) : g_strdup_printf("[%s]", g_strdelimit(name, "-", '_'));
}

struct module *module_for_kernel_part(struct module_set *set, const char *path)
{
    g_autofree char *name = kernel_part_name(path);
    struct module *module = g_hash_table_lookup(set->by_key, name);
    return module ? module : add_module(set, MODULE_KERNEL, name, name, &(struct binary_identity){.path = path});
}

struct module *module_for_data(struct module_set *set, const char *path)
{
    bool is_nameless = !*path || g_str_has_prefix(path, "//anon");
    g_autofree char *name = is_nameless ? g_strdup(ANONYMOUS_DATA_NAME) : g_path_get_basename(path);
    g_autofree char *key = g_strconcat("data ", name, NULL);
    struct module *module = g_hash_table_lookup(set->by_key, key);
    return module ? module : add_module(set, MODULE_UNKNOWN, key, name, &(struct binary_identity){.path = name});
}

struct elf_image *module_image(struct module *module)
{
    if (module->was_looked_for || !module_is_file(module))
        return module->image;
    module->was_looked_for = true;
    struct module_set *set = module->set;
    GBytes *known = set->known_images ? g_hash_table_lookup(set->known_images, module->key) : NULL;
    struct symbol_search search = set->search;
    if (module->mapped_real_ns)
        search.recorded_real_ns = module->mapped_real_ns;
    module->image = known ? elf_image_from_bytes(known, module->identity.path, &module->problem)
                          : binary_find(&search, &module->identity, &module->problem);
    return module->image;
}

struct unwind_table *module_unwind_table(struct module *module)
{
    if (!module->unwind_table && module_image(module))
        module->unwind_table = unwind_table_new(module->image);
    return module->unwind_table;
}

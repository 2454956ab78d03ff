#include "capture/live_binaries.h"

#include "base/error.h"
#include "symbols/store.h"

/* Each open binary takes a mapping, of which a process may have 65,530. */
enum {
    MIN_OPEN_LIMIT = 1024,
    FINGERPRINT_BYTES = 4096, /* the headers and notes, which differ from one build to the next */
};

struct open_binary {
    unsigned fingerprint;
    uint64_t overwrites;
};

struct store_task {
    GBytes *contents;
    struct build_id id;
};

struct live_binaries {
    struct machine *machine;
    GHashTable *states; /* a struct open_binary for each module */
    unsigned open_count;
    unsigned open_limit;
    GThreadPool *copier; /* one thread, so that a large binary does not hold up unwinding */
    GError *store_error;
};

static void copy_to_store(void *pointer, void *context)
{
    struct live_binaries *binaries = context;
    struct store_task *task = pointer;
    g_autoptr(GError) error = NULL;
    if (!store_keep(task->contents, &task->id, &error) && !binaries->store_error)
        binaries->store_error = g_steal_pointer(&error);
    g_bytes_unref(task->contents);
    g_free(task);
}

struct live_binaries *live_binaries_new(struct machine *machine)
{
    struct live_binaries *binaries = g_new(struct live_binaries, 1);
    *binaries = (struct live_binaries){
        .machine = machine, .states = g_hash_table_new_full(NULL, NULL, NULL, g_free), .open_limit = MIN_OPEN_LIMIT};
    binaries->copier = g_thread_pool_new(copy_to_store, binaries, 1, TRUE, NULL);
    return binaries;
}

bool live_binaries_finish(struct live_binaries *binaries, GError **error)
{
    if (binaries->copier) {
        g_thread_pool_free(g_steal_pointer(&binaries->copier), FALSE, TRUE);
        store_trim();
    }
    if (!binaries->store_error)
        return true;
    g_propagate_error(error, g_steal_pointer(&binaries->store_error));
    return false;
}

void live_binaries_free(struct live_binaries *binaries)
{
    live_binaries_finish(binaries, NULL);
    g_hash_table_unref(binaries->states);
    g_free(binaries);
}

static unsigned fingerprint(const struct elf_image *image)
{
    GBytes *contents = elf_image_bytes(image);
    g_autoptr(GBytes) start = g_bytes_new_from_bytes(contents, 0, MIN(g_bytes_get_size(contents), FINGERPRINT_BYTES));
    return g_bytes_hash(start);
}

static struct open_binary *state_of(struct live_binaries *binaries, struct module *module)
{
    struct open_binary *state = g_hash_table_lookup(binaries->states, module);
    if (!state)
        g_hash_table_insert(binaries->states, module, state = g_new0(struct open_binary, 1));
    return state;
}

/* `cp new old` rewrites a file in place, and so changes what our mapping of it holds. */
static bool was_overwritten(struct live_binaries *binaries, struct module *module)
{
    return module->image && fingerprint(module->image) != state_of(binaries, module)->fingerprint;
}

static void close_unmapped(struct live_binaries *binaries)
{
    g_autoptr(GHashTable) mapped = g_hash_table_new(NULL, NULL);
    GHashTableIter iterator;
    void *item;
    for (g_hash_table_iter_init(&iterator, binaries->machine->processes);
         g_hash_table_iter_next(&iterator, NULL, &item);)
        VEC_EACH(block, &((struct machine_process *)item)->space.blocks)
            VEC_EACH(mapping, &(*block)->mappings)
                g_hash_table_add(mapped, mapping->module);
    for (g_hash_table_iter_init(&iterator, binaries->states); g_hash_table_iter_next(&iterator, &item, NULL);)
        if (!g_hash_table_contains(mapped, item))
            module_close(item);
    binaries->open_count = g_hash_table_size(mapped);
    binaries->open_limit = MAX(MIN_OPEN_LIMIT, 2 * binaries->open_count);
}

static void adopt(struct live_binaries *binaries, struct module *module, struct elf_image *image)
{
    module->was_looked_for = true;
    module->image = image;
    if (image) {
        state_of(binaries, module)->fingerprint = fingerprint(image);
        binaries->open_count++;
    }
}

/* The module that the record names at present, with its binary open if it can be. */
static struct module *open_module(struct live_binaries *binaries, const struct task_record *task)
{
    const struct file_mapping *mapping = &task->mapping;
    struct module *module = module_for_mapping(binaries->machine->modules, &mapping->identity, task->pid);
    if (was_overwritten(binaries, module)) {
        state_of(binaries, module)->overwrites++;
        module_close(module);
    }
    if (module_is_file(module) && !module->image)
        adopt(binaries, module,
              binary_find_live(&mapping->identity, task->pid, mapping->start, mapping->start + mapping->size, NULL));
    return module;
}

void live_binaries_identify(struct live_binaries *binaries, struct task_record *task)
{
    if (binaries->open_count > binaries->open_limit)
        close_unmapped(binaries);
    struct binary_identity *identity = &task->mapping.identity;
    /* A 32-bit program has another vDSO, in its own part of the address space. */
    if (strcmp(identity->path, "[vdso]") == 0 && task->mapping.start > UINT32_MAX)
        identity->build_id = binary_vdso_build_id();
    else if (identity->path[0] == '[')
        return;

    struct module *found = open_module(binaries, task);
    if (!found->image && g_str_has_prefix(identity->path, "/memfd:"))
        identity->path = "//anon"; /* no ELF file, so a runtime's code */
    if (!found->image || identity->build_id.size)
        return;

    /* Old kernels and /proc give no build id. A file that has none is told from its earlier contents by generation. */
    identity->build_id = *elf_image_build_id(found->image);
    identity->inode_generation += state_of(binaries, found)->overwrites;
    struct module *module = module_for_mapping(binaries->machine->modules, identity, task->pid);
    if (was_overwritten(binaries, module))
        module_close(module);
    if (!module->image)
        adopt(binaries, module, elf_image_from_bytes(elf_image_bytes(found->image), identity->path, NULL));
}

void live_binaries_keep(struct live_binaries *binaries, struct module *module)
{
    module->was_sampled = true;
    if (module->kind == MODULE_GENERATED)
        jit_remember_live(&module->jit_source);
    if (!module->image || !module->identity.build_id.size || !binaries->copier)
        return;
    struct store_task task = {g_bytes_ref(elf_image_bytes(module->image)), module->identity.build_id};
    g_thread_pool_push(binaries->copier, g_memdup2(&task, sizeof task), NULL);
}

void live_binaries_hold(struct module *module)
{
    if (module->kind == MODULE_GENERATED && !module->is_held)
        jit_remember_live(&module->jit_source);
    module->is_held = true;
}

void live_binaries_keep_held(struct live_binaries *binaries, const struct profile *profile)
{
    VEC_EACH(entry, &profile->modules) {
        struct module *module = g_hash_table_lookup(binaries->machine->modules->by_key, entry->module->key);
        if (module && module->is_held && !module->was_sampled && module_is_file(module) &&
            !was_overwritten(binaries, module))
            live_binaries_keep(binaries, module);
    }
}

GHashTable *live_binaries_images(struct live_binaries *binaries)
{
    GHashTable *images = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    GPtrArray *modules = binaries->machine->modules->modules;
    for (unsigned i = 0; i < modules->len; i++) {
        struct module *module = modules->pdata[i];
        bool is_replaced = !module->identity.build_id.size && module->image && state_of(binaries, module)->overwrites;
        if ((module->was_sampled || module->is_held) && module->image && !is_replaced &&
            !was_overwritten(binaries, module))
            g_hash_table_insert(images, g_strdup(module->key), g_bytes_ref(elf_image_bytes(module->image)));
    }
    return images;
}

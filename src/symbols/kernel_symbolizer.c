#include "base/error.h"
#include "base/id_map.h"
#include "symbols/debug_file.h"
#include "symbols/kallsyms.h"
#include "symbols/kcore.h"
#include "symbols/kernel.h"
#include "symbols/range_index.h"
#include "symbols/store.h"
#include "symbols/symbolizer_kind.h"

#define LIVE_KALLSYMS "/proc/kallsyms"
#define STORE_KALLSYMS "kallsyms"

/* A slide is what to add to a recorded address of the core kernel to find it in a source of symbols. */
struct kernel_symbolizer {
    struct symbolizer base;
    struct source_frame frame;

    struct elf_image *vmlinux;
    struct symbolizer *vmlinux_symbolizer;
    uint64_t vmlinux_slide;

    GBytes *table;
    uint64_t table_slide;
    bool table_is_of_that_boot; /* otherwise its modules lay elsewhere */
    bool is_running;            /* the recording is of this kernel, since it last started */
    bool table_is_stored;       /* then its BPF programs may be gone, and others have come */
    GBytes *fresh_table;        /* read in that case, at the first address that needs it */
    bool has_read_fresh_table;
    struct range_index moved_modules;

    struct range_index generated;
    GPtrArray *generated_names;
};

struct loaded_modules {
    struct id_map starts;
    uint64_t stamp; /* changes with the boot and with the set of modules */
};

static void note_module(const struct kernel_module *module, void *context)
{
    struct loaded_modules *loaded = context;
    id_map_intern(&loaded->starts, module->start, 0, 0);
    loaded->stamp =
        (loaded->stamp * 1000003 + module->start) * 1000003 + (module->size << 32) + g_str_hash(module->name);
}

static struct loaded_modules list_loaded_modules(void)
{
    g_autofree char *boot_id = NULL;
    g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot_id, NULL, NULL);
    struct loaded_modules loaded = {.stamp = boot_id ? g_str_hash(boot_id) : g_random_int()};
    kernel_each_module(note_module, &loaded);
    return loaded;
}

static GBytes *stored_table(const struct build_id *id)
{
    g_autoptr(GBytes) table = store_get(id, STORE_KALLSYMS);
    return table && kallsyms_is_valid(table) ? g_steal_pointer(&table) : NULL;
}

static bool is_running_kernel(const struct kernel_identity *identity, const struct symbol_search *search)
{
    struct kernel_identity running = kernel_running();
    if (identity->build_id.size && running.build_id.size)
        return build_id_equal(&identity->build_id, &running.build_id);
    return search_is_of_this_boot(search) && g_strcmp0(identity->release, running.release) == 0;
}

static bool load_running_table(struct kernel_symbolizer *symbolizer, const struct kernel_identity *identity,
                               GError **error)
{
    struct kernel_identity running = kernel_running();
    if (!running.anchor_address)
        return fail_as(error, ERROR_DENIED, LIVE_KALLSYMS " hides its addresses from this user (kernel.kptr_restrict)");

    struct loaded_modules loaded = list_loaded_modules();
    for (size_t i = 0; i < identity->module_count; i++) {
        const struct kernel_module *module = &identity->modules[i];
        if (id_map_get(&loaded.starts, module->start, 0) == NO_ID)
            range_index_add(&symbolizer->moved_modules, module->start, module->start + module->size, 0);
    }
    range_index_sort(&symbolizer->moved_modules);
    id_map_clear(&loaded.starts);

    g_autoptr(GBytes) stored = stored_table(&running.build_id);
    symbolizer->table_is_stored = stored && kallsyms_stamp(stored) == loaded.stamp;
    symbolizer->table =
        symbolizer->table_is_stored ? g_steal_pointer(&stored) : kallsyms_read(LIVE_KALLSYMS, loaded.stamp, error);
    if (symbolizer->table && !symbolizer->table_is_stored)
        store_put(&running.build_id, STORE_KALLSYMS, symbolizer->table, NULL);
    return symbolizer->table != NULL;
}

/* A kernel that this machine ran before, in our store or perf's. */
static GBytes *table_of_other_kernel(const struct build_id *id)
{
    GBytes *table = stored_table(id);
    g_autofree char *path = perf_store_path(id, "kallsyms");
    return table || !id->size ? table : kallsyms_read(path, 0, NULL);
}

static bool load_table(struct kernel_symbolizer *symbolizer, const struct kernel_identity *identity,
                       const struct symbol_search *search, GError **error)
{
    if (search->kallsyms) {
        symbolizer->table = kallsyms_read(search->kallsyms, 0, error);
        symbolizer->table_is_of_that_boot = true;
    } else if (is_running_kernel(identity, search)) {
        load_running_table(symbolizer, identity, error);
        symbolizer->table_is_of_that_boot = search_is_of_this_boot(search);
    } else {
        symbolizer->table = table_of_other_kernel(&identity->build_id);
        if (!symbolizer->table)
            fail_as(error, ERROR_MISMATCH, "recorded on another kernel (%s); give its --kallsyms or --vmlinux",
                    identity->release ? identity->release : "of unknown release");
    }
    if (!symbolizer->table)
        return false;

    uint64_t anchor = kallsyms_anchor(symbolizer->table, identity->anchor_symbol);
    if (anchor && identity->anchor_address) {
        symbolizer->table_slide = anchor - identity->anchor_address;
        symbolizer->table_is_of_that_boot &= symbolizer->table_slide == 0;
    } else if (!symbolizer->table_is_of_that_boot) {
        g_clear_pointer(&symbolizer->table, g_bytes_unref);
        return fail(error, "the recording does not say where its kernel was loaded");
    }
    return true;
}

static uint64_t address_of_symbol(const struct elf_image *image, const char *name)
{
    GElf_Shdr section;
    Elf_Data *symbols = elf_getdata(elf_image_section(image, ".symtab", &section), NULL);
    GElf_Sym symbol;
    for (int i = 0; name && gelf_getsym(symbols, i, &symbol); i++)
        if (g_strcmp0(elf_strptr(elf_image_elf(image), section.sh_link, symbol.st_name), name) == 0)
            return symbol.st_value;
    return 0;
}

static bool load_vmlinux(struct kernel_symbolizer *symbolizer, const char *path, const struct kernel_identity *identity,
                         const struct symbol_search *search, enum symbol_detail detail, GError **error)
{
    g_autoptr(elf_image) image = elf_image_open(path, error);
    if (!image)
        return false;
    if (identity->build_id.size && !build_id_equal(&identity->build_id, elf_image_build_id(image)))
        return fail_as(error, ERROR_MISMATCH, "%s: not the kernel that was recorded, whose build id is %s", path,
                       build_id_text(&identity->build_id).hex);
    uint64_t anchor = address_of_symbol(image, identity->anchor_symbol);
    if (!anchor || !identity->anchor_address)
        return fail(error, "%s: cannot tell where it was loaded; give --kallsyms", path);

    symbolizer->vmlinux_slide = anchor - identity->anchor_address;
    symbolizer->vmlinux = g_steal_pointer(&image);
    symbolizer->vmlinux_symbolizer = symbolizer_for_elf_vaddrs(symbolizer->vmlinux, search, detail);
    return true;
}

static bool find_outside_core(struct kernel_symbolizer *symbolizer, uint64_t address, struct kallsyms_symbol *symbol)
{
    if (!symbolizer->table_is_of_that_boot || range_index_find(&symbolizer->moved_modules, address))
        return false;
    bool found = kallsyms_find(symbolizer->table, address, symbol);
    if (found && symbol->owner == KALLSYMS_MODULE)
        return true;
    if (symbolizer->generated_names->len) /* the recording's own list is exact, and does not have it */
        return false;
    if (!symbolizer->table_is_stored)
        return found;
    if (!symbolizer->has_read_fresh_table)
        symbolizer->fresh_table = kallsyms_read(LIVE_KALLSYMS, 0, NULL);
    symbolizer->has_read_fresh_table = true;
    return symbolizer->fresh_table && kallsyms_find(symbolizer->fresh_table, address, symbol);
}

static bool find_symbol(struct kernel_symbolizer *symbolizer, uint64_t address, struct kallsyms_symbol *symbol)
{
    const struct range *generated = range_index_find(&symbolizer->generated, address);
    if (generated) {
        *symbol = (struct kallsyms_symbol){symbolizer->generated_names->pdata[generated->value], generated->start,
                                           KALLSYMS_GENERATED};
        return true;
    }
    if (!symbolizer->table)
        return false;
    if (kallsyms_find(symbolizer->table, address + symbolizer->table_slide, symbol) && symbol->owner == KALLSYMS_CORE) {
        symbol->start -= symbolizer->table_slide;
        return true;
    }
    return !kallsyms_is_in_core(symbolizer->table, address) && find_outside_core(symbolizer, address, symbol);
}

static bool lookup(struct symbolizer *base, uint64_t address, struct symbol_answer *answer)
{
    struct kernel_symbolizer *symbolizer = (struct kernel_symbolizer *)base;
    if (symbolizer->vmlinux &&
        symbolizer_lookup(symbolizer->vmlinux_symbolizer, address + symbolizer->vmlinux_slide, answer)) {
        answer->function_start -= symbolizer->vmlinux_slide;
        return true;
    }
    struct kallsyms_symbol symbol;
    if (!find_symbol(symbolizer, address, &symbol))
        return false;
    symbolizer->frame = (struct source_frame){.function = symbol.name};
    *answer = (struct symbol_answer){&symbolizer->frame, 1, .function_start = symbol.start};
    return true;
}

static void free_symbolizer(struct symbolizer *base)
{
    struct kernel_symbolizer *symbolizer = (struct kernel_symbolizer *)base;
    symbolizer_free(symbolizer->vmlinux_symbolizer);
    elf_image_free(symbolizer->vmlinux);
    g_bytes_unref(symbolizer->table);
    g_bytes_unref(symbolizer->fresh_table);
    range_index_clear(&symbolizer->moved_modules);
    range_index_clear(&symbolizer->generated);
    g_ptr_array_unref(symbolizer->generated_names);
    g_free(symbolizer);
}

static bool load_sources(struct kernel_symbolizer *symbolizer, const struct kernel_identity *identity,
                         const struct symbol_search *search, enum symbol_detail detail, GError **error)
{
    if (search->vmlinux) /* modules still come from the list */
        return load_vmlinux(symbolizer, search->vmlinux, identity, search, detail, error) &&
               (load_table(symbolizer, identity, search, search->kallsyms ? error : NULL) || !search->kallsyms);

    g_autoptr(GError) table_error = NULL;
    if (load_table(symbolizer, identity, search, &table_error))
        return true;
    g_autofree char *installed = debug_file_path(search->symfs ? search->symfs : "", &identity->build_id);
    if (!search->kallsyms && identity->build_id.size &&
        load_vmlinux(symbolizer, installed, identity, search, detail, NULL))
        return true;
    g_propagate_error(error, g_steal_pointer(&table_error));
    return false;
}

struct symbolizer *symbolizer_for_kernel(const struct kernel_identity *identity, const struct symbol_search *search,
                                         enum symbol_detail detail, GError **error)
{
    struct kernel_symbolizer *symbolizer = g_new0(struct kernel_symbolizer, 1);
    symbolizer->base = (struct symbolizer){lookup, free_symbolizer};
    symbolizer->generated_names = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < identity->generated_count; i++) {
        const struct kernel_module *code = &identity->generated[i];
        range_index_add(&symbolizer->generated, code->start, code->start + code->size, i);
        g_ptr_array_add(symbolizer->generated_names, g_strdup(code->name));
    }
    range_index_sort(&symbolizer->generated);
    symbolizer->is_running = search_is_of_this_boot(search) && is_running_kernel(identity, search) &&
                             identity->anchor_address == kernel_running().anchor_address;

    if (load_sources(symbolizer, identity, search, detail, error))
        return &symbolizer->base;
    free_symbolizer(&symbolizer->base);
    return NULL;
}

GBytes *kernel_read_code(struct symbolizer *base, uint64_t address, size_t size, unsigned *elf_machine, GError **error)
{
    const struct kernel_symbolizer *symbolizer = (struct kernel_symbolizer *)base;
    /* The kernel patches itself as it starts, so what runs is better than its file. */
    g_autoptr(GError) live_error = NULL;
    GBytes *live = symbolizer->is_running && !range_index_find(&symbolizer->moved_modules, address)
                       ? kcore_read(address, size, elf_machine, &live_error)
                       : NULL;
    if (live)
        return live;
    size_t available = 0;
    const uint8_t *bytes =
        symbolizer->vmlinux ? elf_image_bytes_at(symbolizer->vmlinux, address + symbolizer->vmlinux_slide, &available)
                            : NULL;
    if (bytes && available >= size) {
        *elf_machine = elf_image_header(symbolizer->vmlinux)->e_machine;
        return g_bytes_new(bytes, size);
    }
    fail(error, "%s",
         live_error ? live_error->message : "it is of a kernel or module that is not the one running here");
    return NULL;
}

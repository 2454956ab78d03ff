#include "formats/perf/symbol_files.h"

static void free_file(void *pointer)
{
    struct symbol_file *file = pointer;
    vec_clear(&file->symbols);
    g_free(file);
}

void symbol_files_init(struct symbol_files *files, struct module_set *modules)
{
    *files = (struct symbol_files){modules, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_file),
                                   modules->modules->len};
}

void symbol_files_clear(struct symbol_files *files)
{
    g_clear_pointer(&files->by_path, g_hash_table_unref);
}

struct symbol_file *symbol_files_find(const struct symbol_files *files, const char *path)
{
    return g_hash_table_lookup(files->by_path, path);
}

struct symbol_file *symbol_files_add(struct symbol_files *files, const char *path)
{
    struct symbol_file *file = symbol_files_find(files, path);
    if (!file)
        g_hash_table_insert(files->by_path, g_strdup(path), file = g_new0(struct symbol_file, 1));
    return file;
}

void symbol_file_add(struct symbol_files *files, struct symbol_file *file, uint64_t address, uint64_t size,
                     struct cursor name)
{
    if (!name.remaining || !*name.next)
        return;
    const char *kept =
        g_string_chunk_insert_len(files->modules->strings, (const char *)name.next, (gssize)name.remaining);
    vec_push(&file->symbols, (struct listed_symbol){address, size, kept});
}

static int compare_symbols(const void *left, const void *right)
{
    return COMPARE(((const struct listed_symbol *)left)->address, ((const struct listed_symbol *)right)->address);
}

void symbol_file_fill_sizes(struct symbol_file *file)
{
    enum {
        LONGEST_FUNCTION = 1 << 18
    };
    vec_sort(&file->symbols, compare_symbols);
    uint64_t end = UINT64_MAX;
    for (size_t i = file->symbols.count; i-- > 0;) {
        struct listed_symbol *symbol = &file->symbols.items[i];
        if (i + 1 < file->symbols.count && symbol[1].address != symbol->address)
            end = symbol[1].address;
        if (!symbol->size)
            symbol->size = MIN(end - symbol->address, LONGEST_FUNCTION);
    }
}

static void give_symbol(struct module *module, const struct listed_symbol *symbol, uint64_t shift)
{
    struct source_frame frame = {.function = symbol->name};
    uint64_t start = symbol->address + shift;
    name_table_add(&module->carried_names, start, MAX(symbol->size, 1), 0,
                   &(struct symbol_answer){&frame, 1, .function_start = start});
}

static void give_all(struct module *module, const struct symbol_file *file, uint64_t shift)
{
    VEC_EACH(symbol, &file->symbols)
        give_symbol(module, symbol, shift);
}

void symbol_files_give_kernel(struct symbol_files *files)
{
    give_all(files->modules->kernel, symbol_files_add(files, KERNEL_MODULE_NAME), 0);
}

/* A loadable module's names are in its own table or, with their final addresses, in the kernel's. */
static void give_kernel_part(struct symbol_files *files, struct module *module, const struct symbol_file *file,
                             const struct file_mapping *mapping)
{
    if (file)
        give_all(module, file, mapping->start + file->code_offset - file->code_address);
    const struct symbol_file *kernel = symbol_files_add(files, KERNEL_MODULE_NAME);
    VEC_EACH(symbol, &kernel->symbols)
        if (symbol->address - mapping->start < mapping->size)
            give_symbol(module, symbol, 0);
}

void symbol_files_give(struct symbol_files *files, const struct file_mapping *mapping)
{
    GPtrArray *modules = files->modules->modules;
    for (; files->modules_served < modules->len; files->modules_served++) {
        struct module *module = modules->pdata[files->modules_served];
        const struct symbol_file *file = symbol_files_find(files, module->identity.path);
        if (module->kind == MODULE_KERNEL)
            give_kernel_part(files, module, file, mapping);
        else if (file && module->kind == MODULE_GENERATED)
            give_all(module, file, 0);
        else if (file)
            give_all(module, file,
                     (file->has_code_offset ? file->code_offset : mapping->file_offset) - file->code_address);
    }
}

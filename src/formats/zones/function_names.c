#include "formats/zones/function_names.h"

#include "base/error.h"
#include "base/file.h"
#include "formats/zones/writer.h"
#include "symbols/demangle.h"
#include "symbols/symbolizer.h"

#include <sys/utsname.h>

struct opened_module {
    struct elf_image *image; /* NULL if it is missing */
    struct symbolizer *symbolizer;
};

static void close_module(void *item)
{
    struct opened_module *module = item;
    symbolizer_free(module->symbolizer);
    elf_image_free(module->image);
    g_free(module);
}

struct build_id zone_build_id(const char *hex)
{
    return build_id_take_hex(&hex);
}

static struct opened_module *open_module(struct zone_contents *contents, const struct zone_name *name,
                                         const struct symbol_search *search)
{
    struct opened_module *module = g_new0(struct opened_module, 1);
    g_autoptr(GError) problem = NULL;
    module->image =
        binary_find(search, &(struct binary_identity){name->text, zone_build_id(name->file), 0, 0}, &problem);
    if (module->image) {
        module->symbolizer = symbolizer_for_elf(module->image, name->text, search, DETAIL_FUNCTIONS, true);
        return module;
    }
    g_autofree char *message = g_strdup_printf("The functions of %s have no names", name->text);
    vec_push(&contents->notes, (struct caveat){"missing_binary", g_string_chunk_insert(contents->strings, message),
                                               g_string_chunk_insert(contents->strings, problem->message),
                                               "give the root of a copy with --symfs"});
    return module;
}

static const char *function_at(const struct opened_module *module, uint64_t elf_vaddr)
{
    size_t size;
    const uint8_t *code = module->image ? elf_image_bytes_at(module->image, elf_vaddr, &size) : NULL;
    if (!code)
        return NULL;
    const uint8_t *file = g_bytes_get_data(elf_image_bytes(module->image), NULL);
    struct symbol_answer answer;
    return symbolizer_lookup(module->symbolizer, (uint64_t)(code - file), &answer)
               ? answer.frames[answer.frame_count - 1].function
               : NULL;
}

struct symbol_search zone_symbol_search(const struct zone_contents *contents, const struct symbol_search *given)
{
    struct utsname here;
    uname(&here);
    struct symbol_search search = *given;
    search.same_machine = g_strcmp0(contents->facts.host, here.nodename) == 0;
    search.has_only_paths = true;
    search.recorded_real_ns =
        contents->real_ns + (MAX(contents->ending.time_ns, contents->start_ns) - contents->start_ns);
    return search;
}

void zone_name_functions(struct zone_contents *contents, const struct symbol_search *given,
                         void (*named)(void *context, uint32_t number, const struct zone_name *name), void *context)
{
    struct symbol_search search = zone_symbol_search(contents, given);

    g_autoptr(GHashTable) modules = g_hash_table_new_full(NULL, NULL, NULL, close_module);
    VEC_EACH(name, &contents->names) {
        if (name->kind != ZONE_NAME_FUNCTION || *name->text || name->line >= contents->names.count)
            continue;
        struct zone_name *module_name = &contents->names.items[name->line];
        if (module_name->kind != ZONE_NAME_MODULE)
            continue;
        if (!g_hash_table_contains(modules, module_name))
            g_hash_table_insert(modules, module_name, open_module(contents, module_name, &search));
        const char *function = function_at(g_hash_table_lookup(modules, module_name), name->value);
        if (!function)
            continue;
        g_autofree char *demangled = demangle(function);
        name->text = g_string_chunk_insert(contents->strings, demangled ? demangled : function);
        if (named)
            named(context, (uint32_t)(name - contents->names.items), name);
    }
}

static void rewrite(void *writer, uint32_t number, const struct zone_name *name)
{
    zone_rewrite_name(writer, number, name);
}

bool zone_file_add_function_names(int fd, GError **error)
{
    g_autoptr(GBytes) bytes = file_map_read_only(fd, error);
    g_auto(zone_contents) contents = {0};
    if (!bytes || !zone_contents_read(&contents, &(struct input){.bytes = bytes, .is_mapped = true}, error))
        return false;
    struct zone_writer *writer = zone_writer_new(&(struct zone_writer_settings){.fd = fd, .appends = true});
    if (writer) {
        zone_name_functions(&contents, &(struct symbol_search){0}, rewrite, writer);
        errno = zone_writer_flush(writer);
    }
    bool is_written = (writer && !errno) || fail_errno(error, "cannot add the names of functions");
    zone_writer_free(writer);
    return is_written;
}

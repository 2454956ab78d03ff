#include "symbols/debug_file.h"

#include "base/vec.h"
#include "symbols/debuginfod.h"
#include "symbols/store.h"

#include <elfutils/libdwelf.h>
#include <libdeflate.h>
#include <lzma.h>

#define DEBUG_DIRECTORY "/usr/lib/debug"

enum {
    EMBEDDED_SIZE_LIMIT = 256 << 20,
    EMBEDDED_STEP = 1 << 20
};

bool elf_has_dwarf(const struct elf_image *image)
{
    GElf_Shdr section;
    return elf_image_section(image, ".debug_info", &section) || elf_image_section(image, ".zdebug_info", &section);
}

bool elf_has_symtab(const struct elf_image *image)
{
    GElf_Shdr section;
    return elf_image_section(image, ".symtab", &section) != NULL;
}

char *debug_file_path(const char *root, const struct build_id *id)
{
    struct build_id_text text = build_id_text(id);
    return g_strdup_printf("%s" DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", root, text.hex, text.hex + 2);
}

static void add_paths_by_id(GPtrArray *paths, const struct build_id *id, const char *symfs)
{
    struct build_id_text text = build_id_text(id);
    if (symfs) {
        g_ptr_array_add(paths, debug_file_path(symfs, id));
        g_ptr_array_add(paths, g_strdup_printf("%s/.build-id/%.2s/%s.debug", symfs, text.hex, text.hex + 2));
    }
    g_ptr_array_add(paths, debug_file_path("", id));
    g_ptr_array_add(paths, store_path(id, STORE_BINARY));
    g_ptr_array_add(paths, perf_store_path(id, "debug"));
    g_ptr_array_add(paths, perf_store_path(id, "elf"));
    g_ptr_array_add(paths, g_build_filename(g_get_user_cache_dir(), "debuginfod_client", text.hex, "debuginfo", NULL));
}

/* The places where GDB looks for a debug link. */
static void add_paths_beside(GPtrArray *paths, const char *root, const char *binary_path, const char *name)
{
    g_autofree char *directory = g_path_get_dirname(binary_path);
    g_ptr_array_add(paths, g_build_filename(root, directory, name, NULL));
    g_ptr_array_add(paths, g_build_filename(root, directory, ".debug", name, NULL));
    g_ptr_array_add(paths, g_build_filename(root, DEBUG_DIRECTORY, directory, name, NULL));
}

static void add_paths_by_name(GPtrArray *paths, const struct elf_image *image, const char *name,
                              const struct debug_search *search)
{
    if (search->recorded_path && search->symfs)
        add_paths_beside(paths, search->symfs, search->recorded_path, name);
    if (search->recorded_path)
        add_paths_beside(paths, "", search->recorded_path, name);
    if (g_strcmp0(search->recorded_path, elf_image_path(image)) != 0)
        add_paths_beside(paths, "", elf_image_path(image), name);
}

static bool is_debug_file_of(const struct elf_image *candidate, const struct build_id *id, uint32_t link_checksum)
{
    if (id->size)
        return build_id_equal(elf_image_build_id(candidate), id);
    size_t size;
    const void *bytes = g_bytes_get_data(elf_image_bytes(candidate), &size);
    return libdeflate_crc32(0, bytes, size) == link_checksum;
}

struct elf_image *debug_file_find(const struct elf_image *image, const struct debug_search *search)
{
    const struct build_id *id = elf_image_build_id(image);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    if (id->size)
        add_paths_by_id(paths, id, search->symfs);
    GElf_Word checksum = 0;
    const char *link = dwelf_elf_gnu_debuglink(elf_image_elf(image), &checksum);
    if (link)
        add_paths_by_name(paths, image, link, search);
    if (id->size && search->recorded_path) { /* an unstripped copy, or a debug file that nothing links to */
        g_autofree char *name = g_path_get_basename(search->recorded_path);
        g_autofree char *debug_name = g_strconcat(name, ".debug", NULL);
        add_paths_by_name(paths, image, name, search);
        add_paths_by_name(paths, image, debug_name, search);
    }

    g_autoptr(elf_image) symbols_only = NULL;
    for (size_t i = 0; i < paths->len; i++) {
        g_autoptr(elf_image) candidate = elf_image_open(paths->pdata[i], NULL);
        if (!candidate || !is_debug_file_of(candidate, id, checksum))
            continue;
        if (elf_has_dwarf(candidate))
            return g_steal_pointer(&candidate);
        if (!symbols_only && elf_has_symtab(candidate) && !elf_has_symtab(image))
            symbols_only = g_steal_pointer(&candidate);
    }
    struct elf_image *downloaded = search->may_download ? debuginfod_fetch(id, DEBUGINFOD_DEBUGINFO) : NULL;
    return downloaded ? downloaded : g_steal_pointer(&symbols_only);
}

struct elf_image *debug_file_find_shared(const struct elf_image *debug_image, const char *name,
                                         const struct build_id *id, const struct debug_search *search)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    if (g_path_is_absolute(name)) {
        if (search->symfs)
            g_ptr_array_add(paths, g_build_filename(search->symfs, name, NULL));
        g_ptr_array_add(paths, g_strdup(name));
    } else {
        /* The name is relative to the real file, and the entries of .build-id are often links. */
        g_autofree char *real_path = realpath(elf_image_path(debug_image), NULL);
        if (real_path)
            add_paths_beside(paths, "", real_path, name);
        add_paths_by_name(paths, debug_image, name, search);
    }
    add_paths_by_id(paths, id, search->symfs);

    for (size_t i = 0; i < paths->len; i++) {
        g_autoptr(elf_image) candidate = elf_image_open(paths->pdata[i], NULL);
        if (candidate && build_id_equal(elf_image_build_id(candidate), id))
            return g_steal_pointer(&candidate);
    }
    return search->may_download ? debuginfod_fetch(id, DEBUGINFOD_DEBUGINFO) : NULL;
}

struct elf_image *debug_file_find_package(const struct elf_image *debug_image, const struct debug_search *search)
{
    g_autofree char *program = g_path_get_basename(search->recorded_path ?: elf_image_path(debug_image));
    g_autofree char *name = g_strconcat(program, ".dwp", NULL);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    add_paths_by_name(paths, debug_image, name, search);
    struct elf_image *package = NULL;
    for (size_t i = 0; !package && i < paths->len; i++)
        package = elf_image_open(paths->pdata[i], NULL);
    return package;
}

struct elf_image *debug_file_embedded(const struct elf_image *image)
{
    GElf_Shdr section;
    Elf_Data *packed = elf_rawdata(elf_image_section(image, ".gnu_debugdata", &section), NULL);
    lzma_stream stream = LZMA_STREAM_INIT;
    if (!packed || lzma_stream_decoder(&stream, EMBEDDED_SIZE_LIMIT, 0) != LZMA_OK)
        return NULL;

    VEC(uint8_t) file = {0};
    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    lzma_ret status = LZMA_OK;
    while (status == LZMA_OK && file.count < EMBEDDED_SIZE_LIMIT) {
        vec_reserve(&file, file.count + EMBEDDED_STEP);
        stream.next_out = file.items + file.count;
        stream.avail_out = file.capacity - file.count;
        status = lzma_code(&stream, LZMA_FINISH);
        file.count = stream.total_out;
    }
    lzma_end(&stream);
    g_autoptr(GBytes) bytes = g_bytes_new_take(file.items, file.count);
    return status == LZMA_STREAM_END ? elf_image_from_bytes(bytes, elf_image_path(image), NULL) : NULL;
}

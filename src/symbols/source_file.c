#include "symbols/source_file.h"

#include "base/clock.h"
#include "base/file.h"

#include <sys/stat.h>

enum {
    TAB_WIDTH = 4,
    LARGEST_SOURCE = 256 << 20,
};

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static GPtrArray *split_lines(const char *text, size_t size)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) line = g_string_new(NULL);
    bool has_mark = size >= strlen(BYTE_ORDER_MARK) && memcmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0;
    for (size_t i = has_mark ? strlen(BYTE_ORDER_MARK) : 0; i < size; i++) {
        /* Compilers end a line at a lone CR too. */
        bool ends_line = text[i] == '\n' || (text[i] == '\r' && (i + 1 == size || text[i + 1] != '\n'));
        g_string_append_c(line, g_ascii_isspace(text[i]) || !text[i] ? ' ' : text[i]);
        while (text[i] == '\t' && line->len % TAB_WIDTH)
            g_string_append_c(line, ' ');
        if (ends_line || i + 1 == size) {
            g_ptr_array_add(lines, g_strdup(g_strchomp(line->str)));
            g_string_truncate(line, 0);
        }
    }
    return lines;
}

/* Takes over `path`. */
static struct source_file *open_source(char *path)
{
    g_autofree char *owned = path;
    AUTO_FD int fd = file_open_regular(path, NULL);
    struct stat status;
    g_autoptr(GBytes) bytes =
        fd >= 0 && fstat(fd, &status) == 0 && status.st_size <= LARGEST_SOURCE ? file_map_read_only(fd, NULL) : NULL;
    if (!bytes)
        return NULL;
    struct source_file *file = g_new(struct source_file, 1);
    *file = (struct source_file){g_steal_pointer(&owned),
                                 (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status.st_mtim.tv_nsec,
                                 split_lines(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes))};
    return file;
}

static struct source_file *open_mapped(const char *map, const char *path)
{
    const char *to = strchr(map, '=') + 1;
    size_t length = (size_t)(to - 1 - map);
    while (length && map[length - 1] == '/')
        length--;
    bool applies = strncmp(path, map, length) == 0 && (!length || path[length] == '/' || !path[length]);
    return applies ? open_source(g_build_filename(to, path + length, NULL)) : NULL;
}

/* The longest ending first. */
static struct source_file *open_under(const char *root, const char *path)
{
    struct source_file *file = NULL;
    for (const char *ending = path; ending && *ending && !file; ending = strchr(ending + 1, '/'))
        file = open_source(g_build_filename(root, ending, NULL));
    return file;
}

struct source_file *source_file_find(const struct source_search *search, const char *recorded_path)
{
    struct source_file *file = NULL;
    for (char **map = search->maps; map && *map && !file; map++)
        file = open_mapped(*map, recorded_path);
    for (char **root = search->roots; root && *root && !file; root++)
        file = open_under(*root, recorded_path);
    if (!file && search->symfs)
        file = open_source(g_build_filename(search->symfs, recorded_path, NULL));
    return file ? file : open_source(g_strdup(recorded_path));
}

void source_file_free(struct source_file *file)
{
    if (!file)
        return;
    g_free(file->path);
    g_ptr_array_unref(file->lines);
    g_free(file);
}

unsigned path_common_ending(const char *path, const char *other)
{
    unsigned parts = 0;
    size_t i = strlen(path);
    size_t j = strlen(other);
    while (i && j && path[i - 1] == other[j - 1]) {
        i--;
        j--;
        parts += path[i] != '/' && (!i || path[i - 1] == '/') && (!j || other[j - 1] == '/');
    }
    return parts;
}

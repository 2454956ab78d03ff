#include "symbols/source_file.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text_lines.h"

#include <sys/stat.h>

enum {
    TAB_WIDTH = 4,
    LARGEST_SOURCE = 256 << 20,
};

/* Compilers end a line at a lone CR too. */
static void find_lines(struct source_file *file)
{
    size_t size;
    const char *text = g_bytes_get_data(file->bytes, &size);
    bool has_returns = size && memchr(text, '\r', size);
    for (size_t start = 0; start < size;) {
        const char *end = has_returns ? NULL : memchr(text + start, '\n', size - start);
        for (const char *at = text + start; has_returns && !end && at < text + size; at++)
            if (*at == '\n' || (*at == '\r' && (at + 1 == text + size || at[1] != '\n')))
                end = at;
        start = end ? (size_t)(end + 1 - text) : size;
        vec_push(&file->line_ends, (uint32_t)start);
    }
}

const char *source_file_line(const struct source_file *file, uint32_t line)
{
    if (!file || !line || line > file->line_ends.count)
        return NULL;
    const char *text = g_bytes_get_data(file->bytes, NULL);
    size_t start = line > 1 ? file->line_ends.items[line - 2] : 0;
    size_t end = file->line_ends.items[line - 1];
    start = start ? start : byte_order_mark_length(text, end);
    g_string_truncate(file->line, 0);
    for (size_t i = start; i < end; i++) {
        g_string_append_c(file->line, g_ascii_isspace(text[i]) || !text[i] ? ' ' : text[i]);
        while (text[i] == '\t' && file->line->len % TAB_WIDTH)
            g_string_append_c(file->line, ' ');
    }
    return g_strchomp(file->line->str);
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
                                 g_steal_pointer(&bytes), .line = g_string_new(NULL)};
    find_lines(file);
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
    g_bytes_unref(file->bytes);
    vec_clear(&file->line_ends);
    g_string_free(file->line, TRUE);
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

bool is_system_header(const char *path)
{
    return g_str_has_prefix(path, "/usr/include/") || g_str_has_prefix(path, "/usr/lib/") ||
           g_str_has_prefix(path, "/rustc/");
}

#include "symbols/store.h"

#include "base/error.h"
#include "base/file.h"
#include "base/vec.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DEFAULT_LIMIT_MB = 2048
};

static uint64_t limit_bytes(void)
{
    const char *setting = g_getenv("HOTLENS_STORE_MB");
    guint64 megabytes = DEFAULT_LIMIT_MB;
    if (setting)
        g_ascii_string_to_unsigned(setting, 10, 0, UINT32_MAX, &megabytes, NULL);
    return megabytes << 20;
}

char *store_directory(void)
{
    /* Under `sudo -E`, folders made in the user's home would lock the user out of them. */
    const char *cache = g_get_user_cache_dir();
    struct stat home;
    if (geteuid() == 0 && g_str_has_prefix(cache, g_get_home_dir()) && stat(g_get_home_dir(), &home) == 0 &&
        home.st_uid != 0)
        cache = "/root/.cache";
    return g_build_filename(cache, "hotlens", "store", NULL);
}

char *store_path(const struct build_id *id, const char *kind)
{
    struct build_id padded = *id; /* as old perf pads it, so that both forms find the entry */
    padded.size = BUILD_ID_MAX;
    g_autofree char *directory = store_directory();
    return g_strdup_printf("%s/%s.%s", directory, build_id_text(&padded).hex, kind);
}

/* Entries are believed by name, so no one else may be able to put them there. */
static bool is_private(const char *directory)
{
    struct stat status;
    return stat(directory, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

GBytes *store_get(const struct build_id *id, const char *kind)
{
    g_autofree char *directory = store_directory();
    g_autofree char *path = store_path(id, kind);
    AUTO_FD int fd = id->size && is_private(directory) ? file_open_regular(path, NULL) : -1;
    if (fd < 0)
        return NULL;
    futimens(fd, NULL);
    return file_map(fd, NULL);
}

static bool holds_build_id(GBytes *contents, const struct build_id *id)
{
    g_autoptr(elf_image) image = contents ? elf_image_from_bytes(contents, "", NULL) : NULL;
    return image && build_id_equal(elf_image_build_id(image), id);
}

/* The contents map a file that a build may be overwriting, so check the copy, and that the source is still the same. */
static bool verify_binary(int fd, GBytes *source, const struct build_id *id, GError **error)
{
    g_autoptr(GBytes) copy = file_map(fd, NULL);
    return (holds_build_id(copy, id) && holds_build_id(source, id)) ||
           fail_as(error, ERROR_MISMATCH, "the file changed while it was copied");
}

static void trim(void);

bool store_put(const struct build_id *id, const char *kind, GBytes *contents, GError **error)
{
    size_t size;
    const void *bytes = g_bytes_get_data(contents, &size);
    if (!id->size)
        return fail(error, "the file has no build id");
    if (size > limit_bytes() / 2)
        return fail(error, "the file would fill over half of the store; raise HOTLENS_STORE_MB");
    g_autofree char *directory = store_directory();
    if (g_mkdir_with_parents(directory, 0700) != 0)
        return fail_errno(error, "%s", directory);
    if (!is_private(directory))
        return fail_as(error, ERROR_DENIED, "%s: another user may write to it", directory);

    g_autofree char *path = store_path(id, kind);
    g_autofree char *draft = g_strconcat(path, ".XXXXXX", NULL);
    AUTO_FD int fd = g_mkstemp_full(draft, O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        return fail_errno(error, "%s", directory);
    bool stored = (file_write_at(fd, bytes, size, 0) || fail_errno(error, "%s", path)) &&
                  (strcmp(kind, STORE_BINARY) != 0 || verify_binary(fd, contents, id, error)) &&
                  (rename(draft, path) == 0 || fail_errno(error, "%s", path));
    if (stored)
        trim();
    else
        unlink(draft);
    return stored;
}

bool store_keep(GBytes *contents, const struct build_id *id, GError **error)
{
    /* Stripping keeps the id, so of two files the larger knows more. */
    g_autoptr(GBytes) kept = store_get(id, STORE_BINARY);
    if (kept && g_bytes_get_size(kept) >= g_bytes_get_size(contents) && holds_build_id(kept, id))
        return true;
    return store_put(id, STORE_BINARY, contents, error);
}

static GMutex promise_lock;
static GHashTable *promises; /* a GDestroyNotify for each writer */

static void finish_promise(void *writer, void *finish, G_GNUC_UNUSED void *unused)
{
    ((GDestroyNotify)finish)(writer);
}

static void finish_all(void)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&promise_lock);
    g_hash_table_foreach(promises, finish_promise, NULL);
    g_hash_table_remove_all(promises);
}

void store_promise(void *writer, GDestroyNotify finish)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&promise_lock);
    if (!promises) {
        promises = g_hash_table_new(NULL, NULL);
        atexit(finish_all);
    }
    g_hash_table_insert(promises, writer, (void *)finish);
}

void store_finish(void *writer)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&promise_lock);
    void *finish;
    if (promises && g_hash_table_steal_extended(promises, writer, NULL, &finish))
        finish_promise(writer, finish, NULL);
}

struct entry {
    char *path;
    uint64_t size;
    struct timespec used;
};

static int compare_most_recent_first(const void *left, const void *right)
{
    const struct timespec *a = &((const struct entry *)left)->used;
    const struct timespec *b = &((const struct entry *)right)->used;
    return a->tv_sec != b->tv_sec ? COMPARE(b->tv_sec, a->tv_sec) : COMPARE(b->tv_nsec, a->tv_nsec);
}

static void trim(void)
{
    g_autofree char *directory = store_directory();
    g_autoptr(GDir) listing = is_private(directory) ? g_dir_open(directory, 0, NULL) : NULL;
    if (!listing)
        return;
    VEC(struct entry) entries = {0};
    for (const char *name = g_dir_read_name(listing); name; name = g_dir_read_name(listing)) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        struct stat status;
        if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
            vec_push(&entries, (struct entry){g_steal_pointer(&path), (uint64_t)status.st_size, status.st_mtim});
    }
    vec_sort(&entries, compare_most_recent_first);

    uint64_t limit = limit_bytes();
    uint64_t total = 0;
    VEC_EACH(entry, &entries) {
        total += entry->size;
        if (total > limit)
            unlink(entry->path);
        g_free(entry->path);
    }
    vec_clear(&entries);
}

/* Adding trims too, so only a limit that was lowered can be exceeded now; and a look at every entry is slow. */
void store_trim(void)
{
    if (g_getenv("HOTLENS_STORE_MB"))
        trim();
}

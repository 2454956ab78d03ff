#include "symbols/debuginfod.h"

#include "base/clock.h"
#include "base/file.h"

#include <dlfcn.h>
#include <stdatomic.h>

enum {
    DEFAULT_STALL_SECONDS = 5,
    DOWNLOAD_SECONDS = 120
};

/* The library brings in curl and TLS, which take longer to load than a whole report, so it is loaded on demand. */
struct library {
    void *(*begin)(void);
    void (*end)(void *client);
    void (*set_progressfn)(void *client, int (*progress)(void *client, long done, long total));
    int (*find[2])(void *client, const unsigned char *id, int id_size, char **path);
};

struct download {
    uint64_t started_ns;
    uint64_t progressed_ns;
    uint64_t stall_limit_ns;
    long bytes;
};

static _Thread_local struct download download;
static atomic_bool timed_out; /* then no other module waits for the same servers */

static void *load_library(G_GNUC_UNUSED void *unused)
{
    static struct library library;
    void *handle = dlopen("libdebuginfod.so.1", RTLD_NOW);
    if (!handle)
        return NULL;
    library.begin = dlsym(handle, "debuginfod_begin");
    library.end = dlsym(handle, "debuginfod_end");
    library.set_progressfn = dlsym(handle, "debuginfod_set_progressfn");
    library.find[DEBUGINFOD_EXECUTABLE] = dlsym(handle, "debuginfod_find_executable");
    library.find[DEBUGINFOD_DEBUGINFO] = dlsym(handle, "debuginfod_find_debuginfo");
    return &library;
}

static int should_give_up(G_GNUC_UNUSED void *client, long done, long total)
{
    uint64_t now_ns = clock_now_ns();
    if (total > 0 && done > download.bytes) { /* with no total, `done` only counts the calls */
        download.bytes = done;
        download.progressed_ns = now_ns;
    }
    bool late = now_ns - download.progressed_ns > download.stall_limit_ns ||
                now_ns - download.started_ns > MAX(DOWNLOAD_SECONDS * NS_PER_SECOND, download.stall_limit_ns);
    if (late)
        timed_out = true;
    return late;
}

static uint64_t stall_limit_ns(void)
{
    const char *setting = g_getenv("DEBUGINFOD_TIMEOUT");
    guint64 seconds = DEFAULT_STALL_SECONDS;
    if (setting)
        g_ascii_string_to_unsigned(setting, 10, 1, UINT32_MAX, &seconds, NULL);
    return seconds * NS_PER_SECOND;
}

struct elf_image *debuginfod_fetch(const struct build_id *id, enum debuginfod_file file)
{
    static GOnce once = G_ONCE_INIT;
    const char *urls = g_getenv("DEBUGINFOD_URLS");
    if (!urls || !urls[strspn(urls, " ")] || !id->size || timed_out)
        return NULL;
    const struct library *library = g_once(&once, load_library, NULL);
    void *client = library ? library->begin() : NULL;
    if (!client)
        return NULL;

    uint64_t now_ns = clock_now_ns();
    download = (struct download){.started_ns = now_ns, .progressed_ns = now_ns, .stall_limit_ns = stall_limit_ns()};
    library->set_progressfn(client, should_give_up);
    g_autofree char *path = NULL;
    AUTO_FD int fd = library->find[file](client, id->bytes, id->size, &path);
    library->end(client);

    g_autoptr(elf_image) image = fd >= 0 ? elf_image_from_fd(fd, path, NULL) : NULL;
    return image && build_id_equal(elf_image_build_id(image), id) ? g_steal_pointer(&image) : NULL;
}

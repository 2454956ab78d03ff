/* Writes the gauges of gpu_load.c into a trace. */
#include "trace/gpu_load.h"

enum {
    POLL_NS = 100 * 1000 * 1000
};

struct poller {
    struct gpu_load *load;
    GHashTable *names; /* their numbers in the file */
    struct zone_writer *writer;
    struct zone_stream stream;
    pid_t pid;
    uint64_t now_ns;
    bool is_asked_for;
};

static bool start(void *context, struct zone_writer *writer, pid_t pid, GError **error)
{
    (void)error;
    struct poller *poller = context;
    poller->writer = writer;
    poller->pid = pid;
    return true;
}

static void write_gauge(void *context, const char *name, double value)
{
    struct poller *poller = context;
    if (!g_hash_table_size(poller->names))
        zone_write_thread(poller->writer, &poller->stream,
                          &(struct zone_thread_facts){.pid = poller->pid, .name = "GPU load", .process = ""});
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(poller->names, name));
    if (!number) {
        const char *space = strrchr(name, ' ');
        g_autofree char *text = g_strndup(name, space - name);
        number = zone_write_name(poller->writer,
                                 &(struct zone_name){.kind = ZONE_NAME_GAUGE, .text = text, .file = space + 1});
        g_hash_table_insert(poller->names, g_strdup(name), GUINT_TO_POINTER(number));
    }
    zone_write_gauge(poller->writer, &poller->stream, poller->now_ns, number, value);
}

static void poll_load(void *context, struct zone_writer *writer, uint64_t now_ns)
{
    (void)writer;
    struct poller *poller = context;
    poller->now_ns = now_ns;
    gpu_load_poll(poller->load, poller->pid, now_ns, write_gauge, poller);
}

static void finish(void *context, struct zone_writer *writer)
{
    const struct poller *poller = context;
    if (poller->is_asked_for && !g_hash_table_size(poller->names))
        zone_write_note(writer, "no_gpu_load", "The GPU's load was not recorded",
                        "the command opened no DRM device that reports its use, and there is no amdgpu device",
                        "NVIDIA's driver and software renderers report none; --gl gives GPU time from timer queries");
}

static void poller_free(void *context)
{
    struct poller *poller = context;
    gpu_load_free(poller->load);
    g_hash_table_unref(poller->names);
    g_free(poller);
}

struct trace_source gpu_load_source(bool is_asked_for)
{
    const char *root = g_getenv("HOTLENS_SYSROOT");
    struct poller *poller = g_new0(struct poller, 1);
    poller->load = gpu_load_new(root && *root ? root : "/");
    poller->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    poller->is_asked_for = is_asked_for;
    return (struct trace_source){start, poll_load, POLL_NS, finish, poller_free, poller};
}

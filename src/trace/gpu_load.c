#include "trace/gpu_load.h"

#include <glob.h>

/* An engine's counters only grow, but may seem to step back for a while. So the largest value is kept. */
struct gpu_load {
    char *root;
    GHashTable *clients; /* by device and id: the counters, as doubles by key */
    GTree *gauges;       /* doubles by name, summed over the clients of one poll */
    uint64_t polled_ns;
};

static GHashTable *table_new(GDestroyNotify free_value)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_value);
}

static int compare_names(const void *a, const void *b, void *unused)
{
    (void)unused;
    return strcmp(a, b);
}

struct gpu_load *gpu_load_new(const char *root)
{
    struct gpu_load *load = g_new0(struct gpu_load, 1);
    load->root = g_strdup(root);
    load->clients = table_new((GDestroyNotify)g_hash_table_unref);
    load->gauges = g_tree_new_full(compare_names, NULL, g_free, g_free);
    return load;
}

void gpu_load_free(struct gpu_load *load)
{
    g_free(load->root);
    g_hash_table_unref(load->clients);
    g_tree_unref(load->gauges);
    g_free(load);
}

/* The paths that match under the root. */
G_GNUC_PRINTF(2, 3) static char **matches(const struct gpu_load *load, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *relative = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *pattern = g_build_filename(load->root, relative, NULL);
    glob_t found;
    char **paths = glob(pattern, 0, NULL, &found) == 0 ? g_strdupv(found.gl_pathv) : g_new0(char *, 1);
    globfree(&found);
    return paths;
}

/* Empty if it cannot be read: processes end, and devices go to sleep. */
static char *contents(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : g_strdup("");
}

static void add_to_gauge(struct gpu_load *load, const char *device, const char *part, const char *unit, double value)
{
    char *name = g_strdup_printf("GPU %s %s %s", device, part, unit);
    const double *sum = g_tree_lookup(load->gauges, name);
    value += sum ? *sum : 0;
    g_tree_insert(load->gauges, name, g_memdup2(&value, sizeof value));
}

static GHashTable *read_fields(const char *text)
{
    GHashTable *fields = table_new(g_free);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    for (char **line = lines; *line; line++) {
        char *colon = strchr(*line, ':');
        if (colon)
            g_hash_table_insert(fields, g_strndup(*line, colon - *line), g_strdup(g_strstrip(colon + 1)));
    }
    return fields;
}

/* In bytes, hertz, nanoseconds or cycles; 0 if the field is missing. */
static double number(GHashTable *fields, const char *prefix, const char *name)
{
    static const struct {
        const char *name;
        double factor;
    } units[] = {{" KiB", 1 << 10}, {" MiB", 1 << 20}, {" KHz", 1e3}, {" MHz", 1e6}};
    g_autofree char *key = g_strconcat(prefix, name, NULL);
    const char *text = g_hash_table_lookup(fields, key);
    char *unit = "";
    double value = text ? (double)g_ascii_strtoull(text, &unit, 10) : 0;
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (strcmp(unit, units[i].name) == 0)
            value *= units[i].factor;
    return value;
}

struct client {
    const char *device;
    GHashTable *fields, *counters;
    double elapsed_ns; /* 0 when it is first seen */
};

static double growth(const struct client *client, const char *prefix, const char *engine)
{
    char *key = g_strconcat(prefix, engine, NULL);
    const double *kept = g_hash_table_lookup(client->counters, key);
    double before = kept ? *kept : 0; /* amdgpu leaves out the engines that have not been used */
    double now = MAX(before, number(client->fields, prefix, engine));
    g_hash_table_insert(client->counters, key, g_memdup2(&now, sizeof now));
    return now - before;
}

static void add_engine(struct gpu_load *load, const struct client *client, const char *engine, double busy, double span)
{
    double capacity = MAX(1, number(client->fields, "drm-engine-capacity-", engine));
    if (client->elapsed_ns && span > 0)
        add_to_gauge(load, client->device, engine, "%", 100 * busy / span / capacity);
}

static const char *after(const char *text, const char *prefix)
{
    return g_str_has_prefix(text, prefix) ? text + strlen(prefix) : NULL;
}

static bool has_field(const struct client *client, const char *prefix, const char *name)
{
    g_autofree char *key = g_strconcat(prefix, name, NULL);
    return g_hash_table_contains(client->fields, key);
}

static void add_field(struct gpu_load *load, const struct client *client, const char *key)
{
    const char *engine = after(key, "drm-engine-");
    const char *cycled = after(key, "drm-cycles-");
    const char *region = after(key, "drm-resident-");
    const char *old_region = after(key, "drm-memory-");
    if (engine && !after(engine, "capacity-")) {
        add_engine(load, client, engine, growth(client, "drm-engine-", engine), client->elapsed_ns);
    } else if (cycled && !has_field(client, "drm-engine-", cycled)) {
        double span = has_field(client, "drm-total-cycles-", cycled)
                          ? growth(client, "drm-total-cycles-", cycled)
                          : number(client->fields, "drm-maxfreq-", cycled) * client->elapsed_ns / 1e9;
        add_engine(load, client, cycled, growth(client, "drm-cycles-", cycled), span);
    } else if (region || (old_region && !has_field(client, "drm-resident-", old_region))) {
        add_to_gauge(load, client->device, region ? region : old_region, "MiB",
                     number(client->fields, key, "") / (1 << 20));
    }
}

struct round {
    GHashTable *clients;
    double elapsed_ns;
};

static void read_client(struct gpu_load *load, struct round *round, const char *path)
{
    g_autofree char *text = contents(path, NULL);
    g_autoptr(GHashTable) fields = read_fields(text);
    const char *driver = g_hash_table_lookup(fields, "drm-driver");
    const char *address = g_hash_table_lookup(fields, "drm-pdev");
    const char *id = g_hash_table_lookup(fields, "drm-client-id");
    if (!driver)
        return;
    struct client client = {address ? address : driver, fields, NULL, 0};
    /* Duplicated and inherited descriptors are one client. */
    g_autofree char *name = g_strjoin(" ", client.device, id ? id : path, NULL);
    if (g_hash_table_contains(round->clients, name))
        return;
    GHashTable *known = g_hash_table_lookup(load->clients, name);
    client.counters = known ? g_hash_table_ref(known) : table_new(g_free);
    client.elapsed_ns = known ? round->elapsed_ns : 0;
    g_hash_table_insert(round->clients, g_steal_pointer(&name), client.counters);
    g_autofree const char **keys = (const char **)g_hash_table_get_keys_as_array(fields, NULL);
    for (const char **key = keys; *key; key++)
        add_field(load, &client, *key);
}

static void read_process(struct gpu_load *load, struct round *round, int pid)
{
    g_auto(GStrv) descriptors = matches(load, "proc/%d/fd/*", pid);
    for (char **descriptor = descriptors; *descriptor; descriptor++) {
        g_autofree char *target = g_file_read_link(*descriptor, NULL);
        if (target && g_str_has_prefix(target, "/dev/dri/")) {
            g_autofree char *path = g_strdup_printf("%s/proc/%d/fdinfo%s", load->root, pid, strrchr(*descriptor, '/'));
            read_client(load, round, path);
        }
    }
    g_auto(GStrv) tasks = matches(load, "proc/%d/task/*", pid);
    for (char **task = tasks; *task; task++) {
        g_autofree char *children = contents(*task, "children");
        char *next = children;
        for (long child; (child = strtol(next, &next, 10)) > 0;)
            read_process(load, round, (int)child);
    }
}

static void read_devices(struct gpu_load *load)
{
    static const char *const files[][2] = {{"gpu_busy_percent", "device busy"},
                                           {"mem_busy_percent", "device memory busy"}};
    g_auto(GStrv) devices = matches(load, "sys/bus/pci/drivers/amdgpu/*:*");
    for (char **device = devices; *device; device++) {
        g_autofree char *status = contents(*device, "power/runtime_status");
        for (size_t i = 0; i < G_N_ELEMENTS(files) && strcmp(status, "suspended") != 0; i++) { /* it could wake */
            g_autofree char *text = contents(*device, files[i][0]);
            guint64 percent;
            if (g_ascii_string_to_unsigned(text, 10, 0, 100, &percent, NULL))
                add_to_gauge(load, strrchr(*device, '/') + 1, files[i][1], "%", (double)percent);
        }
    }
}

void gpu_load_poll(struct gpu_load *load, pid_t pid, uint64_t now_ns, gpu_gauge_taker *take, void *context)
{
    /* A gauge holds until its next value, so one whose clients have gone is set to 0. */
    for (GTreeNode *node = g_tree_node_first(load->gauges); node; node = g_tree_node_next(node))
        *(double *)g_tree_node_value(node) = 0;
    struct round round = {table_new((GDestroyNotify)g_hash_table_unref), (double)(now_ns - load->polled_ns)};
    read_process(load, &round, pid);
    read_devices(load);
    g_hash_table_unref(load->clients);
    load->clients = round.clients;
    load->polled_ns = now_ns;
    for (GTreeNode *node = g_tree_node_first(load->gauges); node; node = g_tree_node_next(node))
        take(context, g_tree_node_key(node), *(double *)g_tree_node_value(node));
}

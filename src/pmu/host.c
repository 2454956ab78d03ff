#include "pmu/host.h"

#include "base/error.h"
#include "base/file.h"
#include "base/order.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <sys/mount.h>
#include <unistd.h>

#define DEVICES "/sys/bus/event_source/devices"

/* Only the start: the whole of /proc/cpuinfo takes the kernel a long time to write on a large machine. */
static char *read_start(const char *folder, const char *format, va_list arguments)
{
    g_autofree char *name = g_strdup_vprintf(format, arguments);
    g_autofree char *path = g_strconcat(folder, "/", name, NULL);
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    char text[1024];
    ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof text);
    return size < 0 ? NULL : g_strstrip(g_strndup(text, (size_t)size));
}

char *pmu_host_read(const struct pmu_host *host, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = read_start(host->root, format, arguments);
    va_end(arguments);
    return text;
}

char *pmu_read(const struct pmu *pmu, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = read_start(pmu->path, format, arguments);
    va_end(arguments);
    return text;
}

struct pmu_host *pmu_host_new(const char *root)
{
    struct pmu_host *host = g_new0(struct pmu_host, 1);
    host->root = g_strdup(root);
    return host;
}

void pmu_host_free(struct pmu_host *host)
{
    VEC_EACH(pmu, &host->pmus) {
        g_free(pmu->name);
        g_free(pmu->path);
        vec_clear(&pmu->cpus);
    }
    vec_clear(&host->pmus);
    g_free(host->cpu_id);
    g_free(host->root);
    g_free(host);
}

struct pmu_host *pmu_this_host(void)
{
    static struct pmu_host *host;
    const char *root = g_getenv("HOTLENS_SYSROOT");
    return host ? host : (host = pmu_host_new(root ? root : ""));
}

static char **list_folder(const char *parent, const char *name)
{
    g_autofree char *path = g_strconcat(parent, "/", name, NULL);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    GPtrArray *names = g_ptr_array_new();
    for (const char *entry; folder && (entry = g_dir_read_name(folder));)
        if (!words_glob("*.scale *.unit *.per-pkg *.snapshot", entry))
            g_ptr_array_add(names, g_strdup(entry));
    g_ptr_array_sort(names, compare_numbered_names);
    g_ptr_array_add(names, NULL);
    return (char **)g_ptr_array_free(names, FALSE);
}

char **pmu_list(const struct pmu *pmu, const char *folder)
{
    return list_folder(pmu->path, folder);
}

static void add_pmu(struct pmu_host *host, const char *name)
{
    struct pmu pmu = {g_strdup(name), .path = g_strconcat(host->root, DEVICES "/", name, NULL)};
    g_autofree char *type = pmu_read(&pmu, "type");
    g_autofree char *cpus = pmu_read(&pmu, "cpus");
    g_autofree char *mask = cpus ? NULL : pmu_read(&pmu, "cpumask");
    pmu.type = type ? (uint32_t)g_ascii_strtoull(type, NULL, 10) : UINT32_MAX;
    pmu.is_core = cpus || strcmp(name, "cpu") == 0;
    /* SPE's mask says which CPUs have it, and its events follow a task. */
    pmu.is_machine_wide = mask && !pmu_is_spe(&pmu);
    if (cpus || mask)
        parse_cpu_list(cpus ? cpus : mask, &pmu.cpus, NULL);
    host->core_count += pmu.is_core;
    vec_push(&host->pmus, pmu);
}

/* Cores first, and of those Intel's performance cores, which the models describe. */
static int compare_pmus(const void *left, const void *right)
{
    const struct pmu *a = left;
    const struct pmu *b = right;
    int rank = a->is_core + (strcmp(a->name, "cpu_core") == 0);
    int other_rank = b->is_core + (strcmp(b->name, "cpu_core") == 0);
    return rank != other_rank ? other_rank - rank : strverscmp(a->name, b->name);
}

struct pmu_host *pmu_host_scan(struct pmu_host *host)
{
    if (host->is_scanned)
        return host;
    host->is_scanned = true;
    g_auto(GStrv) names = list_folder(host->root, DEVICES);
    for (char **name = names; *name; name++)
        add_pmu(host, *name);
    vec_sort(&host->pmus, compare_pmus);
    return host;
}

const struct pmu *pmu_host_find(struct pmu_host *host, const char *name)
{
    VEC_EACH(pmu, &pmu_host_scan(host)->pmus)
        if (strcmp(pmu->name, name) == 0)
            return pmu;
    return NULL;
}

/* A mount that is attached nowhere: no other process sees it, and it goes with this one. -1 without the privilege. */
static int private_tracefs(void)
{
    static int mount_fd = -1;
    AUTO_FD int context = mount_fd < 0 ? fsopen("tracefs", FSOPEN_CLOEXEC) : -1;
    if (context >= 0 && fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        mount_fd = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
    return mount_fd;
}

char *pmu_host_tracefs(const struct pmu_host *host)
{
    static const char *const mounts[] = {"/sys/kernel/tracing/events", "/sys/kernel/debug/tracing/events"};
    for (size_t i = 0; i < G_N_ELEMENTS(mounts); i++) {
        g_autofree char *path = g_strconcat(host->root, mounts[i], NULL);
        if (access(path, R_OK | X_OK) == 0)
            return g_steal_pointer(&path);
    }
    int fd = *host->root ? -1 : private_tracefs();
    return fd < 0 ? NULL : g_strdup_printf("/proc/self/fd/%d/events", fd);
}

char *description_field(const char *text, const char *label)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += strspn(line, "\n \t");
        if (g_ascii_strncasecmp(line, label, strlen(label)) != 0)
            continue;
        const char *colon = line + strlen(label) + strspn(line + strlen(label), " \t");
        if (*colon == ':')
            return g_strstrip(g_strndup(colon + 1, strcspn(colon + 1, "\n")));
    }
    return NULL;
}

static unsigned description_number(const char *text, const char *label)
{
    g_autofree char *value = description_field(text, label);
    return value ? (unsigned)g_ascii_strtoull(value, NULL, 0) : 0;
}

char *cpu_id_from_description(const char *text)
{
    unsigned implementer = description_number(text, "CPU implementer");
    if (implementer)
        return g_strdup_printf("0x%02x%xf%03x%x", implementer, description_number(text, "CPU variant"),
                               description_number(text, "CPU part"), description_number(text, "CPU revision"));
    g_autofree char *vendor = description_field(text, "vendor_id");
    if (!vendor)
        vendor = description_field(text, "Vendor ID");
    unsigned family = description_number(text, "cpu family");
    return vendor && family ? g_strdup_printf("%s-%u-%02X", vendor, family, description_number(text, "model")) : NULL;
}

const char *pmu_host_cpu_id(struct pmu_host *host)
{
    if (host->cpu_id)
        return host->cpu_id;
    const struct pmu *core = pmu_host_scan(host)->core_count ? host->pmus.items : NULL;
    g_autofree char *midr = pmu_host_read(host, "sys/devices/system/cpu/cpu%u/regs/identification/midr_el1",
                                          core && core->cpus.count ? core->cpus.items[0] : 0);
    g_autofree char *description = midr ? NULL : pmu_host_read(host, "proc/cpuinfo");
    host->cpu_id =
        midr ? g_strdup_printf("0x%08" PRIx64, g_ascii_strtoull(midr, NULL, 16)) : cpu_id_from_description(description);
    return host->cpu_id ? host->cpu_id : (host->cpu_id = g_strdup(""));
}

const struct cpu_model *pmu_host_model(struct pmu_host *host)
{
    return host->model ? host->model : (host->model = cpu_model_for_id(pmu_host_cpu_id(host)));
}

/* libpfm4 asks the CPU itself, and its answer would be of only one kind of a hybrid's cores. */
bool pmu_host_uses_libpfm(struct pmu_host *host, const char **core)
{
    *core = *host->root ? cpu_model_libpfm_core(pmu_host_model(host)) : NULL;
    return pmu_host_scan(host)->core_count <= 1 && (*core || !*host->root);
}

char *pmu_host_cpu_name(const struct pmu_host *host)
{
    g_autofree char *description = pmu_host_read(host, "proc/cpuinfo");
    char *name = description_field(description, "model name");
    return name ? name : g_strdup("");
}

unsigned pmu_host_slots(struct pmu_host *host)
{
    g_autofree char *slots = pmu_host_scan(host)->core_count ? pmu_read(host->pmus.items, "caps/slots") : NULL;
    return slots ? (unsigned)g_ascii_strtoull(slots, NULL, 0) : 0;
}

bool pmu_host_has_smt(const struct pmu_host *host)
{
    g_autofree char *active = pmu_host_read(host, "sys/devices/system/cpu/smt/active");
    return g_strcmp0(active, "1") == 0;
}

bool pmu_name_matches(const char *name, const char *pattern)
{
    if (g_str_has_prefix(name, "uncore_") && pmu_name_matches(name + strlen("uncore_"), pattern))
        return true;
    if (strpbrk(pattern, "*?["))
        return fnmatch(pattern, name, 0) == 0;
    const char *instance = g_str_has_prefix(name, pattern) ? name + strlen(pattern) : NULL;
    if (!instance || (g_ascii_isdigit(*instance) && instance > name && g_ascii_isdigit(instance[-1])))
        return false;
    return strspn(instance, G_CSET_DIGITS "_") == strlen(instance);
}

static __u64 *config_field(struct perf_event_attr *attr, const char *name)
{
    return strcmp(name, "config") == 0    ? &attr->config
           : strcmp(name, "config1") == 0 ? &attr->config1
           : strcmp(name, "config2") == 0 ? &attr->config2
                                          : NULL;
}

bool pmu_set_term(const struct pmu *pmu, const char *term, uint64_t value, struct perf_event_attr *attr, GError **error)
{
    g_autofree char *format =
        config_field(attr, term) ? g_strconcat(term, ":0-63", NULL) : pmu_read(pmu, "format/%s", term);
    char *ranges = format ? strchr(format, ':') : NULL;
    if (!ranges)
        return fail_as(error, ERROR_NOT_FOUND, "%s has no term '%s'", pmu->name, term);
    *ranges++ = '\0';
    __u64 *field = config_field(attr, format);
    if (!field)
        return !value || fail_as(error, ERROR_USAGE, "%s needs %s, which hotlens does not set", term, format);

    number_list bits = {0};
    parse_cpu_list(ranges, &bits, NULL); /* the same notation */
    uint64_t rest = value;
    VEC_EACH(bit, &bits) {
        *field = (*field & ~(1ULL << *bit % 64)) | (rest & 1) << *bit % 64;
        rest >>= 1;
    }
    size_t width = bits.count;
    vec_clear(&bits);
    return !rest || fail_as(error, ERROR_USAGE, "%s=%#" PRIx64 " does not fit in its %zu bits", term, value, width);
}

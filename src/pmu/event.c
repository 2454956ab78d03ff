#include "pmu/event.h"

#include "base/error.h"
#include "pmu/data.h"

#include <inttypes.h>

/* The first name of an event is the one that is printed. */
static const struct generic_event {
    const char *name;
    uint32_t type;
    uint64_t config;
} generic_events[] = {
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
    {"bus-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES},
    {"stalled-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    {"idle-cycles-frontend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    {"stalled-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
    {"idle-cycles-backend", PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
    {"ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES},
    {"cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    {"task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
    {"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"alignment-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS},
    {"emulation-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS},
    {"cgroup-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CGROUP_SWITCHES},
    {"dummy", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY},
};

/* Indexed by the kernel's perf_hw_cache_id, then by its operation and result. */
static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB", "branch", "node"};
static const char *const cache_accesses[][2] = {
    {"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}};

static char *cache_event_name(uint64_t config)
{
    uint8_t cache = (uint8_t)config;
    uint8_t operation = (uint8_t)(config >> 8);
    uint8_t result = (uint8_t)(config >> 16);
    if (cache >= G_N_ELEMENTS(caches) || operation >= G_N_ELEMENTS(cache_accesses) || result > 1)
        return NULL;
    return g_strdup_printf("%s-%s", caches[cache], cache_accesses[operation][result]);
}

static bool parse_cache_event(const char *name, struct perf_event_attr *attr)
{
    for (uint64_t cache = 0; cache < G_N_ELEMENTS(caches); cache++) {
        if (g_ascii_strncasecmp(name, caches[cache], 2) != 0)
            continue;
        for (uint64_t access = 0; access < 2 * G_N_ELEMENTS(cache_accesses); access++) {
            uint64_t config = cache | access / 2 << 8 | access % 2 << 16;
            g_autofree char *candidate = cache_event_name(config);
            if (names_match(name, candidate)) {
                attr->type = PERF_TYPE_HW_CACHE;
                attr->config = config;
                return true;
            }
        }
    }
    return false;
}

bool event_parse_name(const char *name, struct perf_event_attr *attr)
{
    for (size_t i = 0; i < G_N_ELEMENTS(generic_events); i++) {
        if (names_match(name, generic_events[i].name)) {
            attr->type = generic_events[i].type;
            attr->config = generic_events[i].config;
            return true;
        }
    }
    guint64 code;
    const char *digits = name + (g_str_has_prefix(name, "r0x") ? 3 : 1);
    if (name[0] == 'r' && g_ascii_string_to_unsigned(digits, 16, 0, UINT64_MAX, &code, NULL)) {
        attr->type = PERF_TYPE_RAW;
        attr->config = code;
        return true;
    }
    return parse_cache_event(name, attr);
}

bool event_apply_modifiers(const char *modifiers, struct perf_event_attr *attr, GError **error)
{
    if (strpbrk(modifiers, "ukh")) {
        attr->exclude_user = !strchr(modifiers, 'u');
        attr->exclude_kernel = !strchr(modifiers, 'k');
        attr->exclude_hv = !strchr(modifiers, 'h');
    }
    if (strpbrk(modifiers, "GH")) {
        attr->exclude_guest = !strchr(modifiers, 'G');
        attr->exclude_host = !strchr(modifiers, 'H');
    }
    for (const char *modifier = modifiers; *modifier; modifier++)
        if (*modifier == 'P' || (*modifier == 'p' && attr->precise_ip < 3))
            attr->precise_ip = *modifier == 'P' ? 3 : attr->precise_ip + 1;
    attr->exclude_idle |= strchr(modifiers, 'I') != NULL;
    attr->pinned |= strchr(modifiers, 'D') != NULL;
    attr->exclusive |= strchr(modifiers, 'e') != NULL;
    return strspn(modifiers, "ukhGHpPIDWe") == strlen(modifiers) ||
           fail_as(error, ERROR_USAGE, "the modifiers are u, k, h, G, H, I, D, W, e, p and P");
}

/* On hybrid CPUs the upper half of a generic event's config names the PMU. */
static uint64_t generic_config(const struct perf_event_attr *attr)
{
    return attr->config & PERF_HW_EVENT_MASK;
}

static char *bare_name(const struct perf_event_attr *attr)
{
    for (size_t i = 0; i < G_N_ELEMENTS(generic_events); i++)
        if (attr->type == generic_events[i].type && generic_config(attr) == generic_events[i].config)
            return g_strdup(generic_events[i].name);
    if (attr->type == PERF_TYPE_RAW)
        return g_strdup_printf("r%" PRIx64, (uint64_t)attr->config);
    char *name = attr->type == PERF_TYPE_HW_CACHE ? cache_event_name(attr->config) : NULL;
    return name ? name : g_strdup_printf("type=%u,config=%#" PRIx64, attr->type, (uint64_t)attr->config);
}

char *event_name(const struct perf_event_attr *attr)
{
    g_autofree char *name = bare_name(attr);
    const char *level = attr->exclude_kernel ? "u" : attr->exclude_user ? "k" : "";
    const char *separator = *level || attr->precise_ip ? ":" : "";
    return g_strdup_printf("%s%s%s%.*s", name, separator, level, (int)attr->precise_ip, "ppp");
}

bool event_counts_time(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_SOFTWARE &&
           (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

bool event_counts_cycles(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE && generic_config(attr) == PERF_COUNT_HW_CPU_CYCLES;
}

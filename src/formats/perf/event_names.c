#include "formats/perf/event_names.h"

#include "pmu/event.h"

#include <inttypes.h>

/* NULL if the file lists none of that type. */
static const char *pmu_name(const struct perf_file *file, uint32_t wanted)
{
    struct cursor feature = file->features[FEATURE_PMU_MAPPINGS];
    for (uint32_t count = cursor_u32(&feature); count && !feature.overrun; count--) {
        uint32_t type = cursor_u32(&feature);
        const char *name = feature_string(&feature);
        if (type == wanted && *name)
            return name;
    }
    return NULL;
}

char *perf_event_name(const struct perf_file *file, struct tracepoints *tracepoints, const struct perf_event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    char *name = g_strdup(event->name);
    if (!name && attr->type == PERF_TYPE_TRACEPOINT)
        name = tracepoints_name(tracepoints, attr->config);
    if (name)
        return name;

    /* On hybrid CPUs the upper half of a generic event's config is the PMU's type. */
    bool is_generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
    uint32_t type = is_generic ? (uint32_t)(attr->config >> 32) : attr->type >= PERF_TYPE_MAX ? attr->type : 0;
    const char *pmu = type ? pmu_name(file, type) : NULL;
    if (!pmu)
        return event_name(attr);
    g_autofree char *terms = is_generic     ? event_name(attr)
                             : attr->config ? g_strdup_printf("config=%#" PRIx64, (uint64_t)attr->config)
                                            : g_strdup("");
    return g_strdup_printf("%s/%s/", pmu, terms);
}

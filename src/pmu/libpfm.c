/* libpfm4 brings its own copy of the kernel's header, so nothing here may include that. */
#include "pmu/libpfm.h"

#include "base/library.h"

#include <glib.h>
#include <perfmon/pfmlib_perf_event.h>

#define FORCED_CORE "LIBPFM_FORCE_PMU"

static struct {
    typeof(pfm_get_os_event_encoding) *encode;
    typeof(pfm_get_event_next) *next;
    typeof(pfm_get_event_info) *describe;
    typeof(pfm_get_event_attr_info) *describe_part;
    pfm_pmu_info_t core;
} library;

/* The library serves one core for the life of the process, and its codes mean other things on another. */
static bool serves(const char *core)
{
    return library.core.name && (!core || g_getenv(FORCED_CORE) || g_ascii_strcasecmp(core, library.core.name) == 0);
}

static bool load(const char *core)
{
    static bool is_tried;
    void *handle = is_tried ? NULL : dlopen("libpfm.so.4", RTLD_LAZY);
    is_tried = true;
    if (!handle)
        return serves(core);
    /* Its only way to be told. The measured command must not inherit it. */
    bool is_forced = core && !g_getenv(FORCED_CORE) && g_setenv(FORCED_CORE, core, FALSE);
    bool is_ready = LIBRARY_FUNCTION(handle, pfm_initialize)() == PFM_SUCCESS;
    if (is_forced)
        g_unsetenv(FORCED_CORE);
    library.encode = LIBRARY_FUNCTION(handle, pfm_get_os_event_encoding);
    library.next = LIBRARY_FUNCTION(handle, pfm_get_event_next);
    library.describe = LIBRARY_FUNCTION(handle, pfm_get_event_info);
    library.describe_part = LIBRARY_FUNCTION(handle, pfm_get_event_attr_info);
    /* A later release knows more PMUs than this header does. */
    for (int pmu = 0; is_ready && pmu < 4 * PFM_PMU_MAX; pmu++) {
        pfm_pmu_info_t info = {.size = sizeof info};
        if (LIBRARY_FUNCTION(handle, pfm_get_pmu_info)((pfm_pmu_t)pmu, &info) == PFM_SUCCESS && info.is_present &&
            info.type == PFM_PMU_TYPE_CORE && info.nevents > library.core.nevents)
            library.core = info;
    }
    return serves(core);
}

bool libpfm_encode(const char *core, const char *name, struct libpfm_code *code)
{
    if (!*name || strpbrk(name, ":,") || !load(core))
        return false;
    g_autofree char *whole = g_strconcat(library.core.name, "::", name, NULL);
    struct perf_event_attr attr = {0};
    pfm_perf_encode_arg_t request = {.attr = &attr, .size = sizeof request};
    bool is_known = library.encode(whole, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request) == PFM_SUCCESS;
    *code = (struct libpfm_code){attr.config, attr.config1};
    return is_known;
}

void libpfm_each(const char *core, void (*visit)(const char *name, const char *meaning, void *context), void *context)
{
    for (int event = load(core) ? library.core.first_event : -1; event != -1; event = library.next(event)) {
        pfm_event_info_t info = {.size = sizeof info};
        if (library.describe(event, PFM_OS_NONE, &info) != PFM_SUCCESS)
            continue;
        g_autofree char *name = g_ascii_strdown(info.name, -1);
        bool has_parts = false;
        for (int i = 0; i < info.nattrs; i++) {
            pfm_event_attr_info_t part = {.size = sizeof part};
            if (library.describe_part(event, i, PFM_OS_NONE, &part) != PFM_SUCCESS || part.type != PFM_ATTR_UMASK)
                continue;
            g_autofree char *ending = g_ascii_strdown(part.name, -1);
            g_autofree char *whole = g_strconcat(name, ".", ending, NULL);
            visit(whole, part.desc, context);
            has_parts = true;
        }
        if (!has_parts)
            visit(name, info.desc, context);
    }
}

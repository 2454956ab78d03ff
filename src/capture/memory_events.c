#include "capture/memory_events.h"

#include "base/error.h"

#include <inttypes.h>

const char *const memory_preset_names[] = {"loads-stores", "loads", "branches", "all", NULL};

/* The report counts samples, so periods are fixed: at a set frequency, a sample of a slow phase would stand for fewer
 * accesses than one of a fast phase. SPE costs no interrupt for each sample, and so can take many more. */
enum {
    SPE_PERIOD = 16384,
    IBS_PERIOD = 262144,
    IBS_PERIOD_STEP = 16,
    PEBS_PERIOD = 100003,
    SLOW_LOAD_PERIOD = 2003,
    SLOW_LOAD_CYCLES = 16,
    EVERY_LOAD = 3, /* the least threshold that PEBS takes */
};

/* No event here asks for the third level of precision: on newer cores one counter has it, and they would take turns. */
#define PRECISE_BRANCHES "branches:pp,branch-misses:pp"

static bool pmu_has(const struct pmu *pmu, const char *file)
{
    g_autofree char *contents = pmu_read(pmu, "%s", file);
    return contents;
}

bool event_is_ibs(const struct event_spec *spec)
{
    return spec->pmu && g_str_has_prefix(spec->pmu->name, "ibs_");
}

static void add_spe(GString *events, const struct pmu *pmu, enum memory_preset preset, uint64_t least_latency)
{
    static const char *const filters[] = {",load_filter=1,store_filter=1", ",load_filter=1", ",branch_filter=1", ""};
    g_string_append_printf(events, ",%s/jitter=1%s", pmu->name, filters[preset]);
    if (least_latency)
        g_string_append_printf(events, ",min_latency=%" PRIu64, least_latency);
    g_string_append_c(events, '/');
}

static void add_pebs(GString *events, const struct pmu *pmu, enum memory_preset preset, uint64_t least_latency)
{
    g_autofree char *loads =
        g_strdup_printf("%s/mem-loads,ldlat=%" PRIu64 "/pp", pmu->name, MAX(least_latency, EVERY_LOAD));
    /* Since Sapphire Rapids, a load tells its level only in a group behind this event. */
    if (pmu_has(pmu, "events/mem-loads-aux"))
        g_string_append_printf(events, ",{%s/mem-loads-aux/,%s}", pmu->name, loads);
    else
        g_string_append_printf(events, ",%s", loads);
    if (preset != PRESET_LOADS && pmu_has(pmu, "events/mem-stores"))
        g_string_append_printf(events, ",%s/mem-stores/pp", pmu->name);
}

/* IBS cannot choose among operations. By default it would count cycles, and so favour the slow ones. */
static void add_ibs(GString *events, const struct pmu *pmu, uint64_t least_latency)
{
    g_string_append_printf(events, ",%s/%s", pmu->name, pmu_has(pmu, "format/cnt_ctl") ? "cnt_ctl=1" : "");
    if (least_latency)
        g_string_append_printf(events, ",ldlat=%" PRIu64, least_latency);
    g_string_append_c(events, '/');
}

const char *memory_sampling_absence(struct pmu_host *host)
{
    const char *cpu = pmu_host_cpu_id(host);
    if (g_str_has_prefix(cpu, "0x")) {
        g_autofree char *meltdown = pmu_host_read(host, "sys/devices/system/cpu/vulnerabilities/meltdown");
        if (meltdown && strstr(meltdown, "PTI"))
            return "the kernel switches Arm SPE off while it isolates its page tables; booting with kpti=off ends that";
        return "the kernel offers no Arm SPE. Try sudo modprobe arm_spe_pmu; else the core lacks it, the firmware does "
               "not describe it, or this is a virtual machine";
    }
    if (g_str_has_prefix(cpu, "AuthenticAMD"))
        return "the kernel offers no AMD IBS; virtual machines hide it, and some firmware switches it off";
    if (g_str_has_prefix(cpu, "GenuineIntel"))
        return "the kernel offers no Intel PEBS load events; virtual machines mostly hide them";
    return "this CPU has neither Arm SPE, Intel PEBS nor AMD IBS";
}

char *memory_events_choose(struct pmu_host *host, enum memory_preset preset, uint64_t least_latency, GError **error)
{
    g_autoptr(GString) events = g_string_new(NULL);
    bool has_spe = false;
    bool has_pebs = false;
    VEC_EACH(pmu, &pmu_host_scan(host)->pmus) {
        if (pmu_is_spe(pmu)) {
            has_spe = true;
            add_spe(events, pmu, preset, least_latency);
        } else if (pmu->is_core && pmu_has(pmu, "events/mem-loads")) {
            has_pebs = true;
            add_pebs(events, pmu, preset, least_latency);
        } else if (strcmp(pmu->name, "ibs_op") == 0) {
            add_ibs(events, pmu, least_latency);
        }
    }
    if (!events->len) {
        fail(error,
             "this machine cannot sample memory accesses: %s\n"
             "To see cache misses all the same, simulate them: hotlens count --cache-sim=yes -- CMD",
             memory_sampling_absence(host));
        return NULL;
    }
    if (preset == PRESET_BRANCHES && !has_spe)
        return g_strdup(PRECISE_BRANCHES);
    return g_strconcat(events->str + 1, preset == PRESET_EVERYTHING && has_pebs ? "," PRECISE_BRANCHES : "", NULL);
}

static bool adjust_for_spe(const struct event_spec *spec, struct perf_event_attr *attr, GError **error)
{
    if (attr->freq)
        return fail_as(error, ERROR_USAGE, "SPE takes no frequency; give its period with -c");
    /* The event gives no samples of its own, but perf's --mem-mode looks for this bit. */
    attr->sample_type &=
        ~(uint64_t)(PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_BRANCH_STACK);
    attr->sample_type |= PERF_SAMPLE_DATA_SRC;
    attr->sample_regs_user = attr->sample_stack_user = attr->branch_sample_type = attr->exclude_callchain_user = 0;
    /* Times tie each record to its thread and mappings. */
    return strstr(spec->name, "ts_enable") || pmu_set_term(spec->pmu, "ts_enable", 1, attr, error);
}

static uint64_t usual_period(const struct event_spec *spec)
{
    if (pmu_is_spe(spec->pmu))
        return SPE_PERIOD;
    if (event_is_ibs(spec))
        return IBS_PERIOD;
    if (strstr(spec->name, "mem-loads") || strstr(spec->name, "mem-stores"))
        return (uint16_t)spec->attr.config1 >= SLOW_LOAD_CYCLES ? SLOW_LOAD_PERIOD : PEBS_PERIOD;
    return 0;
}

bool memory_attr_adjust(const struct record_plan *plan, const struct event_spec *spec, struct perf_event_attr *attr,
                        GError **error)
{
    if (event_is_ibs(spec)) /* since Linux 6.14, this lets it leave out the kernel, as an ordinary user must */
        pmu_set_term(spec->pmu, "swfilt", 1, attr, NULL);
    if (event_is_ibs(spec) && !attr->freq)
        attr->sample_period += -attr->sample_period % IBS_PERIOD_STEP;
    if (!pmu_is_spe(spec->pmu) && !plan->samples_memory)
        return true;
    if (usual_period(spec) && !plan->is_rate_chosen && !spec->has_own_rate) {
        attr->freq = 0;
        attr->sample_period = usual_period(spec);
    }
    if (pmu_is_spe(spec->pmu))
        return adjust_for_spe(spec, attr, error);
    if (attr->type != PERF_TYPE_SOFTWARE || attr->config != PERF_COUNT_SW_DUMMY)
        attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT_STRUCT;
    return true;
}

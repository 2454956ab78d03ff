#include "capture/sched_events.h"

#include "base/clock.h"
#include "base/file.h"
#include "pmu/host.h"

/* A switch costs two events: itself and the waking. perf's sched_stat_runtime and sched_migrate_task, and sched_wakeup,
 * say nothing that these do not. */
const char *const sched_tracepoints[] = {
    "sched:sched_switch", "sched:sched_waking",    "sched:sched_wakeup_new", "sched:sched_process_exit",
    "task:task_newtask",  "task:task_rename",      "power:cpu_frequency",    "power:cpu_frequency_limits",
    "power:cpu_idle",     "irq:irq_handler_entry", "irq:irq_handler_exit",   "irq:softirq_entry",
    "irq:softirq_exit",   "ipi:ipi_entry",         "ipi:ipi_exit",           NULL};

/* x86 has these in place of ipi_entry, and for its timer. The kernel refuses to sample irq_work. */
static const char *const vectors[] = {"local_timer",          "reschedule",       "call_function",
                                      "call_function_single", "x86_platform_ipi", "thermal_apic"};

static struct perf_event *add_event(struct perf_events *events, struct perf_event_attr attr, const char *name)
{
    attr.size = PERF_ATTR_SIZE_VER7;
    attr.sample_period = 1;
    attr.sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
    attr.read_format = PERF_FORMAT_LOST;
    attr.sample_id_all = attr.use_clockid = 1;
    attr.clockid = RECORDING_CLOCK;
    struct perf_event *event = perf_events_add(events, &attr, sizeof attr);
    event->name = g_strdup(name);
    perf_events_add_id(events, event, events->list.count);
    return event;
}

static void add_tracepoint(struct perf_events *events, const char *tracefs, const char *name)
{
    g_autofree char *folder = g_strdelimit(g_strdup(name), ":", '/');
    g_autofree char *id = file_read_text("%s/%s/id", tracefs, folder);
    if (id)
        add_event(events,
                  (struct perf_event_attr){.type = PERF_TYPE_TRACEPOINT,
                                           .config = g_ascii_strtoull(id, NULL, 10),
                                           .sample_type = PERF_SAMPLE_RAW},
                  name);
}

bool sched_events_add_tracepoints(struct perf_events *events)
{
    g_autofree char *tracefs = pmu_host_tracefs(pmu_this_host());
    for (const char *const *name = sched_tracepoints; tracefs && *name; name++) {
        add_tracepoint(events, tracefs, *name);
        if (!events->list.count)
            return false;
    }
    for (size_t i = 0; tracefs && i < 2 * G_N_ELEMENTS(vectors); i++) {
        g_autofree char *name = g_strdup_printf("irq_vectors:%s_%s", vectors[i / 2], i % 2 ? "exit" : "entry");
        add_tracepoint(events, tracefs, name);
    }
    return tracefs != NULL;
}

struct perf_event *sched_events_add_tracker(struct perf_events *events, bool with_switches)
{
    return add_event(events,
                     (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                              .config = PERF_COUNT_SW_DUMMY,
                                              .exclude_kernel = 1,
                                              .exclude_hv = 1,
                                              .comm = 1,
                                              .comm_exec = 1,
                                              .task = 1,
                                              .context_switch = with_switches},
                     "dummy:u");
}

static char *cpu_text(uint32_t cpu, const char *file)
{
    return pmu_host_read(pmu_this_host(), "/sys/devices/system/cpu/cpu%u/%s", cpu, file);
}

static uint32_t cpu_number(uint32_t cpu, const char *file)
{
    g_autofree char *text = cpu_text(cpu, file);
    return text ? (uint32_t)g_ascii_strtoull(text, NULL, 10) : 0;
}

/* Under these drivers the hardware chooses, and no event tells of it: one reading would pass for the whole trace. */
static bool traces_frequency(uint32_t cpu)
{
    g_autofree char *driver = cpu_text(cpu, "cpufreq/scaling_driver");
    return driver && !g_str_equal(driver, "intel_pstate") && !g_str_has_suffix(driver, "-epp");
}

void sched_events_describe_cpus(const number_list *cpus, bool has_tracepoints, struct recording_facts *facts)
{
    VEC_EACH(cpu, cpus)
        vec_push(&facts->cpus,
                 (struct cpu_facts){.cpu = *cpu,
                                    .capacity = cpu_number(*cpu, "cpu_capacity"),
                                    .top_khz = cpu_number(*cpu, "cpufreq/cpuinfo_max_freq"),
                                    .first_khz = has_tracepoints && traces_frequency(*cpu)
                                                     ? cpu_number(*cpu, "cpufreq/scaling_cur_freq")
                                                     : 0,
                                    .cap_khz = has_tracepoints ? cpu_number(*cpu, "cpufreq/scaling_max_freq") : 0});
}

#include "capture/sched_recipes.h"

#include "base/clock.h"
#include "base/error.h"
#include "capture/sched_events.h"
#include "capture/targets.h"

#include <inttypes.h>

const char *const sched_recipe_names[] = {"hiprofiler", "perfetto", "trace-cmd", NULL};

#define HIPROFILER_FOLDER "/data/local/tmp/" /* the only one that it writes to */

enum {
    USUAL_SECONDS = 10,
    USUAL_BUFFER_KB = 64 << 10,
    ASSUMED_CPUS = 8, /* the kernel's buffers are sized by CPU */
    LEAST_CPU_KB = 1024,
};

struct sizes {
    uint64_t duration_ms, buffer_kb, cpu_kb;
};

static uint64_t whole_seconds(struct sizes sizes)
{
    return (sizes.duration_ms + 999) / 1000;
}

static void append_config_events(GString *text, const char *indent)
{
    for (const char *const *name = sched_tracepoints; *name; name++) {
        g_autofree char *path = g_strdelimit(g_strdup(*name), ":", '/');
        g_string_append_printf(text, "%sftrace_events: \"%s\"\n", indent, path);
    }
}

static void write_hiprofiler(GString *text, const char *output, struct sizes sizes)
{
    g_string_append(text, "hiprofiler_cmd -c - -o");
    shell_append_word(text, output ? output : HIPROFILER_FOLDER "hiprofiler_data.htrace");
    g_string_append_printf(text,
                           " -t %" PRIu64 " -s -k <<'CONFIG'\n"
                           "request_id: 1\n"
                           "session_config {\n"
                           "  buffers { pages: %" PRIu64 " }\n"
                           "  sample_duration: %" PRIu64 "\n"
                           "}\n"
                           "plugin_configs {\n"
                           "  plugin_name: \"ftrace-plugin\"\n"
                           "  sample_interval: 1000\n"
                           "  config_data {\n",
                           whole_seconds(sizes), sizes.buffer_kb / 4, whole_seconds(sizes) * 1000);
    append_config_events(text, "    ");
    /* SmartPerf takes no notice of sched_waking. */
    g_string_append_printf(text,
                           "    ftrace_events: \"sched/sched_wakeup\"\n"
                           "    buffer_size_kb: %" PRIu64 "\n"
                           "    flush_interval_ms: 1000\n"
                           "    flush_threshold_kb: 4096\n"
                           "    clock: \"boot\"\n"
                           "    trace_period_ms: 200\n"
                           "  }\n"
                           "}\n"
                           "CONFIG\n",
                           sizes.cpu_kb);
}

static void write_perfetto(GString *text, const char *output, struct sizes sizes)
{
    g_string_append(text, "perfetto -c - --txt -o");
    shell_append_word(text, output ? output : "/data/misc/perfetto-traces/sched.perfetto-trace");
    g_string_append_printf(text,
                           " <<'CONFIG'\n"
                           "duration_ms: %" PRIu64 "\n"
                           "write_into_file: true\n"
                           "buffers { size_kb: %" PRIu64 " fill_policy: RING_BUFFER }\n"
                           "data_sources {\n"
                           "  config {\n"
                           "    name: \"linux.ftrace\"\n"
                           "    ftrace_config {\n"
                           "      compact_sched { enabled: true }\n",
                           sizes.duration_ms, sizes.buffer_kb);
    append_config_events(text, "      ");
    g_string_append(text, "    }\n"
                          "  }\n"
                          "}\n"
                          "data_sources {\n"
                          "  config {\n"
                          "    name: \"linux.process_stats\"\n"
                          "    process_stats_config { scan_all_processes_on_start: true record_thread_names: true }\n"
                          "  }\n"
                          "}\n"
                          "data_sources {\n"
                          "  config {\n"
                          "    name: \"linux.sys_stats\"\n"
                          "    sys_stats_config { cpufreq_period_ms: 1000 }\n"
                          "  }\n"
                          "}\n"
                          "data_sources { config { name: \"linux.system_info\" } }\n"
                          "CONFIG\n");
}

/* -i skips the events that a kernel lacks. */
static void write_trace_cmd(GString *text, const struct record_plan *plan, struct sizes sizes)
{
    g_string_append_printf(text, "trace-cmd record -i -b %" PRIu64 " -o", sizes.cpu_kb);
    shell_append_word(text, plan->output ? plan->output : "trace.dat");
    size_t count = 0;
    for (const char *const *name = sched_tracepoints; *name; name++)
        g_string_append_printf(text, "%s -e %s", count++ % 3 ? "" : " \\\n ", *name);
    g_string_append(text, " \\\n  -e 'irq_vectors:*_entry' -e 'irq_vectors:*_exit' \\\n  --");
    for (char *const *word = plan->command; word && *word; word++)
        shell_append_word(text, *word);
    if (!plan->command)
        g_string_append_printf(text, " sleep %" PRIu64, whole_seconds(sizes));
    g_string_append_c(text, '\n');
}

static bool check(enum sched_recipe recipe, const struct record_plan *plan, GError **error)
{
    if (plan->command && recipe != RECIPE_TRACE_CMD)
        return fail_as(error, ERROR_USAGE, "%s runs no command; give it a --duration", sched_recipe_names[recipe]);
    if (plan->command && plan->duration_ns)
        return fail_as(error, ERROR_USAGE, "trace-cmd takes a command or a --duration, not both");
    if (recipe == RECIPE_HIPROFILER && plan->output && !g_str_has_prefix(plan->output, HIPROFILER_FOLDER))
        return fail_as(error, ERROR_USAGE, "hiprofiler writes only under " HIPROFILER_FOLDER);
    return true;
}

char *sched_recipe_text(enum sched_recipe recipe, const struct record_plan *plan, GError **error)
{
    if (!check(recipe, plan, error))
        return NULL;
    struct sizes sizes = {plan->duration_ns ? (plan->duration_ns - 1) / NS_PER_MS + 1 : USUAL_SECONDS * UINT64_C(1000),
                          .buffer_kb = plan->ring_bytes ? MAX(plan->ring_bytes >> 10, LEAST_CPU_KB) : USUAL_BUFFER_KB};
    sizes.cpu_kb = MAX(sizes.buffer_kb / ASSUMED_CPUS, LEAST_CPU_KB);
    GString *text = g_string_new(NULL);
    if (recipe == RECIPE_HIPROFILER)
        write_hiprofiler(text, plan->output, sizes);
    else if (recipe == RECIPE_PERFETTO)
        write_perfetto(text, plan->output, sizes);
    else
        write_trace_cmd(text, plan, sizes);
    return g_string_free(text, FALSE);
}

#include "capture/doctor.h"

#include "base/file.h"
#include "capture/child.h"
#include "capture/memory_events.h"
#include "capture/permissions.h"
#include "capture/sampling_attr.h"
#include "symbols/debug_file.h"
#include "symbols/kernel.h"
#include "symbols/store.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <unistd.h>

#define KB ((size_t)1024)
#define SMALLEST_GOOD_RING (512 * KB) /* what the kernel grants by default */
#define LARGEST_TRIED_RING (4096 * KB)

enum {
    AMPLE_FREQUENCY = 4000,
};

static const struct column columns[] = {
    {"check", "Check", COLUMN_PLAIN}, {"status", "Status", COLUMN_PLAIN}, {"detail", "Detail", COLUMN_PLAIN},
    {"cause", "Cause", COLUMN_PROSE}, {"cure", "Cure", COLUMN_PROSE},     {0},
};

struct verdict {
    const char *status;
    const char *detail;
    const char *cause;
    const char *cure;
};

static struct verdict ok(const char *detail)
{
    return (struct verdict){.status = "ok", .detail = detail};
}

static struct verdict limited(const char *detail, const char *cause, const char *cure)
{
    return (struct verdict){"limited", detail, cause, cure};
}

static struct verdict missing(const char *detail, const char *cause, const char *cure)
{
    return (struct verdict){"missing", detail, cause, cure};
}

static struct verdict refused(struct document *document, const char *detail, enum privilege privilege)
{
    struct refusal refusal = permissions_explain(privilege);
    return missing(detail, document_text(document, "%s", refusal.cause), document_text(document, "%s", refusal.cure));
}

/* Never enabled, so nothing is sampled. */
static struct perf_event_attr probe_attr(uint32_t type, uint64_t config)
{
    return (struct perf_event_attr){.size = PERF_ATTR_SIZE_VER5,
                                    .type = type,
                                    .config = config,
                                    .sample_period = 1000000,
                                    .disabled = 1,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1};
}

static struct perf_event_attr clock_attr(void)
{
    return probe_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
}

/* Keeps errno. */
static bool opens(struct perf_event_attr attr, pid_t pid, int cpu)
{
    int fd = perf_event_open(&attr, pid, cpu);
    return fd >= 0 && close(fd) == 0;
}

static bool has_perf_events(void)
{
    return opens(clock_attr(), 0, -1);
}

static bool can_trace_child(void)
{
    struct child *child = child_prepare((char *[]){"true", NULL}, NULL); /* it is never started */
    bool is_seized = child && ptrace(PTRACE_SEIZE, child->pid, 0, 0) == 0;
    child_free(child);
    return is_seized;
}

static struct verdict check_own_programs(struct document *document)
{
    if (has_perf_events())
        return ok("with perf events");
    struct verdict verdict = refused(document, "neither with perf events nor with ptrace", PRIVILEGE_SAMPLE_OWN);
    return can_trace_child()
               ? limited("with ptrace: CPU time of commands that hotlens starts", verdict.cause, verdict.cure)
               : verdict;
}

static struct verdict check_kernel_samples(struct document *document)
{
    struct perf_event_attr attr = clock_attr();
    attr.exclude_kernel = 0;
    return opens(attr, 0, -1) ? ok("kernel functions are sampled")
                              : refused(document, "only user code is sampled", PRIVILEGE_SAMPLE_KERNEL);
}

static struct verdict check_whole_machine(struct document *document)
{
    return opens(clock_attr(), -1, sched_getcpu()) ? ok("-a and -C work")
                                                   : refused(document, "no -a or -C", PRIVILEGE_SAMPLE_ALL);
}

static struct verdict check_hardware_counters(struct document *document)
{
    if (!has_perf_events())
        return refused(document, "they need perf events", PRIVILEGE_SAMPLE_OWN);
    struct perf_event_attr attr = probe_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    if (opens(attr, 0, -1))
        return ok("cycles can be sampled");
    attr.sample_period = 0;
    if (opens(attr, 0, -1))
        return limited("cycles can be counted, but not sampled", "the counters have no overflow interrupt",
                       "cpu-clock is sampled instead; on Arm, check the PMU's interrupt in the firmware tables");
    return missing("cpu-clock is sampled instead", "the kernel sees no PMU, as is usual in a virtual machine",
                   "turn on the hypervisor's virtual PMU, or use a bare-metal machine");
}

static struct verdict check_lbr(struct document *document)
{
    if (!has_perf_events())
        return refused(document, "they need perf events", PRIVILEGE_SAMPLE_OWN);
    struct perf_event_attr attr = probe_attr(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
    attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
    attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_NO_FLAGS |
                              PERF_SAMPLE_BRANCH_NO_CYCLES;
    if (opens(attr, 0, -1))
        return ok("--call-graph lbr works");
    return missing("no --call-graph lbr", "only Intel CPUs keep them, and virtual machines seldom pass them on",
                   "none is needed: the default call graph gives complete stacks");
}

static struct verdict check_memory_sampling(struct document *document)
{
    g_autofree char *events = memory_events_choose(pmu_this_host(), PRESET_LOADS, 0, NULL);
    return events ? ok(document_text(document, "the kernel lists %s", events))
                  : missing("hotlens mem cannot run", memory_sampling_absence(pmu_this_host()),
                            "hotlens count --cache-sim=yes simulates the caches");
}

static struct verdict check_kernel_names(struct document *document)
{
    return kernel_running().anchor_address ? ok("from /proc/kallsyms")
                                           : refused(document, "kernel addresses are hidden", PRIVILEGE_KERNEL_NAMES);
}

static struct verdict check_ptrace(struct document *document)
{
    if (!can_trace_child())
        return refused(document, "no --sampler ptrace", PRIVILEGE_PTRACE_CHILD);
    if (access("/proc/self/schedstat", R_OK) != 0)
        return missing("no --sampler ptrace", "there is no /proc/PID/schedstat to tell a thread's CPU time",
                       "use a kernel built with CONFIG_SCHED_INFO");
    return ok("--sampler ptrace works");
}

static struct verdict check_tracepoints(struct document *document)
{
    g_autofree char *id = NULL;
    g_autoptr(GError) error = NULL;
    if (!g_file_get_contents("/sys/kernel/tracing/events/sched/sched_switch/id", &id, NULL, &error)) {
        if (error->code == G_FILE_ERROR_NOENT)
            return missing("none are listed", "tracefs is not mounted at /sys/kernel/tracing",
                           "sudo mount -t tracefs tracefs /sys/kernel/tracing");
        return missing("none are listed", "this user may not read /sys/kernel/tracing", "run hotlens with sudo");
    }
    struct perf_event_attr attr = probe_attr(PERF_TYPE_TRACEPOINT, g_ascii_strtoull(id, NULL, 10));
    attr.exclude_kernel = 0;
    return opens(attr, 0, -1) ? ok("sched:sched_switch opens")
                              : refused(document, "they are listed, but do not open", PRIVILEGE_SAMPLE_KERNEL);
}

/* The allowance is for all of a user's rings together, so one is held for each CPU. */
static bool rings_fit(size_t ring_size, long cpu_count)
{
    size_t size = ring_size + (size_t)getpagesize();
    VEC(void *) rings = {0};
    bool fits = true;
    while (fits && (long)rings.count < cpu_count) {
        struct perf_event_attr attr = clock_attr();
        AUTO_FD int fd = perf_event_open(&attr, 0, -1);
        void *ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        fits = ring != MAP_FAILED;
        if (fits)
            vec_push(&rings, ring);
    }
    VEC_EACH(ring, &rings)
        munmap(*ring, size);
    vec_clear(&rings);
    return fits;
}

static struct verdict check_locked_memory(struct document *document)
{
    if (!has_perf_events())
        return ok("the ptrace sampler needs none");
    struct rlimit limit;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0) /* as a recording does */
        setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    size_t size = LARGEST_TRIED_RING;
    while (size >= (size_t)getpagesize() && !rings_fit(size, sysconf(_SC_NPROCESSORS_ONLN)))
        size /= 2;

    const char *detail = document_text(document, "%zu KB%s for each CPU's ring", size / KB,
                                       size == LARGEST_TRIED_RING ? " or more" : "");
    if (size >= SMALLEST_GOOD_RING)
        return ok(detail);
    const char *cause =
        document_text(document, "kernel.perf_event_mlock_kb is %ld, and other profilers may be using it",
                      kernel_setting("perf_event_mlock_kb", 0));
    const char *cure = "raise ulimit -l, or sudo sysctl kernel.perf_event_mlock_kb=4100";
    return size < (size_t)getpagesize() ? missing("no ring fits", cause, cure) : limited(detail, cause, cure);
}

static struct verdict check_sample_rate(struct document *document)
{
    if (!has_perf_events())
        return ok("no setting limits the ptrace sampler");
    long rate = kernel_setting("perf_event_max_sample_rate", 0);
    const char *detail = document_text(document, "up to %ld Hz", rate);
    if (rate >= AMPLE_FREQUENCY)
        return ok(detail);
    return limited(detail, "the kernel lowers kernel.perf_event_max_sample_rate when samples take long",
                   "sudo sysctl kernel.perf_event_max_sample_rate=100000");
}

static struct verdict check_store(struct document *document)
{
    g_autofree char *directory = store_directory();
    g_autofree char *probe = g_build_filename(directory, "probe-XXXXXX", NULL);
    AUTO_FD int fd = g_mkdir_with_parents(directory, 0700) == 0 ? g_mkstemp(probe) : -1;
    if (fd < 0)
        return missing("binaries are not kept", document_text(document, "%s: %s", directory, g_strerror(errno)),
                       "set XDG_CACHE_HOME to a folder that you can write to");
    unlink(probe);
    return ok(document_text(document, "%s", directory));
}

static struct verdict check_libc_symbols(struct document *document)
{
    /* A sanitizer replaces most of libc's functions, but not this one. */
    Dl_info library;
    g_autoptr(elf_image) image =
        dladdr((void *)gnu_get_libc_version, &library) ? elf_image_open(library.dli_fname, NULL) : NULL;
    g_autoptr(elf_image) debug_image =
        image ? debug_file_find(image, &(struct debug_search){.recorded_path = library.dli_fname}) : NULL;
    if (debug_image || (image && elf_has_symtab(image)))
        return ok(document_text(document, "%s", elf_image_path(debug_image ? debug_image : image)));
    return limited("only exported functions have names", "libc is stripped and its debug file is not installed",
                   "sudo apt install libc6-dbg, or set DEBUGINFOD_URLS");
}

static struct verdict check_debuginfod(G_GNUC_UNUSED struct document *document)
{
    const char *urls = g_getenv("DEBUGINFOD_URLS"); /* not shown, since it may hold a password */
    if (!urls || !*urls)
        return missing("debug files are not downloaded", "DEBUGINFOD_URLS is not set",
                       "set it to your distribution's debuginfod server");
    return ok("DEBUGINFOD_URLS is set; no server was asked");
}

void doctor_examine(struct document *document)
{
    static const struct {
        const char *name;
        struct verdict (*run)(struct document *document);
    } checks[] = {
        {"own programs", check_own_programs},   {"kernel samples", check_kernel_samples},
        {"whole machine", check_whole_machine}, {"hardware counters", check_hardware_counters},
        {"LBR call stacks", check_lbr},         {"memory sampling", check_memory_sampling},
        {"kernel names", check_kernel_names},   {"ptrace", check_ptrace},
        {"tracepoints", check_tracepoints},     {"locked memory", check_locked_memory},
        {"sample rate", check_sample_rate},     {"build-id store", check_store},
        {"libc symbols", check_libc_symbols},   {"debuginfod", check_debuginfod},
    };
    struct table *table = document_add_table(document, "checks", "What this machine allows", columns);
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        struct verdict verdict = checks[i].run(document);
        table_add_row(table, text_value(checks[i].name), text_value(verdict.status), text_value(verdict.detail),
                      text_value(verdict.cause), text_value(verdict.cure));
    }
}

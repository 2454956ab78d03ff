#include "capture/event_open.h"

#include "base/error.h"
#include "base/file.h"
#include "pmu/catalog.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FEW_FILES_CAUSE "too many threads and CPUs for the limit on open files"
#define FEW_FILES_CURE "raise it with ulimit -n"

enum {
    SPARE_DESCRIPTORS = 8
};

int perf_event_open_with(struct perf_event_attr *attr, pid_t pid, int cpu, int leader_fd, unsigned long flags)
{
    return (int)syscall(SYS_perf_event_open, attr, pid, cpu, leader_fd, flags | PERF_FLAG_FD_CLOEXEC);
}

int perf_event_open(struct perf_event_attr *attr, pid_t pid, int cpu)
{
    return perf_event_open_with(attr, pid, cpu, -1, 0);
}

/* EINVAL does not say what is wrong, so a feature is tried alone, on an event that every kernel has. */
static bool kernel_lacks(struct perf_event_attr feature)
{
    feature.size = PERF_ATTR_SIZE_VER7;
    feature.type = PERF_TYPE_SOFTWARE;
    feature.config = PERF_COUNT_SW_DUMMY;
    feature.disabled = feature.exclude_kernel = 1;
    AUTO_FD int fd = perf_event_open(&feature, 0, -1);
    return fd < 0 && errno == EINVAL;
}

static bool drop_what_kernel_lacks(struct perf_event_attr *attr)
{
    if (attr->read_format & PERF_FORMAT_LOST && kernel_lacks((struct perf_event_attr){.read_format = PERF_FORMAT_LOST}))
        attr->read_format &= ~(uint64_t)PERF_FORMAT_LOST; /* Linux 6.0 */
    else if (attr->build_id && kernel_lacks((struct perf_event_attr){.build_id = 1}))
        attr->build_id = 0; /* Linux 5.12 */
    else if (attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT &&
             kernel_lacks((struct perf_event_attr){.sample_type = PERF_SAMPLE_WEIGHT_STRUCT}))
        attr->sample_type ^= PERF_SAMPLE_WEIGHT_TYPE; /* likewise */
    else
        return false;
    return true;
}

static bool may_be_less_precise(const struct perf_event_attr *attr, int number)
{
    /* Since Golden Cove only one counter has the third level, and loads cannot be sampled on it. */
    if (attr->precise_ip == 3 || number != EINVAL)
        return attr->precise_ip;
    /* AMD hands precise cycles to IBS, which cannot leave guests out. */
    if (attr->exclude_guest && attr->sample_period && pmu_host_find(pmu_this_host(), "ibs_op"))
        return false;
    /* A memory event needs PEBS, so an EINVAL for something else must not cost it that. */
    return attr->precise_ip && !(attr->sample_type & PERF_SAMPLE_DATA_SRC);
}

/* Before Linux 6.6, Arm's driver takes no generic event that names its PMU. A sampled one is opened on each CPU, which
 * says enough. A counted one follows its task, and so needs the PMU's own code for it. */
static bool name_pmu_another_way(struct perf_event_attr *attr)
{
    static const char *const arm_names[] = {"cpu_cycles",       "inst_retired",   "l1d_cache",
                                            "l1d_cache_refill", "br_retired",     "br_mis_pred",
                                            "bus_cycles",       "stall_frontend", "stall_backend"};
    uint64_t type = attr->config >> PERF_PMU_TYPE_SHIFT;
    uint64_t generic = attr->config & PERF_HW_EVENT_MASK;
    if (!type || (attr->type != PERF_TYPE_HARDWARE && attr->type != PERF_TYPE_HW_CACHE))
        return false;
    if (attr->sample_period) {
        attr->config = generic;
        return true;
    }
    VEC_EACH(pmu, &pmu_host_scan(pmu_this_host())->pmus) {
        bool is_meant = pmu->type == type && attr->type == PERF_TYPE_HARDWARE && generic < G_N_ELEMENTS(arm_names);
        g_autofree char *terms = is_meant ? pmu_read(pmu, "events/%s", arm_names[generic]) : NULL;
        if (terms && g_str_has_prefix(terms, "event=")) {
            attr->type = pmu->type;
            attr->config = g_ascii_strtoull(terms + strlen("event="), NULL, 0);
            return true;
        }
    }
    return false;
}

static bool give_up_something(struct perf_event_attr *attr, int number)
{
    if ((number == EACCES || number == EPERM) && !attr->exclude_kernel && !attr->exclude_user) {
        attr->exclude_kernel = attr->exclude_hv = attr->exclude_callchain_kernel = 1;
        return true;
    }
    /* ENOENT is also AMD's answer to a precise event that IBS does not have. */
    if (number != EINVAL && number != EOPNOTSUPP && number != ENOENT)
        return false;
    if ((number == EINVAL && drop_what_kernel_lacks(attr)) || (number == ENOENT && name_pmu_another_way(attr)))
        return true;
    if (may_be_less_precise(attr, number))
        attr->precise_ip--;
    else if (attr->exclude_guest && number != ENOENT)
        attr->exclude_guest = 0;
    else
        return false;
    return true;
}

bool event_ask_for_less(struct perf_event_attr *attr, int number)
{
    bool has_given_up = give_up_something(attr, number);
    errno = number;
    return has_given_up;
}

bool event_errno_is_denial(int number)
{
    return number == EACCES || number == EPERM || number == ENOSYS;
}

struct refusal event_explain(const struct perf_event_attr *attr, pid_t pid, int number)
{
    if (event_errno_is_denial(number) && pid > 0 && kill(pid, 0) != 0 && errno == EPERM)
        return refusal_of("it is another user's process", "run hotlens with sudo");
    if (event_errno_is_denial(number))
        return permissions_explain(pid == -1               ? PRIVILEGE_SAMPLE_ALL
                                   : !attr->exclude_kernel ? PRIVILEGE_SAMPLE_KERNEL
                                                           : PRIVILEGE_SAMPLE_OWN);
    bool is_for_core =
        attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE || attr->type == PERF_TYPE_RAW;
    if (is_for_core && !pmu_host_scan(pmu_this_host())->core_count)
        return refusal_of(NO_PMU_CAUSE, attr->sample_period ? "cpu-clock works everywhere" : NO_PMU_CURE);
    switch (number) {
    case EMFILE:
        return refusal_of(FEW_FILES_CAUSE, FEW_FILES_CURE);
    case ENOENT:
    case ENODEV:
    case ENXIO:
        return refusal_of("this machine has no such counter", "hotlens events lists those that it has");
    case EBUSY:
    case ENOSPC:
        return refusal_of("its counters are all in use", "count fewer events, or stop other profilers");
    case EINVAL:
    case EOPNOTSUPP:
        return refusal_of("its PMU does not have it, or refuses one of its terms or modifiers",
                          attr->sample_period ? "try it without them, or count it with hotlens stat"
                                              : "try it without them; hotlens events lists the events");
    default:
        return refusal_of(g_strerror(number), "the kernel's log may say more");
    }
}

struct event_totals event_read_totals(int fd)
{
    uint64_t words[4] = {0}; /* the count, and then what was asked for: both times, the losses, or all three */
    ssize_t size = read(fd, words, sizeof words);
    return size == 2 * sizeof *words ? (struct event_totals){.lost = words[1]}
                                     : (struct event_totals){words[1], words[2], words[3]};
}

bool events_leave_descriptors(bool have_run_out, GError **error)
{
    raise_soft_limit(RLIMIT_NOFILE);
    int spare[SPARE_DESCRIPTORS];
    size_t count = 0;
    while (count < SPARE_DESCRIPTORS && (spare[count] = open("/", O_PATH | O_CLOEXEC)) >= 0)
        count++;
    have_run_out |= count < SPARE_DESCRIPTORS;
    while (count)
        close(spare[--count]);
    return !have_run_out || fail(error, "cannot open the events: " FEW_FILES_CAUSE "; " FEW_FILES_CURE);
}

void raise_soft_limit(int resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0)
        setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

#include "capture/kind_clock.h"

#include "base/file.h"
#include "capture/event_open.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

/* Less is no turn-taking: the clock and the event start in turn, and before Linux 6.2 do so at each switch too. */
static const double LEAST_MISSED_SHARE = 0.02;

int kind_clock_open(struct kind_clock *clock, pid_t pid, const number_list *cpus, bool starts_at_exec)
{
    struct perf_event_attr attr = {.size = PERF_ATTR_SIZE_VER7,
                                   .type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_DUMMY,
                                   .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
                                   .disabled = 1,
                                   .inherit = 1,
                                   .exclude_kernel = 1,
                                   .enable_on_exec = starts_at_exec};
    raise_soft_limit(RLIMIT_NOFILE);
    VEC_EACH(cpu, cpus) {
        int fd = perf_event_open(&attr, pid, (int)*cpu);
        if (fd < 0) {
            int cause = errno;
            kind_clock_close(clock);
            return cause;
        }
        vec_push(&clock->fds, fd);
    }
    return 0;
}

void kind_clock_close(struct kind_clock *clock)
{
    VEC_EACH(fd, &clock->fds)
        file_close(fd);
    vec_clear(&clock->fds);
}

void kind_clock_control(const struct kind_clock *clock, unsigned long request)
{
    VEC_EACH(fd, &clock->fds)
        ioctl(*fd, request, 0);
}

void kind_clock_read(struct kind_clock *clock)
{
    uint64_t total_ns = 0;
    uint64_t count_and_time[2];
    VEC_EACH(fd, &clock->fds)
        total_ns += read(*fd, count_and_time, sizeof count_and_time) == sizeof count_and_time ? count_and_time[1] : 0;
    clock->step_ns = total_ns - clock->total_ns;
    clock->total_ns = total_ns;
}

double kind_clock_limit(const struct kind_clock *clock, double enabled_ns, double running_ns)
{
    if (!clock || !clock->fds.count)
        return enabled_ns;
    double possible_ns = MIN(enabled_ns, (double)clock->step_ns);
    return running_ns < possible_ns * (1 - LEAST_MISSED_SHARE) ? possible_ns : running_ns;
}

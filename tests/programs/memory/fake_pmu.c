/* Preloaded into hotlens, this stands in for hardware that a sysfs tree describes. It appends each request to the file
 * "requests" and opens a dummy event instead. Once subject.c is ready, it plays SPE into the first AUX ring. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    ROUNDS = 5,
    RECORDS_A_ROUND = 100,
};

static struct perf_event_mmap_page *control;
static int control_fd;
static uint8_t *aux;

/* The kernel's drivers: arch/x86/events/intel/core.c, arch/x86/events/amd/ibs.c and drivers/perf/arm_pmu.c. */
static int refusal_by(const char *driver, const struct perf_event_attr *attr)
{
    int is_generic = attr->type == PERF_TYPE_HARDWARE;
    if (!strcmp(driver, "golden cove"))
        return attr->precise_ip == 3 && attr->config == 0x1cd ? EINVAL : 0;
    if (!strcmp(driver, "arm 6.1"))
        return is_generic && attr->config >> 32 ? ENOENT : 0;
    if (attr->precise_ip > 2)
        return EOPNOTSUPP;
    if (attr->precise_ip && (!is_generic || attr->config != PERF_COUNT_HW_CPU_CYCLES))
        return ENOENT;
    return attr->precise_ip && attr->exclude_guest ? EINVAL : 0;
}

static int refusal_of(const struct perf_event_attr *attr)
{
    const char *driver = getenv("DRIVER");
    if (driver)
        return refusal_by(driver, attr);
    int is_new =
        attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT || attr->build_id || attr->read_format & PERF_FORMAT_LOST;
    return getenv("OLD_KERNEL") && is_new ? EINVAL : attr->precise_ip > 2 ? EOPNOTSUPP : 0;
}

long syscall(long sysno, ...)
{
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    long words[6];
    va_list arguments;
    va_start(arguments, sysno);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    if (sysno != SYS_perf_event_open)
        return real(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);

    struct perf_event_attr attr = {0};
    memcpy(&attr, (void *)words[0], PERF_ATTR_SIZE_VER7);
    if ((errno = refusal_of(&attr)))
        return -1;
    FILE *log = fopen("requests", "a");
    fwrite(&attr, PERF_ATTR_SIZE_VER7, 1, log);
    fwrite((int[]){(int)words[2], (int)words[3]}, sizeof(int), 2, log);
    fclose(log);
    /* Each kind of core has one CPU, and the PMU with the type 4 has the first. Its counters count nanoseconds. */
    const char *cpus = getenv("KINDS");
    int counts_time = cpus && attr.type == PERF_TYPE_HARDWARE;
    if (counts_time)
        words[2] = strtol(cpus + (attr.config >> 32 == 4 ? 0 : strcspn(cpus, " ")), NULL, 10);
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = counts_time ? PERF_COUNT_SW_TASK_CLOCK : PERF_COUNT_SW_DUMMY;
    attr.exclude_kernel = 1;
    attr.sample_type &= ~(uint64_t)PERF_SAMPLE_BRANCH_STACK;
    return real(sysno, &attr, words[1], words[2], words[3], words[4]);
}

void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    int is_ring = (flags & MAP_SHARED) && (prot & PROT_WRITE) && fd >= 0;
    if (is_ring && offset) {
        void *memory = mmap64(NULL, len, prot, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        aux = fd == control_fd ? memory : aux;
        return memory;
    }
    void *memory = mmap64(addr, len, prot, flags, fd, offset);
    if (is_ring && !control && memory != MAP_FAILED) {
        control = memory;
        control_fd = fd;
    }
    return memory;
}

static uint64_t ticks(void)
{
#ifdef __aarch64__
    uint64_t count;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(count));
    return count;
#else
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
#endif
}

static void put_packet(uint8_t header, uint64_t payload)
{
    aux[control->aux_head++ % control->aux_size] = header;
    for (int i = 0; i < 1 << (header >> 4 & 3); i++)
        aux[control->aux_head++ % control->aux_size] = (uint8_t)(payload >> 8 * i);
}

int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
    static int rounds;
    unsigned long pc, address;
    FILE *ready = aux && rounds < ROUNDS ? fopen("ready", "r") : NULL;
    if (ready && fscanf(ready, "%lx %lx", &pc, &address) == 2) {
        for (int i = 0; i < RECORDS_A_ROUND; i++) {
            put_packet(0xb0, pc | 1UL << 63);
            put_packet(0x49, 0);
            put_packet(0x52, 0x31e);
            put_packet(0x98, 200 + (uint64_t)rounds);
            put_packet(0xb2, address);
            put_packet(0x43, 14);
            put_packet(0x71, ticks());
        }
        if (++rounds == ROUNDS)
            unlink("ready");
    }
    if (ready)
        fclose(ready);
    return epoll_pwait(epfd, events, maxevents, timeout, NULL);
}

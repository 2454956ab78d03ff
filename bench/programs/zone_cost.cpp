// Usage: zone_cost THREADS COUNT. Prints the CPU time that a thread spends on two bare counter reads and on an empty
// zone, in nanoseconds. -DTRACY_ENABLE makes it Tracy's zone, and -DCALLS a call of an empty function.
#include "../../include/hotlens.h"
#ifdef TRACY_ENABLE
#include <arpa/inet.h>
#include <common/TracyProtocol.hpp>
#include <net/if.h>
#include <sys/ioctl.h>
#include <tracy/Tracy.hpp>
#endif

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <pthread.h>
#include <unistd.h>

#define UNTRACED __attribute__((no_instrument_function))

enum {
    MAX_THREADS = 64
};

struct costs {
    double bare_ns, zone_ns;
};

static long count;
static pthread_barrier_t together;

UNTRACED static double cpu_ns()
{
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return double(now.tv_sec) * 1e9 + double(now.tv_nsec);
}

UNTRACED static double read_counters(long pairs)
{
    double start_ns = cpu_ns();
    for (long i = 0; i < pairs; i++) {
        uint64_t first = hl_counter_();
        uint64_t second = hl_counter_();
        asm volatile("" : : "r"(first), "r"(second));
    }
    return cpu_ns() - start_ns;
}

#ifdef CALLS
__attribute__((noinline)) static void empty()
{
    asm volatile("");
}
#endif

#ifdef TRACY_ENABLE
// Stands in for Tracy's server, which conda-forge lacks, and throws the data away. It needs a network namespace of its
// own, which also keeps Tracy's broadcasts in.
static void *serve_tracy(void *unused)
{
    int server = socket(AF_INET, SOCK_STREAM, 0);
    ifreq loopback{{"lo"}, {}};
    loopback.ifr_flags = IFF_UP;
    sockaddr_in address{AF_INET, htons(8086), {htonl(INADDR_LOOPBACK)}, {}};
    if (ioctl(server, SIOCSIFFLAGS, &loopback) != 0)
        exit(1);
    while (connect(server, reinterpret_cast<sockaddr *>(&address), sizeof address) != 0)
        usleep(10000);
    uint32_t version = tracy::ProtocolVersion;
    send(server, tracy::HandshakeShibboleth, tracy::HandshakeShibbolethSize, 0);
    send(server, &version, sizeof version, 0);
    for (static char bytes[1 << 20]; recv(server, bytes, sizeof bytes, 0) > 0;)
        continue;
    return unused;
}
#endif

// The zones run without a pause, so the collector has no time to catch up. The bare reads come before and after.
UNTRACED static void *measure(void *result)
{
    const long zones = count;
    pthread_barrier_wait(&together);
    double bare_ns = read_counters(zones / 4);
    double start_ns = cpu_ns();
    for (long i = 0; i < zones; i++) {
#if defined(TRACY_ENABLE)
        ZoneScopedN("empty");
#elif defined(CALLS)
        empty();
#else
        HL_ZONE("empty");
#endif
    }
    double zone_ns = cpu_ns() - start_ns;
    bare_ns += read_counters(zones / 4);
    *static_cast<costs *>(result) = {2 * bare_ns / double(zones), zone_ns / double(zones)};
    return nullptr;
}

UNTRACED int main(int argc, char **argv)
{
    int thread_count = argc == 3 ? atoi(argv[1]) : 0;
    if (thread_count < 1 || thread_count > MAX_THREADS)
        return 2;
    count = atol(argv[2]);
#ifdef TRACY_ENABLE
    pthread_t server;
    pthread_create(&server, nullptr, serve_tracy, nullptr);
    for (int tries = 0; tries < 500 && !TracyIsConnected; tries++)
        usleep(10000);
    if (!TracyIsConnected)
        return 1;
#endif
    pthread_t threads[MAX_THREADS];
    costs results[MAX_THREADS];
    pthread_barrier_init(&together, nullptr, thread_count);
    for (int i = 0; i < thread_count; i++)
        pthread_create(&threads[i], nullptr, measure, &results[i]);
    costs sum{};
    for (int i = 0; i < thread_count; i++) {
        pthread_join(threads[i], nullptr);
        sum = {sum.bare_ns + results[i].bare_ns, sum.zone_ns + results[i].zone_ns};
    }
    printf("%f %f\n", sum.bare_ns / thread_count, sum.zone_ns / thread_count);
#ifdef TRACY_ENABLE
    fflush(stdout);
    _exit(0); // it would wait for the server's leave
#endif
}

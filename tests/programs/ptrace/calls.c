/* System calls that a ptrace stop would fail or cut short. Each case also passes untraced. */
#include "check.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#define CASE_NS (200 * MS)
#define REPEAT for (long until = now_ns() + CASE_NS; now_ns() < until;)
#define SIZE (4L << 20)

static int epoll_fd;
static int semaphores;
static int quiet_pair[2];
static aio_context_t aio_context;
static sigset_t awaited;

static void prepare_waits(void)
{
    epoll_fd = epoll_create1(0);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, quiet_pair) == 0);
    sigaddset(&awaited, SIGUSR2);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
}

/* Each waits for what never comes, and says whether it ended with a time-out. */
static int wait_in_epoll(long length)
{
    struct epoll_event event;
    return epoll_wait(epoll_fd, &event, 1, (int)((length + MS - 1) / MS)) == 0;
}

static int wait_for_signal(long length)
{
    return sigtimedwait(&awaited, NULL, &(struct timespec){0, length}) == -1 && errno == EAGAIN;
}

static int wait_for_semaphore(long length)
{
    return semtimedop(semaphores, &(struct sembuf){0, -1, 0}, 1, &(struct timespec){0, length}) && errno == EAGAIN;
}

static int wait_for_io(long length)
{
    struct io_event event;
    return syscall(SYS_io_getevents, aio_context, 1, 1, &event, &(struct timespec){0, length}) == 0;
}

static int wait_on_socket(long length)
{
    char byte;
    setsockopt(quiet_pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, length / 1000}, sizeof(struct timeval));
    return recv(quiet_pair[0], &byte, 1, 0) == -1 && errno == EAGAIN;
}

/* Sends a signal that is ignored by default until its parent ends it. */
static pid_t start_pest(void)
{
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid)
        return pid;
    for (sleep_ns(5 * MS); getppid() == parent; sleep_ns(5 * MS))
        kill(parent, SIGWINCH);
    _exit(0);
}

static void try_wait(int (*times_out)(long))
{
    prepare_waits();
    REPEAT
    {
        burn_ns(20000);
        CHECK(times_out(20000));
    }
    /* It must neither end early nor be put off for ever. Sockets count in scheduler ticks. */
    pid_t pest = start_pest();
    long began = now_ns();
    CHECK(times_out(100 * MS));
    CHECK(now_ns() - began >= (times_out == wait_on_socket ? 90 : 100) * MS);
    kill(pest, SIGKILL);
    status_of(pest, 0);
}

static void epoll_case(void)
{
    try_wait(wait_in_epoll);
}

static void sigtimedwait_case(void)
{
    try_wait(wait_for_signal);
}

static void semop_case(void)
{
    semaphores = semget(IPC_PRIVATE, 1, 0600);
    CHECK(semaphores >= 0);
    pid_t pid = fork(); /* so that a failure does not leave the set behind */
    if (!pid) {
        try_wait(wait_for_semaphore);
        _exit(0);
    }
    int status = status_of(pid, 0);
    semctl(semaphores, 0, IPC_RMID);
    CHECK(status == 0);
}

static void aio_case(void)
{
    CHECK(syscall(SYS_io_setup, 1, &aio_context) == 0);
    try_wait(wait_for_io);
}

static void socket_timeout_case(void)
{
    try_wait(wait_on_socket);
}

static volatile int is_done;

static void *spin(void *unused)
{
    while (!is_done)
        continue;
    return unused;
}

/* The spinning thread is stopped all the time, and may take the SIGCHLD that woke the other. */
static void sigchld_case(void)
{
    prepare_waits();
    pthread_t spinner = start_thread(spin);
    REPEAT
    {
        pid_t pid = fork();
        if (!pid) {
            sleep_ns(MS);
            _exit(0);
        }
        CHECK(wait_in_epoll(4 * MS));
        status_of(pid, 0);
    }
    is_done = 1;
    pthread_join(spinner, NULL);
}

static unsigned *numbered_buffer(void)
{
    static unsigned words[SIZE / sizeof(unsigned)];
    for (unsigned i = 0; i < SIZE / sizeof *words; i++)
        words[i] = i;
    return words;
}

static long send_by(int way, int fd, char *bytes, int file)
{
    struct iovec parts[] = {
        {bytes, 1000}, {bytes, 0}, {bytes + 1000, SIZE / 2}, {bytes + 1000 + SIZE / 2, SIZE / 2 - 1000}};
    switch (way) {
    case 0:
        return write(fd, bytes, SIZE);
    case 1:
        return writev(fd, parts, 4);
    case 2:
        return send(fd, bytes, SIZE, MSG_NOSIGNAL);
    case 3:
        return sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 4}, 0);
    default:
        return sendfile(fd, file, &(off_t){0}, SIZE);
    }
}

static long receive_by(int way, int fd, char *bytes)
{
    struct iovec parts[] = {{bytes, SIZE / 4}, {bytes + SIZE / 4, SIZE - SIZE / 4}};
    if (way == 1)
        return recv(fd, bytes, SIZE, MSG_WAITALL);
    if (way == 2)
        return recvmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_WAITALL);
    long done = 0;
    for (long size; done < SIZE && (size = read(fd, bytes + done, SIZE - done)) > 0;)
        done += size;
    return done;
}

static void try_transfers(int from, int to, int is_socket)
{
    char *bytes = (char *)numbered_buffer();
    pid_t reader = fork();
    if (!reader) {
        static char received[SIZE];
        close(to);
        for (long size, round = 0; (size = receive_by(is_socket ? (int)(round % 3) : 0, from, received)); round++) {
            CHECK(size == SIZE && memcmp(received, bytes, SIZE) == 0);
            memset(received, 0xff, SIZE);
        }
        _exit(0);
    }
    close(from);
    int file = memfd_create("numbers", 0);
    CHECK(write(file, bytes, SIZE) == SIZE);
    int ways = is_socket ? 5 : 2;
    REPEAT
    for (int way = 0; way < ways; way++)
        CHECK(send_by(way, to, bytes, file) == SIZE);
    close(to);
    CHECK(status_of(reader, 0) == 0);
}

static void pipe_case(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    try_transfers(ends[0], ends[1], 0);
}

static void unix_socket_case(void)
{
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    try_transfers(ends[0], ends[1], 1);
}

static void tcp_case(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int client = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(listener >= 0 && client >= 0 && bind(listener, (struct sockaddr *)&address, size) == 0);
    CHECK(listen(listener, 1) == 0 && getsockname(listener, (struct sockaddr *)&address, &size) == 0);
    CHECK(connect(client, (struct sockaddr *)&address, size) == 0);
    try_transfers(accept(listener, NULL, NULL), client, 1);
}

static void devices_case(void)
{
    static char bytes[SIZE];
    static const char zeros[SIZE];
    int zero = open("/dev/zero", O_RDONLY);
    int random = open("/dev/urandom", O_RDONLY);
    REPEAT
    {
        CHECK(getrandom(bytes, SIZE, 0) == SIZE && memcmp(bytes + SIZE - 16, zeros, 16) != 0);
        CHECK(read(zero, bytes, SIZE) == SIZE && memcmp(bytes, zeros, SIZE) == 0);
        CHECK(read(random, bytes, SIZE) == SIZE && memcmp(bytes + SIZE - 16, zeros, 16) != 0);
        CHECK(readv(zero, (struct iovec[]){{bytes, SIZE / 2}, {bytes + SIZE / 2, SIZE / 2}}, 2) == SIZE);
        CHECK(memcmp(bytes, zeros, SIZE) == 0);
    }
}

/* Counts that are short of themselves must stay so, or these calls would block. */
static void honest_short_case(void)
{
    static char bytes[SIZE];
    int full[2], plain[2], packets[2];
    CHECK(pipe2(full, O_NONBLOCK) == 0 && pipe(plain) == 0 && socketpair(AF_UNIX, SOCK_DGRAM, 0, packets) == 0);
    REPEAT
    {
        long size = write(full[1], bytes, SIZE);
        CHECK(size > 0 && size < SIZE && read(full[0], bytes, SIZE) == size);
        CHECK(write(plain[1], bytes, 10) == 10 && read(plain[0], bytes, SIZE) == 10);
        CHECK(send(packets[0], bytes, 10, 0) == 10 && recv(packets[1], bytes, SIZE, MSG_WAITALL) == 10);
        int ending[2];
        CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ending) == 0 && write(ending[0], bytes, 10) == 10);
        close(ending[0]);
        CHECK(recv(ending[1], bytes, SIZE, MSG_WAITALL) == 10);
        close(ending[1]);
    }
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {
        {"epoll", epoll_case},     {"sigtimedwait", sigtimedwait_case},     {"semop", semop_case},
        {"aio", aio_case},         {"socket_timeout", socket_timeout_case}, {"sigchld", sigchld_case},
        {"pipe", pipe_case},       {"unix_socket", unix_socket_case},       {"tcp", tcp_case},
        {"devices", devices_case}, {"honest_short", honest_short_case},     {0},
    };
    CHECK(argc > 1);
    return run_cases(cases, argv + 1);
}

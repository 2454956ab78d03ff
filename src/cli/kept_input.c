#include "cli/kept_input.h"

#include "base/error.h"
#include "base/file.h"
#include "base/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_KEPT_BYTES = 1 << 30
};

struct kept_input {
    int again_fd;
    off_t start, end;

    /* A pipe is handed on as it is read, since it may never end. */
    GThread *relay;
    int to_program[2];
    int stop[2];
};

static bool wait_for(const struct kept_input *input, int fd, short event)
{
    struct pollfd waits[] = {{fd, event, 0}, {input->stop[0], POLLIN, 0}};
    return poll(waits, 2, -1) > 0 && !waits[1].revents;
}

static bool hand_on(const struct kept_input *input, const char *block, ssize_t size)
{
    while (size > 0 && wait_for(input, input->to_program[1], POLLOUT)) {
        ssize_t written = write(input->to_program[1], block, (size_t)size);
        block += MAX(written, 0);
        size -= MAX(written, 0);
    }
    return !size;
}

static void *relay(void *context)
{
    struct kept_input *input = context;
    char block[1 << 16];
    for (size_t kept = 0; wait_for(input, STDIN_FILENO, POLLIN);) {
        ssize_t size = read(STDIN_FILENO, block, sizeof block);
        if (size < 0 && errno == EAGAIN)
            continue;
        if (size <= 0)
            break;
        kept += (size_t)size;
        if (kept > MOST_KEPT_BYTES || write(input->again_fd, block, (size_t)size) != size)
            file_close(&input->again_fd);
        if (!hand_on(input, block, size))
            break;
    }
    file_close(&input->to_program[1]);
    return NULL;
}

static bool start_relay(struct kept_input *input, GError **error)
{
    struct spool copy;
    if (!spool_open(&copy, error))
        return false;
    input->again_fd = copy.fd;
    if (pipe2(input->to_program, O_CLOEXEC) != 0 || pipe2(input->stop, O_CLOEXEC) != 0)
        return fail_errno(error, "cannot keep standard input");
    fcntl(input->to_program[1], F_SETFL, O_NONBLOCK);
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    input->relay = g_thread_new("input", relay, input);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return true;
}

struct kept_input *kept_input_new(GError **error)
{
    struct kept_input *input = g_new(struct kept_input, 1);
    *input = (struct kept_input){-1, .to_program = {-1, -1}, .stop = {-1, -1}};
    struct stat status;
    if (fstat(STDIN_FILENO, &status) != 0 || isatty(STDIN_FILENO)) {
        input->again_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    } else if (!S_ISFIFO(status.st_mode) && !S_ISSOCK(status.st_mode)) {
        input->again_fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
        input->start = input->end = lseek(STDIN_FILENO, 0, SEEK_CUR);
    } else if (!start_relay(input, error)) {
        g_clear_pointer(&input, kept_input_free);
    }
    return input;
}

int kept_input_first(const struct kept_input *input)
{
    return input->relay ? input->to_program[0] : STDIN_FILENO;
}

void kept_input_end_first(struct kept_input *input)
{
    file_close(&input->stop[1]);
    if (input->relay)
        g_thread_join(g_steal_pointer(&input->relay));
    input->end = lseek(input->again_fd, 0, SEEK_CUR);
}

int kept_input_again(struct kept_input *input)
{
    lseek(input->again_fd, input->start, SEEK_SET);
    return input->again_fd;
}

void kept_input_free(struct kept_input *input)
{
    if (!input)
        return;
    lseek(input->again_fd, input->end, SEEK_SET);
    int *fds[] = {&input->again_fd, &input->to_program[0], &input->to_program[1], &input->stop[0], &input->stop[1]};
    for (size_t i = 0; i < G_N_ELEMENTS(fds); i++)
        file_close(fds[i]);
    g_free(input);
}

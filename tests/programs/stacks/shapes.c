/* Runs each awkward shape of frame once, to be single-stepped. Link with bare.S. */
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FUNCTION __attribute__((noinline)) static

/* Hand-written, with no call-frame information. Each calls `callback`. */
void bare_saves_registers(void (*callback)(void));
void bare_realigns(void (*callback)(void));
void bare_keeps_sp_in_frame(void (*callback)(void));
void bare_jumps_through_table(void (*callback)(void));
void bare_may_not_return(void (*callback)(void), int fails);
void bare_tail_calls(void (*callback)(void));
void misdescribed(void (*callback)(void));

static volatile int sink;

FUNCTION void leaf(void)
{
    sink++;
}

FUNCTION void touch(volatile char *bytes)
{
    bytes[0] = (char)sink;
}

FUNCTION void realigned(int size)
{
    _Alignas(128) char aligned[128];
    touch(alloca(size));
    touch(aligned);
    sink++;
}

FUNCTION void large_frame(void)
{
    char bytes[20000];
    touch(bytes);
    sink++;
}

FUNCTION int many_registers(int depth)
{
    int a = sink, b = sink, c = sink, d = sink, e = sink, f = sink, g = sink;
    if (!depth)
        return 0;
    int rest = many_registers(depth - 1);
    return ((((((rest ^ a) * b) ^ c) * d) ^ e) * f) ^ g;
}

FUNCTION void use_registers(void)
{
    sink = many_registers(2) & 1;
}

FUNCTION int compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

FUNCTION void library_calls(void)
{
    int numbers[] = {3, 1, 2};
    struct timespec resolution;
    qsort(numbers, 3, sizeof *numbers, compare);
    clock_getres(CLOCK_MONOTONIC, &resolution); /* clock_gettime would retry for ever when stepped slowly */
    sink++;
}

FUNCTION void handler(int signal_number)
{
    use_registers();
    sink += signal_number & 1;
}

FUNCTION void send_signal(void)
{
    raise(SIGUSR1);
    sink++;
}

FUNCTION void spawn(void)
{
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork): it moves its return address
    if (!child)
        _exit(0);
    waitpid(child, NULL, 0);
}

int main(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    realigned(32 + sink);
    large_frame();
    library_calls();
    bare_saves_registers(use_registers);
    bare_realigns(use_registers);
    bare_realigns(send_signal);
    bare_keeps_sp_in_frame(use_registers);
    bare_jumps_through_table(leaf);
    bare_may_not_return(leaf, 0);
    bare_tail_calls(leaf);
    misdescribed(leaf);
    spawn();
    return 0;
}

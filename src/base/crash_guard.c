#include "base/crash_guard.h"

#include <glib.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

static _Thread_local sigjmp_buf *volatile way_out;
static struct sigaction previous_for_memory, previous_for_arithmetic;

static void leave_call(int number)
{
    if (way_out)
        siglongjmp(*way_out, 1);
    /* Not ours: the instruction runs again, and faults as it would have. */
    sigaction(number, number == SIGSEGV ? &previous_for_memory : &previous_for_arithmetic, NULL);
}

static void *catch_crashes(G_GNUC_UNUSED void *unused)
{
    struct sigaction action = {.sa_handler = leave_call, .sa_flags = SA_NODEFER};
    sigaction(SIGSEGV, &action, &previous_for_memory);
    sigaction(SIGFPE, &action, &previous_for_arithmetic);
    return NULL;
}

bool crash_guard_call(void (*call)(void *context), void *context)
{
    static GOnce once = G_ONCE_INIT;
    g_once(&once, catch_crashes, NULL);
    sigjmp_buf here;
    if (sigsetjmp(here, 0)) {
        way_out = NULL;
        return false;
    }
    way_out = &here;
    call(context);
    way_out = NULL;
    return true;
}

static size_t in_whole_pages(size_t size)
{
    return size + -size % (size_t)getpagesize();
}

void *crash_guard_allocate(size_t size)
{
    void *memory = mmap(NULL, in_whole_pages(size) + 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED || mprotect(memory, size, PROT_READ | PROT_WRITE) != 0)
        g_error("out of memory");
    return memory;
}

void crash_guard_free(void *memory, size_t size)
{
    if (memory)
        munmap(memory, in_whole_pages(size) + 1);
}

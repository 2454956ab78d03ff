/* known_work PAGES SLEEPS [LOOPS]: touches fresh pages, sleeps, then on AArch64 runs 4 instructions a loop. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    size_t page = (size_t)getpagesize();
    size_t size = strtoul(argv[1], NULL, 10) * page;
    volatile char *memory = mmap(NULL, size + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((char *)memory, size, MADV_NOHUGEPAGE);
    for (size_t offset = 0; offset < size; offset += page)
        memory[offset] = 1;
    for (long sleeps = strtol(argv[2], NULL, 10); sleeps > 0; sleeps--)
        usleep(1000);
#ifdef __aarch64__
    unsigned long loops = argc > 3 ? strtoul(argv[3], NULL, 10) : 1;
    __asm__ volatile("1: nop\n nop\n subs %0, %0, #1\n b.ne 1b" : "+r"(loops) : : "cc");
#endif
    return 0;
}

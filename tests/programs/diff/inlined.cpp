/* All the page faults are in a static function, which has a mangled name only where it is not inlined. */
#include <sys/mman.h>

static void touch(volatile char *pages, long count)
{
    for (long i = 0; i < count; i++)
        pages[i * 4096] = 1;
}

int main(int argc, char ** /* argv */)
{
    long count = 500L * argc;
    void *pages = mmap(nullptr, count * 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, count * 4096, MADV_NOHUGEPAGE);
    touch(static_cast<char *>(pages), count);
}

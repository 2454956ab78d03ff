/* A program before and after small edits, which macros choose. */

#ifdef MOVED
#line 100
#endif

static volatile long sink;

__attribute__((noipa)) static void work(long steps)
{
    for (long i = 0; i < steps; i++) {
        sink = i * 3;
#ifdef MORE_IN_LOOP
        __asm__ volatile("pause");
#endif
        sink += 7;
    }
}

__attribute__((noipa)) static void finish(void)
{
    sink = 0;
#ifdef ONE_MORE
    __asm__ volatile("nop");
#endif
}

int main(void)
{
    work(1000);
    finish();
    return 0;
}

/* Built twice, with another NAME and frame SIZE, so that the same addresses need other names and rules. */
#ifndef NAME
#define NAME plugin_work
#define SIZE 64
#endif

void plugin_run(void);

static volatile unsigned long sink;

__attribute__((noinline)) static void NAME(void)
{
    volatile char bytes[SIZE];
    for (unsigned i = 0; i < 3000000; i++)
        bytes[i % SIZE] = (char)sink++;
    sink += bytes[0];
}

void plugin_run(void)
{
    NAME();
    sink++;
}

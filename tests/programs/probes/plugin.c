/* Calls plugin_step() once when it is loaded, and once when it is run. */
#ifndef VALUE
#define VALUE 1
#endif

static __attribute__((noinline, used)) int plugin_step(void)
{
    __asm__ volatile("");
    return VALUE;
}

__attribute__((constructor)) static void plugin_start(void)
{
    plugin_step();
    __asm__ volatile("");
}

int plugin_run(void)
{
    int value = plugin_step();
    __asm__ volatile("" : "+r"(value));
    return value;
}

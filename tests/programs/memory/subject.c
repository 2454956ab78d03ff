/* Tells fake_pmu.c what to sample, and waits until it has. */
#include <stdio.h>
#include <unistd.h>

long table[512];

__attribute__((noinline)) long look_up(const long *entry)
{
    return *entry;
}

int main(void)
{
    FILE *file = fopen("ready.new", "w");
    fprintf(file, "%lx %lx\n", (unsigned long)look_up, (unsigned long)&table[7]);
    fclose(file);
    rename("ready.new", "ready");
    while (access("ready", F_OK) == 0)
        usleep(2000);
    return (int)look_up(&table[7]) + 3;
}

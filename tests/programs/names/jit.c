/* A tiny runtime: runs a generated loop as "generated_first", then at the same address as "generated_second" for three
 * times as long. `jit map` names them in /tmp/perf-PID.map, `jit dump` in ./jit-PID.dump, and `jit unnamed`
 * nowhere. Prints its pid. */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifdef __aarch64__
static const uint32_t count_down[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0}; /* subs x0, x0, 1; b.ne; ret */
#else
static const uint8_t count_down[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3}; /* dec %rdi; jnz; ret */
#endif

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static uint64_t pair(uint64_t low, uint64_t high)
{
    return low | high << 32;
}

static FILE *open_dump(void)
{
    char path[64];
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    FILE *file = fopen(path, "w+");
    uint64_t header[] = {pair(0x4A695444, 1), pair(40, 0), pair(0, getpid()), now_ns(), 0};
    fwrite(header, sizeof header, 1, file);
    fflush(file);
    /* This mapping is how a profiler learns of the file. */
    return mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0) == MAP_FAILED ? NULL : file;
}

static FILE *open_map(void)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    return fopen(path, "w");
}

static void announce(FILE *file, int is_dump, const void *code, const char *name, uint64_t index)
{
    uint64_t address = (uintptr_t)code;
    uint64_t size = sizeof count_down;
    if (is_dump) {
        uint64_t load[] = {
            pair(0, 56 + strlen(name) + 1 + size), now_ns(), pair(getpid(), getpid()), address, address, size, index};
        fwrite(load, sizeof load, 1, file);
        fwrite(name, strlen(name) + 1, 1, file);
        fwrite(code, size, 1, file);
    } else {
        fprintf(file, "%lx %lx %s\n", address, size, name);
    }
    fflush(file);
}

static void run_until(void *code, long milliseconds)
{
    while (clock() < milliseconds * (CLOCKS_PER_SEC / 1000))
        ((void (*)(long))code)(1000000);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "unnamed";
    int is_dump = strcmp(mode, "dump") == 0;
    FILE *file = is_dump ? open_dump() : strcmp(mode, "map") == 0 ? open_map() : fopen("/dev/null", "w");
    char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!file || code == MAP_FAILED)
        return 1;
    memcpy(code, count_down, sizeof count_down);
    __builtin___clear_cache(code, code + sizeof count_down);

    announce(file, is_dump, code, "generated_first", 1);
    run_until(code, 75);
    announce(file, is_dump, code, "generated_second", 2);
    run_until(code, 300);
    printf("%d\n", getpid());
    return fclose(file);
}

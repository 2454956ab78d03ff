/* Seeded random reads and writes, many across two lines, in a program without libc and so without other addresses. */
static _Alignas(1 << 20) char data[1 << 22];

void _start(void)
{
    static const unsigned spreads[] = {0x3ffff0, 0x3fff, 0x3007f, 0x3fff};
    long sum = 0;
    for (unsigned i = 0, seed = 1; i < 100000; i++) {
        seed = seed * 1103515245 + 12345;
        char *address = data + (seed >> 8 & spreads[i % 4]);
        if (seed >> 31)
            __asm__ volatile("movq $1, (%0)" : : "r"(address) : "memory");
        else
            __asm__ volatile("add (%1), %0" : "+r"(sum) : "r"(address) : "memory");
    }
    __asm__ volatile("syscall" : : "a"(60), "D"(0), "S"(sum));
}

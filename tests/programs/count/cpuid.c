#include <cpuid.h>
#include <stdio.h>

int main(void)
{
    unsigned eax, ebx, ecx, edx;
    for (unsigned subleaf = 0; subleaf < 2; subleaf++) {
        __cpuid_count(7, subleaf, eax, ebx, ecx, edx);
        printf("%u %u %u %u\n", eax, ebx, ecx, edx);
    }
    return 0;
}

#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    printf("%d %d %d\n", !!__builtin_cpu_supports("sse4.2"), !!__builtin_cpu_supports("avx2"),
           !!__builtin_cpu_supports("avx512f"));
    return strlen(argv[argc - 1]) > 5000;
}

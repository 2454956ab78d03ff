/* Spins 1000 rounds and exits with 3. With an argument, a child does so too. */
#include <sys/wait.h>
#include <unistd.h>

/* 2 * rounds + 1 instructions. */
void spin(long rounds);
__asm__(".text\n.type spin, %function\nspin: subs x0, x0, 1; b.ne spin; ret\n.size spin, . - spin");

int main(int argc, char **argv)
{
    (void)argv;
    if (argc > 1 && fork())
        wait(NULL);
    spin(1000);
    return 3;
}

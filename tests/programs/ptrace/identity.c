/* Prints its effective user, its arguments and one variable. With "leak", it leaks while another thread runs. */
#include "check.h"

static void *idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static void *volatile lost;

static void *leak(void *unused)
{
    lost = malloc(77);
    lost = NULL;
    return unused;
}

int main(int argc, char **argv)
{
    start_thread(idle);
    burn_ns(50 * MS);
    if (argc > 1 && strcmp(argv[1], "leak") == 0)
        pthread_join(start_thread(leak), NULL);
    printf("%d", (int)geteuid());
    for (int i = 1; i < argc; i++)
        printf(" %s", argv[i]);
    const char *word = getenv("WORD");
    printf(" %s\n", word ? word : "-");
    return 0;
}

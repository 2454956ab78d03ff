/* Asks another thread for answers through pipes, and sleeps whenever one is not there yet. The fix blocks in read()
 * until it comes. */
#include "planted.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

enum {
    QUESTIONS = 100,
    POLLING_US = 2000
};

static int questions[2], answers[2];

static void *answer(void *unused)
{
    for (int number; read(questions[0], &number, sizeof number) > 0;) {
        number *= number;
        if (write(answers[1], &number, sizeof number) < 0)
            break;
    }
    return unused;
}

static int ask(int number, bool polls)
{
    if (write(questions[1], &number, sizeof number) < 0)
        abort();
    do {
        if (polls)
            usleep(POLLING_US); /* PROBLEM */
    } while (read(answers[0], &number, sizeof number) < 0);
    return number;
}

int main(int argc, char **argv)
{
    bool polls = !wants_fix(argc, argv);
    pthread_t thread;
    if (pipe(questions) != 0 || pipe(answers) != 0 || pthread_create(&thread, NULL, answer, NULL) != 0)
        return 1;
    fcntl(answers[0], F_SETFL, polls ? O_NONBLOCK : 0);
    int sum = 0;
    for (int number = 0; number < QUESTIONS; number++)
        sum += ask(number, polls);
    printf("%d\n", sum);
}

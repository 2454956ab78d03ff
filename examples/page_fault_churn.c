/* Maps a new buffer for each frame, so every page of it faults again. The fix keeps one buffer. */
#include "planted.h"

#include <sys/mman.h>

enum {
    BYTES = 1 << 20,
    FRAMES = 400
};

static char *map_buffer(void)
{
    char *buffer = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffer == MAP_FAILED)
        abort();
    return buffer;
}

OPAQUE static int draw(char *buffer, int frame)
{
    memset(buffer, frame % 100, BYTES); /* PROBLEM */
    return buffer[frame];
}

int main(int argc, char **argv)
{
    char *buffer = map_buffer();
    int sum = 0;
    for (int frame = 0; frame < FRAMES; frame++) {
        sum += draw(buffer, frame);
        if (!wants_fix(argc, argv)) {
            munmap(buffer, BYTES);
            buffer = map_buffer();
        }
    }
    printf("%d\n", sum);
}

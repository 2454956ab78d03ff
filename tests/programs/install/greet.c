/* What a new user writes first: one zone, entered three times. */
#include <hotlens.h>

int main(void)
{
    for (int i = 0; i < 3; i++) {
        HL_ZONE("greet");
        for (volatile int step = 0; step < 10000000; step++) {
        }
    }
    return 0;
}

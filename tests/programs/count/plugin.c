#include "check.h"

#ifndef ROUNDS
#define ROUNDS 100
#endif

int plugin_run(void)
{
    spin(ROUNDS);
    return ROUNDS;
}

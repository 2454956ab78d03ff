/* A library for zone_cases.c to load and unload. -DNAME gives its zone, or with -finstrument-functions its function. */
#include "../../include/hotlens.h"

#ifndef NAME
#define NAME plugin
#endif

void run_plugin(void (*call_back)(void));

__attribute__((noinline)) static void NAME(void (*call_back)(void))
{
    HL_FUNCTION();
    call_back();
}

void run_plugin(void (*call_back)(void))
{
    NAME(call_back);
}

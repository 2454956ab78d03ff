/* For programs that check their own behaviour, natively and when counted. The first argument chooses a scene. */
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition), _Exit(1)))

struct scene {
    const char *name;
    void (*play)(void);
};

static inline int play_scene(const struct scene *scenes, const char *name)
{
    while (scenes->name && strcmp(scenes->name, name) != 0)
        scenes++;
    CHECK(scenes->name);
    scenes->play();
    return 0;
}

#if defined(__x86_64__) && !defined(__cplusplus)
/* 3 * rounds + 1 instructions. */
void spin(long rounds);
__asm__(".text\n.type spin, @function\nspin: nop; dec %rdi; jnz spin; ret\n.size spin, . - spin");
#endif

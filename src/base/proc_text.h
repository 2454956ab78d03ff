#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* The number after `label`, such as "\nPPid:", in the text of a /proc file. 0 if the label or the text is missing. */
static inline uint64_t proc_text_number(const char *text, const char *label, int base)
{
    const char *found = text ? strstr(text, label) : NULL;
    return found ? strtoull(found + strlen(label), NULL, base) : 0;
}

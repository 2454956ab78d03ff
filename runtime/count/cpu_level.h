/* --cpu-level: one made-up processor for each level of the x86-64 psABI. Libraries choose routines by vendor, model and
 * cache size as well as by features, so all of those are fixed. */
#pragma once

#include "thread.h"

void cpu_level_check(void); /* refuses a host that lacks a feature of the level */
void cpu_level_answer(struct registers *registers);

/* The binaries that traced processes have loaded: what to patch in each, and how to unwind it. */
#pragma once

#include "base/vec.h"
#include "symbols/function_bounds.h"
#include "trace/calls/shared.h"
#include "unwind/unwind.h"

#include <sys/stat.h>

#define V8_BUILTIN_PREFIX "Builtins_" /* generated code, although it is part of a binary */

struct wanted_function {
    char *text; /* as given */
    char *core; /* see pattern_core() */
    GPatternSpec *name;
    GPatternSpec *file; /* or NULL */
    bool has_matched;
};

struct probed_binary {
    char *path;
    struct stat identity;
    struct elf_image *image, *debug_image;
    struct function_bounds *bounds;
    struct unwind_table *table;
    uint32_t plan; /* its offset */
};

struct refusal_count {
    const char *reason;
    char *first_name;
    size_t count;
};

struct probed_binaries {
    struct calls_memory *memory;
    VEC(struct wanted_function) wanted;
    VEC(struct probed_binary) all; /* binary N is at N - 1 */
    VEC(struct refusal_count) refusals;
    VEC(struct site) sites; /* a copy that no program can write to; site N is at N - 1 */
    size_t plan_bytes;
};

void probed_binaries_want(struct probed_binaries *binaries, const char *pattern);
void probed_binaries_clear(struct probed_binaries *binaries);

/* These answer a struct question. */
uint32_t probed_binaries_plan(struct probed_binaries *binaries, const char *path, uint64_t inode, uint64_t loader_hook);
uint32_t probed_binaries_site(struct probed_binaries *binaries, uint32_t binary, uint64_t address);

struct function_bounds *probed_binary_bounds(struct probed_binary *binary);

/* steps.c. `address` may have ADDRESS_IS_EXACT. */
struct site probed_binary_site(struct probed_binary *binary, uint64_t address); /* with no binary or successor */
bool step_is_at_entry(const struct step *step);                                 /* the frame is as a call leaves it */

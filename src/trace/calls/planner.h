/* Works out the patch and the trampoline for a function's entry, from the binary's bytes alone. */
#pragma once

#include "base/id_map.h"
#include "base/vec.h"
#include "symbols/function_bounds.h"
#include "trace/calls/shared.h"

/* For the functions of one binary. */
struct planner {
    const struct elf_image *image;
    struct function_bounds *bounds;
    struct id_map patched; /* bytes that a probe has taken */
    uint8_t *far_targets;  /* x86: a bit for each byte of code that a long branch may lead to */
    uint64_t code_start, code_end;
};

void planner_clear(struct planner *planner);

/* These fill in `probe`, whose function is set, and return NULL; or return why they cannot. */
const char *plan_x86_64(struct planner *planner, struct probe_plan *probe);
const char *plan_aarch64(const struct planner *planner, struct probe_plan *probe);

/* A trampoline as it is being written. */
struct assembly {
    struct probe_plan *probe;
    size_t size;
};

static inline void assemble(struct assembly *out, const void *bytes, size_t size)
{
    memcpy(out->probe->code + out->size, bytes, size);
    out->size += size;
}

static inline void assemble_fixup(struct assembly *out, size_t offset, enum fixup_kind kind, uint64_t target)
{
    out->probe->fixups[out->probe->fixup_count++] = (struct fixup){target, (uint8_t)offset, kind};
}

/* Carries out hotlens's plan for a module, in this process's own copy of its pages. */
#include "probes.h"

#include <string.h>
#include <sys/mman.h>

#ifdef __x86_64__
#define REACH (UINT64_C(1) << 31)
#else
#define REACH (UINT64_C(1) << 27)
#endif

enum {
    SEARCH_STEP = 1 << 16, /* a multiple of any page size */
    LINE_BYTES = 64,
};

static size_t trampolines_size(const struct patched_module *module)
{
    return (size_t)module->plan->probe_count * TRAMPOLINE_BYTES;
}

static uint8_t *map_at(uint64_t address, size_t size)
{
    uint8_t *mapped =
        mmap((void *)address, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    return mapped == MAP_FAILED ? NULL : mapped;
}

/* Below if it can, since a heap grows up from the end of a program. */
static uint8_t *map_near(const struct patched_module *module)
{
    size_t size = trampolines_size(module);
    uint8_t *mapped = NULL;
    for (uint64_t gap = size; !mapped && gap < REACH && gap + SEARCH_STEP < module->start;
         gap += SEARCH_STEP + gap / 16)
        mapped = map_at((module->start - gap) & -(uint64_t)SEARCH_STEP, size);
    for (uint64_t gap = SEARCH_STEP; !mapped && gap < REACH; gap += SEARCH_STEP + gap / 16)
        mapped = map_at((module->end + gap) & -(uint64_t)SEARCH_STEP, size);
    return mapped;
}

/* Writes to `field` what is right for it at `address`. False if the target is out of reach. */
static bool link_field(uint8_t *field, uint64_t address, enum fixup_kind kind, uint64_t target)
{
    uint32_t word;
    uint64_t distance = target - address - (kind == FIXUP_X86_RELATIVE ? sizeof word : 0);
    if (kind >= FIXUP_ABSOLUTE) {
        memcpy(field, &target, sizeof target);
        return true;
    }
    memcpy(&word, field, sizeof word);
    word = kind == FIXUP_X86_RELATIVE ? (uint32_t)distance : word | (uint32_t)(distance / 4 % (1U << 26));
    memcpy(field, &word, sizeof word);
    return distance + REACH < 2 * REACH;
}

static bool write_trampoline(const struct patched_module *module, const struct probe_plan *plan, uint8_t *code)
{
    memcpy(code, plan->code, TRAMPOLINE_BYTES);
    *(struct probe *)code =
        (struct probe){(uint64_t)code + plan->resumption, (module->bias + plan->function) | ADDRESS_IS_EXACT,
                       plan->name ? hl_name((const char *)module->plan + plan->name) : 0};
    bool reaches = true;
    for (const struct fixup *fixup = plan->fixups; fixup < plan->fixups + plan->fixup_count; fixup++)
        reaches &= link_field(code + fixup->offset, (uint64_t)code + fixup->offset, fixup->kind,
                              fixup->kind == FIXUP_ENTRY  ? (uint64_t)probe_entry
                              : fixup->kind == FIXUP_SELF ? (uint64_t)code
                                                          : module->bias + fixup->target);
    return reaches;
}

static bool new_bytes_of(const struct patched_module *module, const struct patch *patch, const uint8_t *trampoline,
                         uint8_t bytes[MAX_PATCH_BYTES])
{
    size_t field = patch->size - sizeof(uint32_t);
    memcpy(bytes, patch->new_bytes, MAX_PATCH_BYTES);
    return !patch->leads_out ||
           link_field(bytes + field, module->bias + patch->address + field,
                      field ? FIXUP_X86_RELATIVE : FIXUP_ARM_BRANCH, (uint64_t)trampoline + TRAMPOLINE_PROBE_BYTES);
}

/* The pages of a module's patches in turn, which are sorted. Those of the loader and libc must stay executable. */
struct window {
    uint64_t start, end;
    bool stays_open;
};

static void close_window(struct window *window)
{
    if (window->end && !window->stays_open)
        mprotect((void *)window->start, window->end - window->start, PROT_READ | PROT_EXEC);
    window->start = window->end = 0;
}

static bool open_window(struct window *window, uint64_t address, size_t size)
{
    if (address >= window->start && address + size <= window->end)
        return true;
    close_window(window);
    uint64_t page = (uint64_t)getpagesize();
    struct window pages = {address & -page, (address + size + page - 1) & -page, window->stays_open};
    if (mprotect((void *)pages.start, pages.end - pages.start, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return false;
    *window = pages;
    return true;
}

/* With one store where it can, for the sake of other threads; and with no call, since it may be patching memcpy(). */
static bool write_code(struct window *window, uint64_t address, const uint8_t *bytes, size_t size, bool must_be_atomic)
{
    typedef volatile uint64_t __attribute__((aligned(1))) unaligned_word;
    uint64_t start = address % LINE_BYTES > LINE_BYTES - 8 ? address & -(uint64_t)8 : address;
    bool fits = address + size <= start + 8;
    if ((must_be_atomic && !fits) || !open_window(window, address, size))
        return false;
    if (must_be_atomic) {
        uint64_t word = *(unaligned_word *)start;
        for (size_t i = 0; i < size; i++)
            ((volatile uint8_t *)&word)[address - start + i] = bytes[i];
        *(unaligned_word *)start = word;
    } else {
        for (size_t i = 0; i < size; i++)
            ((volatile uint8_t *)address)[i] = bytes[i];
    }
    __builtin___clear_cache((char *)address, (char *)address + size);
    return true;
}

static bool apply(const struct patched_module *module, struct window *window, const struct patch *patch,
                  const uint8_t *trampoline)
{
    uint8_t bytes[MAX_PATCH_BYTES];
    uint64_t address = module->bias + patch->address;
    return !patch->size ||
           (memcmp((void *)address, patch->old_bytes, patch->size) == 0 &&
            new_bytes_of(module, patch, trampoline, bytes) && write_code(window, address, bytes, patch->size, false));
}

void patches_apply(struct patched_module *module)
{
    const struct binary_plan *plan = module->plan;
    uint8_t *trampolines = module->trampolines = map_near(module);
    for (uint32_t i = 0; trampolines && i < plan->probe_count; i++) {
        uint8_t *code = trampolines + (size_t)i * TRAMPOLINE_BYTES;
        if (!write_trampoline(module, &plan->probes[i], code))
            ((struct probe *)code)->key = 0;
    }
    if (!trampolines || mprotect(trampolines, trampolines_size(module), PROT_READ | PROT_EXEC) != 0) {
        calls_memory->mishaps[MISHAP_UNPATCHED] += plan->probe_count;
        return;
    }
    __builtin___clear_cache((char *)trampolines, (char *)trampolines + trampolines_size(module));
    struct window window = {.stays_open = plan->has_writable_code};
    for (uint32_t i = 0; i < plan->probe_count; i++) {
        const uint8_t *code = trampolines + (size_t)i * TRAMPOLINE_BYTES;
        if (!((const struct probe *)code)->key || !apply(module, &window, &plan->probes[i].pad, code) ||
            !apply(module, &window, &plan->probes[i].entry, code))
            calls_memory->mishaps[MISHAP_UNPATCHED]++;
    }
    close_window(&window);
}

/* Pads and trampolines stay, since a thread may be in them. So does a jump across two cache lines. */
void patches_revert(const struct patched_module *module)
{
    if (!module->trampolines)
        return;
    struct window window = {.stays_open = module->plan->has_writable_code};
    for (uint32_t i = 0; i < module->plan->probe_count; i++) {
        const struct patch *patch = &module->plan->probes[i].entry;
        uint8_t bytes[MAX_PATCH_BYTES];
        if (new_bytes_of(module, patch, module->trampolines + (size_t)i * TRAMPOLINE_BYTES, bytes) &&
            memcmp((void *)(module->bias + patch->address), bytes, patch->size) == 0)
            write_code(&window, module->bias + patch->address, patch->old_bytes, patch->size, true);
    }
    close_window(&window);
}

void patches_free(const struct patched_module *module)
{
    if (module->trampolines)
        munmap(module->trampolines, trampolines_size(module));
}

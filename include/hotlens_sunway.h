/* Counts events by region and by core on the 64 compute cores (CPEs) of a Sunway SW26010 core group, and prints a
 * report for `hotlens report`. It is C99, needs no library, and is included on both kinds of core.
 *
 * This header has not run on the chip: it is tested on other machines, with the register access replaced.
 *
 *   management core                                    compute core
 *     static struct hl_sw_profile profile;               struct hl_sw_core core;
 *     hl_sw_init(&profile, names, 2, NULL);              hl_sw_enter(&core, profile, _MYID);
 *     athread_spawn(kernel, &profile);                   hl_sw_start(&core, FORCE);
 *     athread_join();                                    hl_sw_stop(&core, FORCE);
 *     hl_sw_report(&profile, rank, stdout);              hl_sw_leave(&core);
 *
 * `hotlens events --cpu sw26010 --plan METRIC,...` says what to select in each run. */
#ifndef HOTLENS_SUNWAY_H
#define HOTLENS_SUNWAY_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each takes 80 bytes of a core's scratchpad. Every file of a program must see the same number. */
#ifndef HL_SW_MAX_REGIONS
#define HL_SW_MAX_REGIONS 16
#endif

/* Define both before including this file to replace the register access. `number` is a literal from 4 to 8. */
#ifndef HL_SW_READ_REGISTER
#define HL_SW_READ_REGISTER(number, value) __asm__ __volatile__("rcsr %0, " #number : "=r"(value) : : "memory")
#define HL_SW_WRITE_REGISTER(number, value) __asm__ __volatile__("wcsr %0, " #number : : "r"(value) : "memory")
#endif

#define HL_SW_CORES 64
#define HL_SW_COUNTERS 3
#define HL_SW_VALUES 4 /* cycles, then the counters */

/* A counter's register has the selector above the count. */
#define HL_SW_SELECTOR_SHIFT 59
#define HL_SW_LAST_SELECTOR 0x1f
#define HL_SW_COUNT_MASK (((uint64_t)1 << HL_SW_SELECTOR_SHIFT) - 1)

/* All three counters on, every kind of flop counted, and no overflow interrupts. */
#define HL_SW_CONTROL 0x3f0015

#define HL_SW_VARIABLE "HOTLENS_SUNWAY"
#define HL_SW_DEFAULT_SELECTION "0x03,0x0c,0x01" /* instructions, cycles without dual issue, gld */

struct hl_sw_totals {
    uint64_t values[HL_SW_VALUES];
    uint64_t calls;
};

/* In main memory. A core writes only its own part, so nothing is locked. */
struct hl_sw_profile {
    const char *const *names;
    unsigned region_count;
    unsigned selectors[HL_SW_COUNTERS];
    struct hl_sw_totals totals[HL_SW_CORES][HL_SW_MAX_REGIONS];
    uint64_t mistakes[HL_SW_CORES];
};

struct hl_sw_region {
    struct hl_sw_totals totals;
    uint64_t at_start[HL_SW_VALUES];
    uint64_t depth;
};

/* On a compute core's stack or in a __thread_local variable: in main memory, measuring would add gld and gst. */
struct hl_sw_core {
    struct hl_sw_profile *profile;
    unsigned id, region_count;
    uint64_t mistakes; /* starts and stops without a partner, or of no region */
    struct hl_sw_region regions[HL_SW_MAX_REGIONS];
};

/* On the management core. Regions are numbered by their place in `names`, which must outlive the profile.
 * `selection` is the codes for counters 0, 1 and 2, such as "0x03,0x0c,0x01". NULL takes them from the environment
 * variable HOTLENS_SUNWAY, if that is set, so that a plan's runs need no rebuild.
 * Returns 0, or -1 for a bad selection or too many regions; the profile then counts nothing. */
static inline int hl_sw_init(struct hl_sw_profile *profile, const char *const *names, unsigned region_count,
                             const char *selection)
{
    memset(profile, 0, sizeof *profile);
    if (!selection)
        selection = getenv(HL_SW_VARIABLE);
    if (!selection)
        selection = HL_SW_DEFAULT_SELECTION;
    for (unsigned i = 0; i < HL_SW_COUNTERS; i++) {
        char *end;
        unsigned long code = strtoul(selection, &end, 16);
        if (end == selection || code > HL_SW_LAST_SELECTOR || *end != (i + 1 < HL_SW_COUNTERS ? ',' : '\0'))
            return -1;
        profile->selectors[i] = (unsigned)code;
        selection = end + 1;
    }
    if (region_count > HL_SW_MAX_REGIONS)
        return -1;
    profile->names = names;
    profile->region_count = region_count;
    return 0;
}

/* On a compute core, when its kernel begins: selects the events. `id` is its number, from 0 to 63. */
static inline void hl_sw_enter(struct hl_sw_core *core, struct hl_sw_profile *profile, unsigned id)
{
    core->profile = profile;
    core->id = id;
    core->region_count = id < HL_SW_CORES ? profile->region_count : 0;
    core->mistakes = 0;
    memset(core->regions, 0, core->region_count * sizeof core->regions[0]);
    HL_SW_WRITE_REGISTER(5, (uint64_t)profile->selectors[0] << HL_SW_SELECTOR_SHIFT);
    HL_SW_WRITE_REGISTER(6, (uint64_t)profile->selectors[1] << HL_SW_SELECTOR_SHIFT);
    HL_SW_WRITE_REGISTER(7, (uint64_t)profile->selectors[2] << HL_SW_SELECTOR_SHIFT);
    HL_SW_WRITE_REGISTER(8, (uint64_t)HL_SW_CONTROL);
}

/* This core's cycles and three counts, without the selectors. */
static inline void hl_sw_read(uint64_t values[HL_SW_VALUES])
{
    HL_SW_READ_REGISTER(4, values[0]);
    HL_SW_READ_REGISTER(5, values[1]);
    HL_SW_READ_REGISTER(6, values[2]);
    HL_SW_READ_REGISTER(7, values[3]);
    for (unsigned i = 0; i < HL_SW_VALUES; i++)
        values[i] &= HL_SW_COUNT_MASK;
}

/* Regions may nest, overlap and recur. Totals are inclusive, and only the outermost of recursive calls counts. */
static inline void hl_sw_start(struct hl_sw_core *core, unsigned region)
{
    if (region >= core->region_count)
        core->mistakes++;
    else if (core->regions[region].depth++ == 0)
        hl_sw_read(core->regions[region].at_start);
}

static inline void hl_sw_stop(struct hl_sw_core *core, unsigned region)
{
    uint64_t now[HL_SW_VALUES];
    hl_sw_read(now);
    if (region >= core->region_count || !core->regions[region].depth) {
        core->mistakes++;
    } else if (--core->regions[region].depth == 0) {
        struct hl_sw_region *ended = &core->regions[region];
        for (unsigned i = 0; i < HL_SW_VALUES; i++)
            ended->totals.values[i] += (now[i] - ended->at_start[i]) & HL_SW_COUNT_MASK;
        ended->totals.calls++;
    }
}

/* On a compute core, when its kernel ends: adds what it counted to the profile. */
static inline void hl_sw_leave(struct hl_sw_core *core)
{
    for (unsigned region = 0; region < core->region_count; region++) {
        const struct hl_sw_region *counted = &core->regions[region];
        core->mistakes += counted->depth;
        if (!counted->totals.calls)
            continue;
        struct hl_sw_totals *sum = &core->profile->totals[core->id][region];
        for (unsigned i = 0; i < HL_SW_VALUES; i++)
            sum->values[i] += counted->totals.values[i];
        sum->calls += counted->totals.calls;
    }
    if (core->mistakes)
        core->profile->mistakes[core->id % HL_SW_CORES] += core->mistakes;
    core->region_count = 0;
    core->mistakes = 0;
}

/* On the management core, after the compute cores have been joined. `rank` tells core groups that share a log apart.
 * Each line stands alone and is written whole, so other output may come between. Returns 0, or -1 if a write failed. */
static inline int hl_sw_report(const struct hl_sw_profile *profile, unsigned rank, FILE *out)
{
    const unsigned *codes = profile->selectors;
    for (unsigned region = 0; region < profile->region_count; region++) {
        const char *name = profile->names[region];
        for (unsigned id = 0; id < HL_SW_CORES; id++) {
            const struct hl_sw_totals *sum = &profile->totals[id][region];
            fprintf(out,
                    "hotlens_sunway 1 rank=%u core=%u select=0x%02x,0x%02x,0x%02x calls=%llu mistakes=%llu "
                    "cycles=%llu counts=%llu,%llu,%llu region=\"%.*s\"\n",
                    rank, id, codes[0], codes[1], codes[2], (unsigned long long)sum->calls,
                    (unsigned long long)profile->mistakes[id], (unsigned long long)sum->values[0],
                    (unsigned long long)sum->values[1], (unsigned long long)sum->values[2],
                    (unsigned long long)sum->values[3], (int)strcspn(name, "\r\n"), name);
            fflush(out);
        }
    }
    return ferror(out) ? -1 : 0;
}

#endif

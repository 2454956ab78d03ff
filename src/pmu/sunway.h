/* The selectors and formulas of the Sunway SW26010's compute cores, from data/sunway.txt. */
#pragma once

#include "hotlens_sunway.h"
#include "pmu/cpu_model.h"

#define SUNWAY_MODEL "sw26010"
#define SUNWAY_CYCLES "cycles" /* the event of the cycle counter, which needs no selector */

struct sunway_selector {
    const char *name;  /* "PC0_CNT_INST" */
    const char *title; /* without the counter, as lwpf's reports have it */
    const char *event; /* what reports and formulas call it; selectors that count the same share it */
    unsigned counter, code;
    const char *unit;
    const char *meaning;
};

const struct cpu_model *sunway_model(void);
const struct sunway_selector *sunway_selectors(void); /* ends with an entry that has no name */

/* These give NULL if there is none. `name` may lack the counter's prefix, or be a code such as "0x03". */
const struct sunway_selector *sunway_selector_with_code(unsigned counter, unsigned code);
const struct sunway_selector *sunway_selector_named(unsigned counter, const char *name);

bool sunway_names_cycles(const char *name);

/* Of "A,B,C" for counters 0, 1 and 2. Fails with ERROR_USAGE. */
bool sunway_parse_selection(const char *text, const struct sunway_selector *selectors[HL_SW_COUNTERS], GError **error);

/* Calls `visit` with each name that a formula itself holds, and not those of the formulas that it uses. */
void sunway_each_name(const char *formula, void (*visit)(const char *name, void *context), void *context);

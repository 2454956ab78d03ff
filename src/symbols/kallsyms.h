/* A kernel's text symbols, sorted, in one block of bytes that can be stored and mapped again. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum kallsyms_owner {
    KALLSYMS_CORE,
    KALLSYMS_MODULE,
    KALLSYMS_GENERATED, /* BPF programs and the trampolines of ftrace and kprobes */
};

struct kallsyms_symbol {
    const char *name; /* lasts as long as the table */
    uint64_t start;
    enum kallsyms_owner owner;
};

/* Reads a file in the form of /proc/kallsyms. `stamp` is the caller's, to tell later whether the table is current. */
GBytes *kallsyms_read(const char *path, uint64_t stamp, GError **error);

/* The other calls take only tables that were read or that pass this. */
bool kallsyms_is_valid(GBytes *table);

uint64_t kallsyms_stamp(GBytes *table);

/* The address of "_text" or "_stext"; 0 for any other. */
uint64_t kallsyms_anchor(GBytes *table, const char *name);

bool kallsyms_is_in_core(GBytes *table, uint64_t address);
bool kallsyms_find(GBytes *table, uint64_t address, struct kallsyms_symbol *symbol);

/* The symbol tables that simpleperf and hiperf copy into a recording, one for each file that was hit. */
#pragma once

#include "base/cursor.h"
#include "model/machine.h"

struct listed_symbol {
    uint64_t address;
    uint64_t size;
    const char *name;
};

/* A symbol at `code_address` lies at `code_offset` in the file or, for a kernel module, in its memory. */
struct symbol_file {
    uint64_t code_address;
    uint64_t code_offset;
    bool has_code_offset; /* if not, the code starts where the file is mapped from */
    VEC(struct listed_symbol) symbols;
};

struct symbol_files {
    struct module_set *modules; /* borrowed; it keeps the strings */
    GHashTable *by_path;
    unsigned modules_served;
};

void symbol_files_init(struct symbol_files *files, struct module_set *modules);
void symbol_files_clear(struct symbol_files *files);

struct symbol_file *symbol_files_add(struct symbol_files *files, const char *path);        /* finds or adds */
struct symbol_file *symbol_files_find(const struct symbol_files *files, const char *path); /* NULL if none */

/* The name ends at a NUL or with the cursor. */
void symbol_file_add(struct symbol_files *files, struct symbol_file *file, uint64_t address, uint64_t size,
                     struct cursor name);

/* For symbols from kallsyms, which has no sizes: each ends at the next. */
void symbol_file_fill_sizes(struct symbol_file *file);

/* Fills the carried names of the kernel, once all files are added. */
void symbol_files_give_kernel(struct symbol_files *files);

/* Likewise for the module that `mapping` has just added, if it did. */
void symbol_files_give(struct symbol_files *files, const struct file_mapping *mapping);

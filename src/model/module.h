/* The modules of one recording: the files, the kernel and the generated code that addresses belong to. */
#pragma once

#include "base/id_map.h"
#include "model/name_table.h"
#include "symbols/jit.h"
#include "symbols/kernel.h"
#include "unwind/unwind.h"

enum module_kind {
    MODULE_APPLICATION,
    MODULE_LIBRARY,
    MODULE_KERNEL,
    MODULE_GENERATED,
    MODULE_UNKNOWN,
    MODULE_KIND_COUNT
};

/* An address in a file module is a file offset; in the others it is the address that was sampled. */
struct module {
    struct module_set *set;
    enum module_kind kind;
    char *key; /* the same for the same code */
    char *name;
    struct binary_identity identity;
    struct jit_source jit_source;
    struct name_table carried_names;
    uint32_t profile_id;       /* NO_ID until a profile refers to it */
    uint64_t mapped_real_ns;   /* when it was first mapped, if that is known */
    bool has_process;          /* generated code: some program has mapped it */
    bool was_sampled, is_held; /* kept by the recorder */

    bool was_looked_for;
    struct elf_image *image;
    GError *problem; /* why it has no image or no names */
    struct unwind_table *unwind_table;
    bool sought_symbols;
    struct symbolizer *symbolizer;
    struct jit_symbols *jit_symbols;
};

struct recent_mapping {
    struct binary_identity identity; /* as its record gave it */
    struct module *module;           /* NULL in a free slot */
};

struct module_set {
    GPtrArray *modules;
    GHashTable *by_key;
    GHashTable *build_ids;    /* by path, for mappings that bring none */
    GHashTable *known_images; /* optional and borrowed: the GBytes of binaries that are open already, by key */
    GStringChunk *strings;
    struct symbol_search search;
    struct kernel_identity kernel_identity;
    int64_t monotonic_offset_ns; /* from the recording's clock to CLOCK_MONOTONIC */
    bool has_monotonic_time;
    int64_t real_offset_ns;                                  /* likewise to CLOCK_REALTIME; 0 if unknown */
    VEC(struct kernel_module) kernel_parts, kernel_programs; /* loadable modules; BPF code */
    struct module *kernel;
    struct module *unknown;
    struct recent_mapping recent[256]; /* every short process maps the same few libraries */
};

#define KERNEL_MODULE_NAME "[kernel.kallsyms]"
#define ANONYMOUS_DATA_NAME "[anon]"

struct module_set *module_set_new(const struct symbol_search *search);
void module_set_free(struct module_set *set); /* accepts NULL */

bool is_kernel_image_path(const char *path);

void module_set_add_build_id(struct module_set *set, const char *path, const struct build_id *id);

/* These find or add. `module_for_mapping` gives the process's generated code if no file is behind the mapping. */
struct module *module_for_mapping(struct module_set *set, const struct binary_identity *identity, pid_t pid);
struct module *module_for_generated_code(struct module_set *set, pid_t pid);
struct module *module_for_kernel_part(struct module_set *set, const char *path);
struct module *module_for_data(struct module_set *set, const char *path); /* it has only a name */

/* For a later program with the pid of `earlier`. From now on, the pid leads to the new module. */
struct module *module_supersede_generated(struct module *earlier, uint64_t started_ns);

/* 0 if either the time or the recording's clock is unknown. */
static inline uint64_t module_set_real_ns(const struct module_set *set, uint64_t time_ns)
{
    return time_ns && set->real_offset_ns ? time_ns + (uint64_t)set->real_offset_ns : 0;
}

static inline bool module_is_file(const struct module *module)
{
    return module->kind == MODULE_APPLICATION || module->kind == MODULE_LIBRARY;
}

/* Both are NULL if the binary cannot be found, and `problem` then says why. */
struct elf_image *module_image(struct module *module);
struct unwind_table *module_unwind_table(struct module *module);

/* Closes the binary. It is looked for again when it is next needed. */
void module_close(struct module *module);

/* Finding the very file that a process ran. A path is only a hint: the file may have been rebuilt, or may belong to
 * another machine or container. */
#pragma once

#include "symbols/elf_image.h"

#include <sys/types.h>

/* What a recording says of a mapped file. Unknown fields are zero. */
struct binary_identity {
    const char *path; /* as the process saw it; "[vdso]" for the vDSO */
    struct build_id build_id;
    uint64_t inode;
    uint64_t inode_generation;
};

/* Where to look, and what is known of the machine that made the recording. */
struct symbol_search {
    const char *symfs;         /* a root to look under, or NULL */
    const char *kallsyms;      /* a copy of the recorded kernel's /proc/kallsyms, or NULL */
    const char *vmlinux;       /* the recorded kernel's ELF file, or NULL */
    bool same_machine;         /* nothing in the recording says that it was made elsewhere */
    bool has_only_paths;       /* as in Callgrind's files: a file older than the recording is then taken to be it */
    bool may_be_other_kernel;  /* it names no host and release, or another release */
    uint64_t recorded_real_ns; /* CLOCK_REALTIME when it ended; a file changed since then is suspect */
};

/* Looks under symfs, at the path, in our store and in perf's. A file without a recorded build id is accepted only from
 * symfs, or on the same machine if it is provably unchanged. Fails with ERROR_MISMATCH if a different file was found,
 * otherwise with the cause. */
struct elf_image *binary_find(const struct symbol_search *search, const struct binary_identity *identity,
                              GError **error);

/* Asks debuginfod, if that is configured, for a file that binary_find() lacks. It may take seconds. NULL on failure. */
struct elf_image *binary_download(const struct binary_identity *identity);

/* As binary_find(), for a file that `pid` maps, or did a moment ago, at [start, end): sees into containers and deleted
 * files. */
struct elf_image *binary_find_live(const struct binary_identity *identity, pid_t pid, uint64_t start, uint64_t end,
                                   GError **error);

/* The build id of the vDSO that this kernel gives to 64-bit programs. */
struct build_id binary_vdso_build_id(void);

/* Whether the recording was made on this machine since it last started. */
bool search_is_of_this_boot(const struct symbol_search *search);

/* Where perf's own store would keep a file; `kind` is "elf", "debug", "vdso" or "kallsyms". */
char *perf_store_path(const struct build_id *id, const char *kind);

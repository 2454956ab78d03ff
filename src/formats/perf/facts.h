/* What a recording says about itself: perf's features that name the machine, and hotlens's own section of facts. */
#pragma once

#include "base/buffer.h"
#include "formats/perf/file.h"
#include "model/run.h"

/* What sysfs said at the start; 0 where it said nothing. */
struct cpu_facts {
    uint32_t cpu, capacity, top_khz, first_khz, cap_khz;
};

/* A process that a recorded launcher started. */
struct launched_rank {
    uint32_t pid, rank, size;
};

typedef VEC(struct launched_rank) launched_ranks;

/* Our section. Strings are borrowed. */
struct recording_facts {
    struct run_facts run;
    VEC(struct caveat) caveats;
    VEC(struct cpu_facts) cpus; /* of a scheduler capture */
    launched_ranks ranks;
    struct counters counters;
    const char *counts;   /* as formats/stat writes them; NULL if there are none */
    uint64_t start_ns;    /* on the recording's clock, like the next two */
    uint64_t end_ns;      /* 0 until the recording is finished */
    uint64_t snapshot_ns; /* when the other clocks were read */
    uint64_t real_ns, monotonic_ns, boot_ns;
};

void recording_facts_clear(struct recording_facts *facts);
void recording_facts_encode(const struct recording_facts *facts, byte_buffer *out);

/* Reads both kinds. Fails only for a section from a newer release. */
bool recording_facts_read(const struct perf_file *file, struct recording_facts *facts, GStringChunk *strings,
                          bool *is_ours, GError **error);

/* The kernel's description of a sampled load or store, data_src, which PEBS and IBS share. */
#pragma once

#include "formats/perf/sample.h"
#include "model/access.h"

/* Which operations an event samples. */
struct access_scope {
    bool tells_operation; /* without it, data_src is only there because addresses were asked for */
    bool takes_loads;
    bool takes_other_operations;
    uint64_t least_latency; /* 0 for any */
    bool has_event_filter;
    bool takes_only_stores; /* whatever data_src says */
};

struct access_scope perf_access_scope(const struct perf_event_attr *attr, const char *name);

struct access perf_sample_access(const struct perf_event_attr *attr, const struct perf_sample *sample,
                                 const struct access_scope *scope);

/* As it was recorded, or for SPE the nearest to it. */
uint64_t access_data_source(const struct access *access);

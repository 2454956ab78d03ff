/* What an SPE record means on a given core. */
#pragma once

#include "formats/spe/decoder.h"
#include "model/access.h"

struct spe_sample {
    uint64_t pc;
    uint64_t time_ns; /* 0 if unknown */
    int32_t context;  /* the thread's id, or -1 */
    bool in_kernel;
    struct access access;
};

/* Data source numbers differ from core to core. */
struct spe_sources;

const struct spe_sources *spe_sources_of(uint64_t midr); /* NULL where they are not published */

/* All but the time. */
void spe_interpret(const struct spe_record *record, const struct spe_sources *sources, struct spe_sample *sample);

const char *spe_event_name(unsigned bit); /* as perf lists it; NULL if its meaning depends on the core */

/* The driver changes a period without saying so. `least_interval` is 0 if unknown. */
uint64_t spe_effective_period(uint64_t period, uint64_t least_interval);

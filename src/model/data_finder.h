/* Which variable or mapping a data address belongs to, as of the record being read. */
#pragma once

#include "model/machine.h"
#include "model/memory_profile.h"

enum {
    RECENT_DATA_RANGES = 4096
};

struct data_range {
    uint64_t start, end;
    uint64_t map_version;
    uint32_t process; /* the profile's */
    uint32_t object;
};

struct data_finder {
    struct memory_profile *memory;
    const struct machine *machine;
    GHashTable *variables;                        /* by module */
    struct data_range recent[RECENT_DATA_RANGES]; /* by instruction, since each mostly keeps to one object */
};

struct data_finder *data_finder_new(struct memory_profile *memory, const struct machine *machine);
void data_finder_free(struct data_finder *finder); /* accepts NULL */

/* May open a module's binary and add an object. */
struct data_range data_finder_search(struct data_finder *finder, struct machine_process *process, uint64_t address);

static inline struct data_range *data_finder_recent(struct data_finder *finder, uint64_t instruction)
{
    return &finder->recent[id_map_hash(instruction, 0) % RECENT_DATA_RANGES];
}

static inline bool data_range_holds(const struct data_range *range, const struct data_finder *finder,
                                    const struct machine_process *process, uint64_t address)
{
    return address >= range->start && address < range->end && range->process == process->profile_id &&
           range->map_version == finder->machine->map_version;
}

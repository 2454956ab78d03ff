/* Gives the locations of a profile their functions and source lines, once for each distinct address. */
#pragma once

#include "model/profile.h"

/* Names the locations added since the last call, a module to a thread. Without DETAIL_SOURCE, inlined functions count
 * as part of their callers. */
void profile_name_locations(struct profile *profile, enum symbol_detail detail);

/* As profile_location_id(), but an address gets a new location whenever the runtime has put other code there. */
uint32_t profile_generated_location_id(struct profile *profile, struct module *module, uint64_t address, bool is_caller,
                                       uint64_t time_ns);

/* Opens, once, the symbols of a file or of the kernel; NULL if there are none. A hot file's may be downloaded. */
struct symbolizer *module_symbolizer(struct module *owner, enum symbol_detail detail, bool is_hot);

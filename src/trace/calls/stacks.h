/* Puts the stacks of the traced calls into the zone file. */
#pragma once

#include "formats/zones/writer.h"
#include "trace/calls/binaries.h"

void call_stacks_write(struct probed_binaries *binaries, double ns_per_tick, struct zone_writer *writer);

/* Latency and level beside each sampled load or store of an annotated listing. */
#pragma once

#include "analysis/listing.h"

extern const struct listing_extra memory_listing_extra;

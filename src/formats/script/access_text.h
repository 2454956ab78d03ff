/* The fields of a sampled load, store or branch. */
#pragma once

#include "base/buffer.h"
#include "model/memory_profile.h"

/* Those of `fields` that come before the instruction's address. */
void put_access(byte_buffer *out, const struct access *access, const struct memory_profile *memory, unsigned fields);

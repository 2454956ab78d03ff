/* What C and assembly agree on. */
#pragma once

#define STUB_COUNT (1 << 17)
#define STUB_BYTES 16
#define STUB_RETURN_OFFSET 4 /* each starts with a call */

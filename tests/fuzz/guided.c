/* libFuzzer's way in. FUZZ_TARGET names the target. */
#include "targets.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size); // NOLINT(readability-identifier-naming)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) // NOLINT(readability-identifier-naming)
{
    const char *name = g_getenv("FUZZ_TARGET");
    fuzz_run(name ? name : "recording", data, size);
    return 0;
}

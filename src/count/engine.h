/* All that hotlens knows of an architecture's engine. Its runtime keeps to count/shared.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct engine {
    const uint8_t *runtime; /* an executable file */
    size_t runtime_size;
    const char *decoder_path; /* a library that the runtime loads */

    /* Whether a PLT does no more than jump, so that its cost can go to its callers. */
    bool (*is_plain_plt)(const uint8_t *code, size_t size);
};

bool engine_for_host(struct engine *engine); /* false if there is none */

/* The commands of a graphics API. scripts/graphics_commands.py writes the tables from the Khronos registry. */
#pragma once

#include <stdint.h>

/* What a command needs besides being timed. The generator lists the arguments that each role reads. */
enum role {
    ROLE_NONE,
    ROLE_GET_ADDRESS,
    ROLE_CREATE_CONTEXT,
    ROLE_DESTROY_CONTEXT,
    ROLE_MAKE_CURRENT,
    ROLE_SWAP,
    ROLE_PRESENT,
    ROLE_FLUSH,
    ROLE_FENCE,
    ROLE_BUFFER_DATA,
    ROLE_MAP_RANGE,
    ROLE_MAP_BUFFER,
    ROLE_FLUSH_RANGE,
    ROLE_TEXTURE,
    ROLE_COMPRESSED_TEXTURE,
    ROLE_USE_QUERY,
    ROLE_DELETE_QUERIES,
    ROLE_GET_BOOLEAN,
    ROLE_GET_INTEGER,
    ROLE_GET_INTEGER64,
    ROLE_GET_FLOAT,
    ROLE_BEGIN,
    ROLE_END,
    ROLE_NEW_LIST,
    ROLE_END_LIST,
    ROLE_CALL_LIST,
    ROLE_GPU_WORK,
};

enum {
    NO_ARGUMENT = 255
};

/* It holds no pointers, so a process that never draws neither relocates nor reads the table. */
struct command {
    uint32_t name_offset;
    uint8_t words, floats; /* how many parameters are integers or pointers, and how many are not */
    uint8_t role;
    uint8_t arguments[7]; /* the positions of those that the role reads */
};

struct command_state {
    uint32_t zone;
    uint32_t last_stub; /* 0 if there is none */
};

extern const struct command commands[]; /* sorted by name */
extern struct command_state command_states[];
extern const unsigned command_count;
extern const char command_names[];

static inline const char *command_name(const struct command *command)
{
    return command_names + command->name_offset;
}

/* The mappings of a live process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct code_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    uint32_t device_major;
    uint32_t device_minor;
    uint64_t inode;
    const char *path; /* "//anon" for anonymous memory, as the kernel's records have it */
    bool is_data;     /* only from proc_maps_each() */
};

/* False if the process is gone or off limits. */
bool proc_maps_each_code(pid_t pid, void (*visit)(const struct code_mapping *mapping, void *context), void *context);
bool proc_maps_each(pid_t pid, bool with_data, void (*visit)(const struct code_mapping *mapping, void *context),
                    void *context);

/* One line of /proc/PID/maps, without its line end. False for a mapping that is not wanted; `path` points into `line`.
 */
bool proc_maps_parse_line(const char *line, bool with_data, struct code_mapping *mapping);

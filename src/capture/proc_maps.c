#include "capture/proc_maps.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Reads a number and steps over the separator that must follow it. */
static bool take_number(const char **text, int base, char separator, uint64_t *number)
{
    char *end;
    *number = strtoull(*text, &end, base);
    if (end == *text || (*end && *end != separator))
        return false;
    *text = *end ? end + 1 : end;
    return true;
}

bool proc_maps_parse_line(const char *line, bool with_data, struct code_mapping *mapping)
{
    const char *access = strchr(line, ' ');
    if (!access || strnlen(access, 6) < 6 || (access[3] != 'x' && !with_data))
        return false;
    mapping->is_data = access[3] != 'x';

    const char *rest = access + 6;
    uint64_t major, minor;
    if (!take_number(&line, 16, '-', &mapping->start) || !take_number(&line, 16, ' ', &mapping->end) ||
        !take_number(&rest, 16, ' ', &mapping->file_offset) || !take_number(&rest, 16, ':', &major) ||
        !take_number(&rest, 16, ' ', &minor) || !take_number(&rest, 10, ' ', &mapping->inode))
        return false;
    mapping->device_major = (uint32_t)major;
    mapping->device_minor = (uint32_t)minor;
    rest += strspn(rest, " ");
    mapping->path = *rest && !g_str_has_prefix(rest, "[anon:") ? rest : "//anon";
    return true;
}

bool proc_maps_each_code(pid_t pid, void (*visit)(const struct code_mapping *mapping, void *context), void *context)
{
    return proc_maps_each(pid, false, visit, context);
}

bool proc_maps_each(pid_t pid, bool with_data, void (*visit)(const struct code_mapping *mapping, void *context),
                    void *context)
{
    char path[32];
    g_snprintf(path, sizeof path, "/proc/%d/maps", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char buffer[4096]; /* stdio would read procfs 1 KB at a time */
    (void)setvbuf(file, buffer, _IOFBF, sizeof buffer);

    char *line = NULL;
    size_t capacity = 0;
    bool has_lines = false;
    while (getline(&line, &capacity, file) > 0) {
        has_lines = true;
        line[strcspn(line, "\n")] = '\0';
        struct code_mapping mapping;
        if (proc_maps_parse_line(line, with_data, &mapping))
            visit(&mapping, context);
    }
    free(line);
    (void)fclose(file);
    return has_lines;
}

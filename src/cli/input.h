/* What the commands that read recordings share: their files, filters, symbol options and output file. */
#pragma once

#include "cli/options.h"
#include "formats/read.h"

struct input_settings {
    struct read_options read;
    char **paths; /* from -i */
    bool keeps_threads_apart;
    bool keeps_tracks;
    bool keeps_samples;
    bool keeps_sched_events;
    bool keeps_mangled_names;
    bool hides_inlined;
    const char *output;
    const char *cpu_model; /* of counts that were taken elsewhere */
};

extern const struct option_spec input_options[];

void input_settings_clear(struct input_settings *settings);

typedef struct input_settings input_settings;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(input_settings, input_settings_clear)

bool paths_are_same_file(const char *path, const char *other); /* `other` may be NULL */

/* Adds `operands` to the paths; with none at all, the default file. Refuses an output file that is one of them. */
bool input_choose_files(struct input_settings *settings, char *const *operands, GError **error);

/* Once, before reading: a large file is worth a heap of huge pages. */
void input_expect_file(const char *path);

/* Reads the files, with progress on a terminal, and names them unless the samples were taken one by one. */
struct run *input_read(struct input_settings *settings, GError **error);

/* The same for a process's only run, which is never freed: that would take a twentieth of its time. */
struct run *input_read_for_good(struct input_settings *settings, GError **error);

/* For output that has no place for findings: tells on stderr what is wrong with the files. */
void input_warn_of_damage(const struct run *run);

static inline bool output_is_standard(const char *path)
{
    return !path || strcmp(path, "-") == 0;
}

/* Standard output if `path` is NULL or "-". Closing fails if anything could not be written. */
FILE *output_open(const char *path, GError **error);
bool output_close(FILE *out, const char *path, GError **error);

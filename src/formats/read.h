/* Reads any supported file into a run. The format is told by content. */
#pragma once

#include "model/filter.h"
#include "model/run.h"

/* Of an archive's members. */
#define ZONES_SUFFIX ".zones"
#define UNWRITTEN_SUFFIX ".unwritten"

struct input;

struct read_options {
    struct sample_filter filter;
    struct symbol_search search; /* what the user gave; the reader adds what the file says */
    GHashTable *known_images;    /* optional, from the recorder: the GBytes of its binaries, by module key */
    bool skips_stacks;           /* only the sampled instructions are wanted, so nothing is unwound */
    bool drops_callers;          /* only the set of addresses is wanted, so memory need not follow the stacks */
    bool drops_addresses;        /* of exact counts, where functions and lines are enough: they are far fewer */
    const char *mark_names;      /* the path of a header that names one-integer marks, or NULL */
    char **lwpf_events;          /* "A,B,C" for each log of the first lwpf, which names none; or NULL */

    /* If set, samples go here with their details instead of being added up. Any thread may call it, one at a time. */
    void (*take_samples)(struct run *run, const struct sample_batch *batch, void *context);
    void (*progress)(double fraction, void *context); /* optional */
    /* Optional: may take the profile's costs away. It is called after each file, and within those of totals. */
    bool (*drain)(struct run *run, bool is_file_done, void *context, GError **error);
    /* Optional: gets each file. One with a rank's `tag` then only joins the job, and is not read. */
    bool (*copy)(const struct input *input, const struct rank_tag *tag, void *context, GError **error);
    void *context;
};

/* "-" is the standard input, and a folder is all the files in it. Locations are left unnamed. */
bool run_read(struct run *run, const char *path, const struct read_options *options, GError **error);

/* The paths of those that run_read() takes, in its order. */
GPtrArray *folder_files(const char *path, GError **error);

bool run_read_all(struct run *run, char *const *paths, size_t count, const struct read_options *options,
                  GError **error);

/* A capture that is killed, or fills the disk, can leave one of its files with nothing in it. That one is left out
 * with a warning, and the others still hold. */
bool path_is_unwritten(const char *path);
bool run_note_unwritten(struct run *run, const char *path, const struct read_options *options, GError **error);

/* Whether it is "-", a folder, a pipe, or a file in a format that can be read. */
bool path_is_recording(const char *path);
bool bytes_are_recording(GBytes *bytes);

/* A file's contents and where they came from. */
struct input {
    const char *name;
    GBytes *bytes;
    bool is_mapped;
    uint64_t modified_real_ns;
};

bool run_read_input(struct run *run, const struct input *input, const struct read_options *options, GError **error);

/* The same, for what is inside another file: an error does not start with the name. */
bool run_read_contents(struct run *run, const struct input *input, const struct read_options *options, GError **error);

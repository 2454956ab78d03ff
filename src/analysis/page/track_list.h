/* Everything of a run that lies on its timeline, named and in the order in which it is drawn. */
#pragma once

#include "model/document.h"
#include "model/run.h"

struct drawn_track {
    const char *group, *name, *kind;
    struct track about;        /* its slices are borrowed, unless `owns_slices` */
    const struct gauge *gauge; /* if set, a slice's label is one of its readings */
    bool is_of_processes;      /* a slice's label is a process of the profile */
    bool owns_slices;
    uint64_t section, group_weight, weight; /* for the order */
};

typedef VEC(struct drawn_track) track_list;

/* The slices of each depth of a track are in time order. Names last as long as `document`. */
track_list track_list_of(const struct run *run, struct document *document);
void track_list_clear(track_list *tracks);

/* Whether a slice only says that nothing happened. */
bool slice_is_blank(const struct drawn_track *track, const struct slice *slice);

/* What a label stands for: a number, or else a row of `labels`, which is added if `ids` does not have it. */
struct value slice_value(const struct run *run, const struct drawn_track *track, uint32_t label, struct table *labels,
                         struct id_map *ids);

extern const struct column slice_label_columns[];

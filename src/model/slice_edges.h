/* The slices of a track as begins and ends that nest, which is how viewers take them. */
#pragma once

#include "model/tracks.h"

struct slice_edge {
    uint64_t time_ns;
    uint32_t label;
    bool is_begin;
};

typedef VEC(struct slice_edge) slice_edges;

/* Slices that overlap without nesting go to further layers, some of which may be empty. Each is in time order. */
typedef VEC(slice_edges) edge_layers;

edge_layers edge_layers_of(struct track *track); /* reorders the track's slices */
void edge_layers_clear(edge_layers *layers);

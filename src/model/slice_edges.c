#include "model/slice_edges.h"

typedef VEC(struct slice) open_slices;

static int compare_slices(const void *left, const void *right)
{
    const struct slice *a = left;
    const struct slice *b = right;
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns)
           : a->end_ns != b->end_ns   ? COMPARE(b->end_ns, a->end_ns)
                                      : COMPARE(a->depth, b->depth);
}

static void end_until(open_slices *open, uint64_t time_ns, slice_edges *edges)
{
    for (; open->count && open->items[open->count - 1].end_ns <= time_ns; open->count--) {
        const struct slice *ended = &open->items[open->count - 1];
        vec_push(edges, (struct slice_edge){ended->end_ns, ended->label, false});
    }
}

edge_layers edge_layers_of(struct track *track)
{
    edge_layers layers = {0};
    vec_extend_to(&layers, 1);
    open_slices open = {0};
    vec_sort(&track->slices, compare_slices);
    VEC_EACH(slice, &track->slices) {
        end_until(&open, slice->start_ns, layers.items);
        /* That one async zone lies within another is chance. Those of one depth never overlap. */
        bool nests =
            !open.count || (track->kind != TRACK_ASYNC_ZONES && slice->end_ns <= open.items[open.count - 1].end_ns);
        size_t layer = nests ? 0 : (size_t)slice->depth + 1;
        vec_extend_to(&layers, layer + 1);
        vec_push(&layers.items[layer], (struct slice_edge){slice->start_ns, slice->label, true});
        if (nests)
            vec_push(&open, *slice);
        else
            vec_push(&layers.items[layer], (struct slice_edge){slice->end_ns, slice->label, false});
    }
    end_until(&open, UINT64_MAX, layers.items);
    vec_clear(&open);
    return layers;
}

void edge_layers_clear(edge_layers *layers)
{
    VEC_EACH(edges, layers)
        vec_clear(edges);
    vec_clear(layers);
}

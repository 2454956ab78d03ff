#include "analysis/page/lanes.h"

#include "analysis/page/track_list.h"

enum {
    MOST_SLICES = 2100000,
    MOST_LANES = 64, /* of a track */
};

/* One slice, or several that lie within the resolution. Then it has their first start, their lengths added up, so that
 * the lane stays as full as it was, and the label of the longest. */
struct piece {
    uint64_t start_ns, length_ns;
    uint32_t label, count;
};

struct lane {
    VEC(struct piece) pieces;
    uint64_t longest_ns; /* in the last piece */
};

typedef VEC(struct lane) lane_list;

struct layout {
    track_list tracks;
    lane_list *lanes; /* by track */
    uint64_t resolution_ns;
    uint64_t closest_ns; /* up to this resolution, no more of the slices seen so far would be merged */
    size_t piece_count, too_deep;
};

static void add_slice(struct layout *layout, struct lane *lane, const struct slice *slice)
{
    struct piece *last = lane->pieces.count ? &lane->pieces.items[lane->pieces.count - 1] : NULL;
    uint64_t start_ns = last ? MAX(slice->start_ns, last->start_ns + last->length_ns) : slice->start_ns;
    uint64_t length_ns = MAX(slice->end_ns, start_ns) - start_ns;
    if (last && start_ns + length_ns - last->start_ns < layout->resolution_ns) {
        last->label = length_ns > lane->longest_ns ? slice->label : last->label;
        last->length_ns += length_ns;
        last->count++;
        lane->longest_ns = MAX(lane->longest_ns, length_ns);
        return;
    }
    if (last)
        layout->closest_ns = MIN(layout->closest_ns, start_ns + length_ns - last->start_ns);
    vec_push(&lane->pieces, (struct piece){start_ns, length_ns, slice->label, 1});
    lane->longest_ns = length_ns;
    layout->piece_count++;
}

static void empty_lanes(struct layout *layout)
{
    for (size_t i = 0; i < layout->tracks.count; i++) {
        VEC_EACH(lane, &layout->lanes[i])
            vec_clear(&lane->pieces);
        vec_clear(&layout->lanes[i]);
    }
    layout->piece_count = layout->too_deep = 0;
    layout->closest_ns = UINT64_MAX;
}

/* False as soon as there are more than `most` pieces. */
static bool fill_lanes(struct layout *layout, size_t most)
{
    empty_lanes(layout);
    for (size_t i = 0; i < layout->tracks.count; i++) {
        const struct drawn_track *track = &layout->tracks.items[i];
        VEC_EACH(slice, &track->about.slices) {
            layout->too_deep += slice->depth >= MOST_LANES;
            if (slice->depth >= MOST_LANES || slice_is_blank(track, slice))
                continue;
            vec_extend_to(&layout->lanes[i], (size_t)slice->depth + 1);
            add_slice(layout, &layout->lanes[i].items[slice->depth], slice);
            if (layout->piece_count > most)
                return false;
        }
    }
    return true;
}

/* 1 us, 2 us, 5 us, 10 us, ... */
static uint64_t coarser(uint64_t resolution_ns)
{
    uint64_t decade = 1000;
    while (decade <= resolution_ns / 10)
        decade *= 10;
    return !resolution_ns ? decade : resolution_ns == 2 * decade ? 5 * decade : 2 * resolution_ns;
}

static void tabulate(const struct layout *layout, struct document *drawings, const struct run *run)
{
    static const struct column track_columns[] = {{.id = "group"}, {.id = "name"}, {.id = "kind"},  {.id = "cpu"},
                                                  {.id = "tid"},   {.id = "unit"}, {.id = "lanes"}, {0}};
    static const struct column lane_columns[] = {{.id = "slices"}, {0}};
    static const struct column slice_columns[] = {
        {.id = "gap"}, {.id = "length"}, {.id = "value"}, {.id = "count"}, {0}};
    struct table *tracks = document_add_table(drawings, "tracks", NULL, track_columns);
    struct table *lanes = document_add_table(drawings, "lanes", NULL, lane_columns);
    struct table *slices = document_add_table(drawings, "slices", NULL, slice_columns);
    struct table *labels = document_add_table(drawings, "labels", NULL, slice_label_columns);
    vec_reserve(&slices->cells, layout->piece_count * slices->column_count);
    slices->omitted_rows = layout->too_deep;
    struct id_map label_ids = {0};
    for (size_t i = 0; i < layout->tracks.count; i++) {
        const struct drawn_track *track = &layout->tracks.items[i];
        if (layout->lanes[i].count)
            table_add_row(tracks, text_value(track->group), text_value(track->name), text_value(track->kind),
                          INTEGER_VALUE(track->about.cpu), INTEGER_VALUE(track->about.tid),
                          text_value(track->gauge ? track->gauge->unit : NULL), COUNT_VALUE(layout->lanes[i].count));
        VEC_EACH(lane, &layout->lanes[i]) {
            table_add_row(lanes, COUNT_VALUE(lane->pieces.count));
            uint64_t end_ns = 0;
            VEC_EACH(piece, &lane->pieces) {
                table_add_row(slices, COUNT_VALUE(piece->start_ns - end_ns), COUNT_VALUE(piece->length_ns),
                              slice_value(run, track, piece->label, labels, &label_ids), COUNT_VALUE(piece->count));
                end_ns = piece->start_ns + piece->length_ns;
            }
        }
    }
    id_map_clear(&label_ids);
}

void lanes_draw(struct document *drawings, const struct run *run)
{
    struct layout layout = {.tracks = track_list_of(run, drawings)};
    layout.lanes = g_new0(lane_list, layout.tracks.count);
    while (!fill_lanes(&layout, layout.resolution_ns > run->duration_ns ? SIZE_MAX : MOST_SLICES)) {
        do
            layout.resolution_ns = coarser(layout.resolution_ns);
        while (layout.resolution_ns <= MIN(layout.closest_ns, run->duration_ns));
    }
    if (layout.resolution_ns)
        document_add_fact(drawings, "resolution_ns", NANOSECONDS_VALUE(layout.resolution_ns));
    tabulate(&layout, drawings, run);
    empty_lanes(&layout);
    g_free(layout.lanes);
    track_list_clear(&layout.tracks);
}

#include "model/hot_spots.h"

static void forget(struct hot_spot *spot)
{
    if (spot->sharing)
        vec_clear(&spot->sharing->threads);
    g_free(spot->sharing);
}

static size_t count_above(const struct hot_spots *spots, uint64_t samples)
{
    size_t count = 0;
    VEC_EACH(spot, &spots->list)
        count += spot->samples > samples;
    return count;
}

static void forget_colder_half(struct hot_spots *spots)
{
    uint64_t threshold = 1;
    while (count_above(spots, threshold) > MAX_HOT_SPOTS / 2)
        threshold += 1 + threshold / 2;
    spots->most_forgotten += threshold;
    id_map_empty(&spots->ids);
    size_t kept = 0;
    VEC_EACH(spot, &spots->list) {
        if (spot->samples > threshold)
            spots->list.items[id_map_intern(&spots->ids, spot->address, spot->process, kept++)] = *spot;
        else if (spot->sharing)
            forget(spot);
    }
    spots->list.count = kept;
}

void hot_spots_make_room(struct hot_spots *spots, size_t count)
{
    if (spots->list.count + count > MAX_HOT_SPOTS)
        forget_colder_half(spots);
    vec_reserve(&spots->list, spots->list.count + count);
}

void hot_spot_count(struct hot_spot *spot, const struct access *access)
{
    unsigned traits = access->kind.traits;
    spot->samples++;
    spot->latency += access->latency;
    spot->traits |= traits;
    spot->stores += access->kind.operation == OPERATION_STORE;
    spot->timed_samples += traits >> ACCESS_TIMED & 1;
    spot->llc_misses += traits >> ACCESS_LLC_MISS & 1;
    spot->tlb_misses += traits >> ACCESS_TLB_MISS & 1;
    spot->snoops += traits >> ACCESS_SNOOPED & 1;
    spot->modified += traits >> ACCESS_MODIFIED & 1;
    spot->remote += traits >> ACCESS_REMOTE & 1;
}

static void note_sharer(struct sharing *sharing, pid_t thread, unsigned offset, bool is_store)
{
    size_t index = 0;
    while (index < sharing->threads.count && sharing->threads.items[index] != thread)
        index++;
    if (index == sharing->threads.count && index < MAX_SHARERS)
        vec_push(&sharing->threads, thread);
    uint8_t user = (uint8_t)MIN(index + 1, MAX_SHARERS);
    sharing->offsets |= UINT64_C(1) << offset;
    sharing->written_offsets |= (uint64_t)is_store << offset;
    bool is_meeting = sharing->last_user[offset] && sharing->last_user[offset] != user;
    sharing->meetings += is_meeting;
    sharing->written_meetings += is_meeting && sharing->written_offsets >> offset & 1;
    sharing->last_user[offset] = user;
}

void hot_line_note_user(struct hot_spot *line, const struct access *access, pid_t thread, uint32_t location)
{
    bool is_store = access->kind.operation == OPERATION_STORE;
    bool is_handover = line->samples > 1 && thread != line->last_thread;
    if (is_handover && !line->sharing) {
        line->sharing = g_new0(struct sharing, 1);
        line->sharing->other_object = line->object;
        note_sharer(line->sharing, line->last_thread, line->last_offset, false);
    }
    line->last_offset = access->address % LINE_BYTES;
    line->last_thread = thread;
    if (line->sharing) {
        bool is_miss = access->kind.level != LEVEL_L1;
        line->sharing->misses += is_miss;
        line->sharing->miss_latency += is_miss ? access->latency : 0;
        line->sharing->handovers += is_handover;
        if (access->object != line->object)
            line->sharing->other_object = access->object;
        note_sharer(line->sharing, thread, line->last_offset, is_store);
    }
    /* Boyer and Moore's majority vote. */
    line->location = line->location_lead ? line->location : location;
    line->location_lead += line->location == location ? 1 : -1;
}

void hot_spots_clear(struct hot_spots *spots)
{
    VEC_EACH(spot, &spots->list)
        forget(spot);
    vec_clear(&spots->list);
    id_map_clear(&spots->ids);
}

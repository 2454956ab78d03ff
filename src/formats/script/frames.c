#include "formats/script/frames.h"

void script_frames_init(struct script_frames *frames, struct given_stacks *given)
{
    *frames = (struct script_frames){given, .scratch = g_string_new(NULL)};
}

void script_frames_clear(struct script_frames *frames)
{
    g_string_free(frames->scratch, TRUE);
    slice_map_clear(&frames->line_ids);
    slice_map_clear(&frames->module_ids);
    slice_map_clear(&frames->source_ids);
    vec_clear(&frames->of_line);
    vec_clear(&frames->modules);
    vec_clear(&frames->known);
    id_map_clear(&frames->sourced_ids);
    id_map_clear(&frames->group_ids);
    id_map_clear(&frames->group_locations);
    id_map_clear(&frames->function_ids);
    vec_clear(&frames->sample);
    vec_clear(&frames->group);
}

static uint32_t module_id(struct script_frames *frames, struct scan path)
{
    uint32_t id = slice_map_id(&frames->module_ids, path.next, scan_length(path));
    if (id == frames->modules.count)
        vec_push(&frames->modules,
                 given_module_id(frames->given, scan_copy(path, frames->scratch), (struct build_id){0}));
    return frames->modules.items[id];
}

static uint32_t learn(struct script_frames *frames, struct scan line)
{
    struct script_frame frame;
    if (!script_split_frame(line, &frame))
        return NO_ID;
    uint32_t module = module_id(frames, frame.module);
    uint32_t name = string_pool_id(&frames->given->profile->strings, scan_copy(frame.symbol, frames->scratch));
    vec_push(&frames->known, (struct known_frame){frame.address, name, module, NO_ID, .is_inlined = frame.is_inlined,
                                                  .has_module = scan_length(frame.module) || frame.is_inlined});
    return (uint32_t)frames->known.count - 1;
}

bool script_frames_add(struct script_frames *frames, struct scan line)
{
    uint32_t id = slice_map_id(&frames->line_ids, line.next, scan_length(line));
    if (id == frames->of_line.count)
        vec_push(&frames->of_line, learn(frames, line));
    if (frames->of_line.items[id] == NO_ID)
        return false;
    vec_push(&frames->sample, frames->of_line.items[id]);
    return true;
}

const char *script_frames_foresee(const struct script_frames *frames, struct scan text, char line_end, size_t column)
{
    const char *texts[SLICE_MAP_MOST_PREFETCHED];
    size_t lengths[SLICE_MAP_MOST_PREFETCHED];
    uint32_t ids[SLICE_MAP_MOST_PREFETCHED];
    size_t count = 0;
    for (struct scan line;
         count < SLICE_MAP_MOST_PREFETCHED && scan_line(&text, line_end, &line) && scan_length(line) > column;
         count++) {
        texts[count] = line.next + column;
        lengths[count] = scan_length(line) - column;
    }
    slice_map_prefetch(&frames->line_ids, texts, lengths, count, ids);
    for (size_t i = 0; i < count; i++)
        if (ids[i] != NO_ID && frames->of_line.items[ids[i]] != NO_ID)
            __builtin_prefetch(&frames->known.items[frames->of_line.items[ids[i]]].bare_stack);
    return text.next;
}

/* "file.c:12", or "module[address]" where perf has found none. " (inlined)" then comes here. */
bool script_frames_add_source(struct script_frames *frames, struct scan line)
{
    scan_blanks(&line);
    struct scan file = line;
    bool is_inlined = scan_suffix(&file, " (inlined)");
    uint64_t number = 0;
    bool has_line = scan_last_number(&file, &number) && scan_suffix(&file, ":");
    if (!frames->sample.count || !(has_line || scan_suffix(&file, "]")))
        return false;
    uint32_t *last = &frames->sample.items[frames->sample.count - 1];
    uint32_t id = id_map_intern(&frames->sourced_ids, *last,
                                slice_map_id(&frames->source_ids, line.next, scan_length(line)), frames->known.count);
    if (id == frames->known.count) {
        struct known_frame frame = frames->known.items[*last];
        frame.locations[0] = frame.locations[1] = frame.bare_stack = 0;
        frame.is_inlined |= is_inlined;
        if (has_line && number && number <= INT32_MAX) {
            frame.file = string_pool_id(&frames->given->profile->strings, scan_copy(file, frames->scratch));
            frame.line = (uint32_t)number;
        }
        vec_push(&frames->known, frame);
    }
    *last = id;
    return true;
}

static uint32_t function_id(struct script_frames *frames, uint32_t name, uint32_t module, bool is_inlined)
{
    struct profile *profile = frames->given->profile;
    uint32_t id = id_map_get(&frames->function_ids, id_pair(name, module), is_inlined);
    if (id != NO_ID)
        return id;
    id = given_function_id(profile, module, string_pool_text(&profile->strings, name), NULL, is_inlined);
    return id_map_intern(&frames->function_ids, id_pair(name, module), is_inlined, id);
}

/* The last holds the code. perf calls even that one inlined if its debug information spells it otherwise. */
static uint32_t add_location(struct script_frames *frames, const uint32_t *ids, size_t count, bool is_caller)
{
    const struct known_frame *outer = &frames->known.items[ids[count - 1]];
    frames->group.count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct known_frame *frame = &frames->known.items[ids[i]];
        uint32_t function = function_id(frames, frame->name, outer->module, i + 1 < count);
        vec_push(&frames->group, (struct frame){function, frame->line, frame->file});
    }
    struct location place = {
        .address = outer->address - (is_caller && outer->address), .module = outer->module, .is_caller = is_caller};
    return given_location_id(frames->given->profile, place, frames->group.items, count);
}

static uint32_t location_of(struct script_frames *frames, const uint32_t *ids, size_t count, bool is_caller)
{
    if (count == 1) {
        uint32_t *known = &frames->known.items[*ids].locations[is_caller];
        if (!*known)
            *known = add_location(frames, ids, 1, is_caller) + 1;
        return *known - 1;
    }
    uint32_t group = NO_ID;
    for (size_t i = 0; i < count; i++)
        group = id_map_intern(&frames->group_ids, id_pair(group, ids[i]), 0, frames->group_ids.count);
    uint32_t id = id_map_get(&frames->group_locations, group, is_caller);
    return id != NO_ID
               ? id
               : id_map_intern(&frames->group_locations, group, is_caller, add_location(frames, ids, count, is_caller));
}

static uint32_t take_root(struct script_frames *frames)
{
    const struct known_frame *outermost = &frames->known.items[frames->sample.items[frames->sample.count - 1]];
    uint32_t root = outermost->address || frames->sample.count == 1
                        ? NO_ID
                        : given_root_of_marker(string_pool_text(&frames->given->profile->strings, outermost->name));
    frames->sample.count -= root != NO_ID;
    return root != NO_ID ? root : ROOT_AS_RECORDED;
}

void script_frames_end_sample(struct script_frames *frames, bool has_callers, struct sample_batch *batch)
{
    static const char unknown[] = "\t0";
    if (!frames->sample.count)
        script_frames_add(frames, (struct scan){unknown, unknown + strlen(unknown)});
    uint32_t stack = has_callers ? take_root(frames) : ROOT_NO_STACK;
    const uint32_t *ids = frames->sample.items;
    struct known_frame *known = frames->known.items;
    struct known_frame *outer = &known[*ids];
    bool is_bare = !has_callers && frames->sample.count == 1;
    if (is_bare && outer->bare_stack) {
        stack = outer->bare_stack;
        frames->sample.count = 0;
    }
    for (size_t end = frames->sample.count, start; end; end = start) {
        outer = &known[ids[end - 1]];
        for (start = end - 1;
             start && known[ids[start - 1]].is_inlined && known[ids[start - 1]].address == outer->address;)
            start--;
        stack = path_tree_child(&frames->given->profile->stacks, stack,
                                location_of(frames, ids + start, end - start, start > 0));
    }
    if (is_bare)
        outer->bare_stack = stack;
    frames->sample.count = 0;
    batch->stack[batch->count] = stack;
    batch->module[batch->count] = outer->module;
    batch->address[batch->count] = outer->address;
}

void script_frames_add_addresses(const struct script_frames *frames, struct sample_batch *batch)
{
    const struct profile *profile = frames->given->profile;
    batch->first_address[batch->count] = (uint32_t)batch->frame_addresses.count;
    for (uint32_t node = batch->stack[batch->count]; node >= ROOT_COUNT;
         node = profile->stacks.nodes.items[node].parent) {
        const struct location *location = stack_leaf(profile, node);
        vec_push(&batch->frame_addresses, location->address + (location->is_caller && location->address));
    }
}

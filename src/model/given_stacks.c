#include "model/given_stacks.h"

#include "base/error.h"
#include "model/call_tree.h"

void given_stacks_open(struct given_stacks *given, struct run *run, const struct sample_filter *filter,
                       const struct symbol_search *search)
{
    *given = (struct given_stacks){run, &run->profile, filter, .modules = module_set_new(search)};
    g_ptr_array_add(run->module_sets, given->modules);
}

void given_stacks_close(struct given_stacks *given)
{
    id_map_clear(&given->process_ids);
}

static struct module *module_at(struct module_set *set, const char *path, struct build_id build_id)
{
    if (!path || !*path || strcmp(path, set->unknown->name) == 0)
        return set->unknown;
    if (g_str_has_prefix(path, "[kernel.kallsyms") || is_kernel_image_path(path)) {
        module_set_add_build_id(set, path, &build_id);
        return set->kernel;
    }
    bool is_user_area = g_str_has_prefix(path, "[v") && (strstr(path, "dso") || strstr(path, "syscall"));
    if (g_str_has_suffix(path, ".ko") || strstr(path, ".ko.") ||
        (path[0] == '[' && !is_user_area && !strpbrk(path, " :") && !strstr("[heap] [stack] [anon]", path)))
        return module_for_kernel_part(set, path);
    if (g_str_has_prefix(path, "/tmp/perf-") && g_str_has_suffix(path, ".map"))
        return module_for_generated_code(set, (pid_t)g_ascii_strtoll(path + strlen("/tmp/perf-"), NULL, 10));
    return module_for_mapping(set, &(struct binary_identity){.path = path, .build_id = build_id}, 0);
}

uint32_t given_module_id(struct given_stacks *given, const char *path, struct build_id build_id)
{
    uint32_t id = profile_module_id(given->profile, module_at(given->modules, path, build_id));
    return given->profile->modules.items[id].first_alike;
}

uint32_t given_function_id(struct profile *profile, uint32_t module, const char *name, const char *file,
                           bool is_inlined)
{
    name = name && *name ? name : UNKNOWN_FUNCTION_NAME;
    struct function function = {.module = module, .is_inlined = is_inlined};
    function.has_bounds = strcmp(name, UNKNOWN_FUNCTION_NAME) != 0;
    function.is_named = function.has_bounds && !g_str_has_prefix(name, "0x") && !strstr(name, "+0x");
    return profile_function_by_name(profile, function, string_pool_id(&profile->strings, name),
                                    file && *file ? string_pool_id(&profile->strings, file) : NO_ID);
}

uint32_t given_location_id(struct profile *profile, struct location place, const struct frame *frames, size_t count)
{
    struct frame outermost = frames[count - 1];
    if (profile->hides_inlined) {
        frames = &outermost;
        count = 1;
    }
    uint32_t chain = NO_ID;
    for (const struct frame *frame = frames; frame < frames + count; frame++) {
        uint32_t id = id_map_intern(&profile->given_frame_ids, id_pair(frame->function, frame->file), frame->line,
                                    profile->given_frame_ids.count);
        chain = id_map_intern(&profile->given_chain_ids, id_pair(chain, id), 0, profile->given_chain_ids.count);
    }
    uint32_t id = id_map_intern(&profile->given_location_ids, place.address, chain << 1 | place.is_caller,
                                profile->locations.count);
    if (id < profile->locations.count)
        return id;
    place.first_frame = (uint32_t)profile->frames.count;
    place.frame_count = (uint32_t)count;
    place.is_given = true;
    vec_push(&profile->locations, place);
    for (size_t i = 0; i < count; i++)
        vec_push(&profile->frames, frames[i]);
    return id;
}

uint32_t given_event_id(struct given_stacks *given, const struct profile_event *event)
{
    if (!filter_takes_event(given->filter, event->name))
        return NO_ID;
    struct profile_event kept = *event;
    kept.unit = string_pool_intern(&given->profile->strings, event->unit);
    return profile_event_id(given->profile, &kept);
}

uint32_t given_thread_id(struct given_stacks *given, struct profile_process process, pid_t tid, const char *name)
{
    struct profile *profile = given->profile;
    if (!filter_takes_thread(given->filter, process.pid, process.name, tid, name) ||
        !filter_takes_rank(given->filter, process.has_rank ? process.rank : NO_ID))
        return NO_ID;
    profile->keeps_threads_apart |= process.has_rank && !profile->costs.count;
    uint32_t host = string_pool_id(&profile->strings, process.host);
    uint32_t process_name = string_pool_id(&profile->strings, process.name);
    process.host = string_pool_text(&profile->strings, host);
    process.name = string_pool_text(&profile->strings, process_name);
    /* Without a number, only its name tells a process from the next. */
    uint64_t who = process.pid ? id_pair(0, (uint32_t)process.pid) : id_pair(1, process_name);
    uint32_t where = id_map_intern(&given->process_ids, id_pair(host, process.has_rank ? process.rank : NO_ID), NO_ID,
                                   given->process_ids.count);
    uint32_t id = id_map_intern(&given->process_ids, who, where, profile->processes.count);
    if (id == profile->processes.count)
        vec_push(&profile->processes, process);
    else if (tid == process.pid)
        profile->processes.items[id].name = process.name;
    return profile_thread_id(profile, id, tid, name);
}

bool given_takes_leaf(struct given_stacks *given, uint32_t module, uint64_t samples)
{
    struct profile_module *entry = &given->profile->modules.items[module];
    if (given->filter->modules &&
        !filter_takes_module(given->filter, entry->module->name, entry->module->identity.path))
        return false;
    entry->leaf_samples += samples;
    return true;
}

uint32_t given_root_of_marker(const char *name)
{
    static const char start[] = "[cut: ";
    if (!g_str_has_prefix(name, start))
        return NO_ID;
    const char *reason = name + strlen(start);
    for (uint32_t end = STACK_COMPLETE + 1; end < STACK_END_COUNT; end++)
        if (g_str_has_prefix(reason, stack_end_text(end)) && strcmp(reason + strlen(stack_end_text(end)), "]") == 0)
            return end;
    return NO_ID;
}

bool given_totals_suit(const struct sample_filter *filter, bool wants_samples, const char *format, GError **error)
{
    if (wants_samples)
        return fail(error, "%s hold totals and no single samples; try report, or export --to folded", format);
    if (filter->from_ns || filter->until_ns || filter->cpus.count)
        return fail(error, "%s have no times or CPUs to filter by", format);
    return true;
}

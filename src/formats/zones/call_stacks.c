#include "formats/zones/call_stacks.h"

#include "formats/zones/function_names.h"
#include "model/given_stacks.h"

static struct module *module_named(struct module_set *modules, const struct zone_contents *contents, uint64_t number)
{
    const struct zone_name *name = number < contents->names.count ? &contents->names.items[number] : NULL;
    if (!name || name->kind != ZONE_NAME_MODULE)
        return modules->unknown;
    return module_for_mapping(modules, &(struct binary_identity){name->text, zone_build_id(name->file), 0, 0}, 0);
}

/* The profile's stack for each frame. */
static uint32_t *add_frames(const struct given_stacks *given, const struct zone_contents *contents)
{
    struct profile *profile = given->profile;
    g_autofree struct module **modules = g_new0(struct module *, contents->names.count);
    uint32_t *stacks = g_new(uint32_t, ZONE_FIRST_FRAME + contents->call_frames.count);
    for (uint32_t root = 0; root < ZONE_FIRST_FRAME; root++)
        stacks[root] = root < STACK_END_COUNT ? root : ROOT_AS_RECORDED;
    VEC_EACH(frame, &contents->call_frames) {
        struct module **module = &modules[frame->module < contents->names.count ? frame->module : 0];
        *module = *module ? *module : module_named(given->modules, contents, frame->module);
        stacks[ZONE_FIRST_FRAME + frame - contents->call_frames.items] =
            path_tree_child(&profile->stacks, stacks[frame->caller],
                            profile_location_id(profile, *module, frame->file_offset, frame->is_call));
    }
    return stacks;
}

void zone_add_call_stacks(struct run *run, const struct zone_contents *contents, const struct read_options *options)
{
    static const struct profile_event events[] = {
        {.name = CALL_TIME_EVENT_NAME, .counts_time = true, .has_stacks = true, .is_of_calls = true},
        {.name = CALLS_EVENT_NAME, .has_stacks = true, .is_of_calls = true}};
    const struct sample_filter *filter = &options->filter;
    if (!contents->calls.count || options->take_samples)
        return;
    if (filter->from_ns || filter->until_ns || filter->cpus.count) {
        run_add_caveat(run, (struct caveat){"call_stacks_left_out", "The stacks of the calls are left out",
                                            "they are totals, with no times or CPUs to filter by", "drop that filter"});
        return;
    }
    struct given_stacks given;
    struct symbol_search search = zone_symbol_search(contents, &options->search);
    given_stacks_open(&given, run, filter, &search);
    g_autofree uint32_t *stacks = add_frames(&given, contents);
    g_autofree uint32_t *threads = g_new(uint32_t, contents->calling_threads.count);
    VEC_EACH(thread, &contents->calling_threads)
        threads[thread - contents->calling_threads.items] =
            given_thread_id(&given, (struct profile_process){(pid_t)thread->pid, .name = thread->process},
                            (pid_t)thread->tid, thread->name);
    for (const struct profile_event *event = events; event < events + G_N_ELEMENTS(events); event++) {
        uint32_t id = given_event_id(&given, event);
        VEC_EACH(calls, &contents->calls)
            if (id != NO_ID && threads[calls->thread] != NO_ID)
                profile_add_cost(given.profile, (struct stack_cost){
                                                    id,
                                                    threads[calls->thread],
                                                    stacks[calls->frame],
                                                    {calls->count, event->counts_time ? calls->own_ns : calls->count}});
    }
    given_stacks_close(&given);
}

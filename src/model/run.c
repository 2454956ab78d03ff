#include "model/run.h"

#include "model/investigation.h"

struct run *run_new(void)
{
    struct run *run = g_new0(struct run, 1);
    profile_init(&run->profile);
    run->module_sets = g_ptr_array_new_with_free_func((GDestroyNotify)module_set_free);
    return run;
}

void run_free(struct run *run)
{
    if (!run)
        return;
    schedule_free(run->schedule); /* first: an unfinished one still feeds the zones */
    investigation_free(run->investigation);
    profile_clear(&run->profile);
    memory_profile_clear(&run->memory);
    branch_sites_clear(&run->branches);
    timeline_clear(&run->timeline);

    counters_clear(&run->counters);
    regions_clear(&run->regions);
    job_clear(&run->job);
    vec_clear(&run->activity.thread_seen_ns);
    vec_clear(&run->caveats);
    g_ptr_array_unref(run->module_sets);
    g_free(run);
}

void run_set_facts(struct run *run, const struct run_facts *facts)
{
    struct run_facts *kept = &run->facts;
    *kept = *facts;
    kept->rank = NULL;
    const char **texts[] = {&kept->file,           &kept->command,      &kept->host,
                            &kept->kernel_release, &kept->architecture, &kept->cpu_model,
                            &kept->recorder,       &kept->sampler,      &kept->call_graph};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = string_pool_intern(&run->profile.strings, *texts[i]);
}

bool run_is_partly_sampled(const struct run *run)
{
    VEC_EACH(caveat, &run->caveats)
        if (strcmp(caveat->id, CAVEAT_DELAYED) == 0 || strcmp(caveat->id, CAVEAT_NOT_INHERITED) == 0)
            return true;
    return false;
}

void run_add_caveat(struct run *run, struct caveat caveat)
{
    struct string_pool *strings = &run->profile.strings;
    caveat = (struct caveat){string_pool_intern(strings, caveat.id), string_pool_intern(strings, caveat.message),
                             string_pool_intern(strings, caveat.cause), string_pool_intern(strings, caveat.cure)};
    VEC_EACH(known, &run->caveats)
        if (known->message == caveat.message)
            return;
    vec_push(&run->caveats, caveat);
}

void run_end_reading(struct run *run)
{
    id_map_clear(&run->profile.bare_stack_ids);
    id_map_clear(&run->memory.by_location.ids);
    id_map_clear(&run->memory.by_object.ids);
}

#include "model/naming.h"

#include "base/radix_sort.h"

#include <inttypes.h>

/* Debug information is downloaded for modules with at least this part of the samples. */
static const double HOT_SHARE = 0.01;

struct request {
    uint64_t address;
    uint32_t location;
    uint32_t answer; /* neighbours in one function may share it */
};

struct answer {
    uint64_t function_start;
    uint32_t frame_count; /* 0 if nothing is known */
};

/* The work of one symbolizer. The kernel's covers its loadable modules too. */
struct job {
    struct module *owner;
    bool is_hot;
    VEC(struct request) requests;
    VEC(struct answer) answers;
    VEC(struct source_frame) frames;
};

struct naming {
    struct profile *profile;
    enum symbol_detail detail;
    VEC(struct job) jobs;
    int next_job;
    struct id_map string_ids; /* by address: a symbolizer gives the same strings over and over */
};

static bool look_up_generated(struct module *module, uint64_t address, uint64_t time_ns, struct symbol_answer *answer)
{
    if (module->carried_names.ranges.count)
        return name_table_lookup(&module->carried_names, address, time_ns, answer);
    const struct module_set *set = module->set;
    if (!module->was_looked_for)
        module->jit_symbols = jit_symbols_load(&module->jit_source, &set->search);
    module->was_looked_for = true;
    uint64_t monotonic_ns = set->has_monotonic_time ? time_ns + (uint64_t)set->monotonic_offset_ns : 0;
    return module->jit_symbols && jit_symbols_lookup(module->jit_symbols, address, monotonic_ns, answer);
}

static const char *generated_name(struct module *module, uint64_t address, uint64_t time_ns)
{
    struct symbol_answer answer;
    return look_up_generated(module, address, time_ns, &answer) ? answer.frames[answer.frame_count - 1].function : NULL;
}

uint32_t profile_generated_location_id(struct profile *profile, struct module *module, uint64_t address, bool is_caller,
                                       uint64_t time_ns)
{
    size_t known_count = profile->locations.count;
    uint32_t id = profile_location_id(profile, module, address, is_caller);
    struct location location = profile->locations.items[id];
    if (id < known_count) {
        if (generated_name(module, address, time_ns) == generated_name(module, address, location.since_ns))
            return id;
        id = (uint32_t)known_count;
        id_map_probe(&profile->location_ids, address, location.module << 1 | is_caller)->id_plus_one = id + 1;
        vec_push(&profile->locations, location);
    }
    profile->locations.items[id].since_ns = time_ns;
    return id;
}

struct symbolizer *module_symbolizer(struct module *owner, enum symbol_detail detail, bool is_hot)
{
    const struct module_set *set = owner->set;
    if (owner->sought_symbols)
        return owner->symbolizer;
    owner->sought_symbols = true;
    if (owner->kind == MODULE_KERNEL) {
        struct kernel_identity identity = set->kernel_identity;
        identity.modules = set->kernel_parts.items;
        identity.module_count = set->kernel_parts.count;
        identity.generated = set->kernel_programs.items;
        identity.generated_count = set->kernel_programs.count;
        owner->symbolizer = symbolizer_for_kernel(&identity, &set->search, detail, &owner->problem);
        return owner->symbolizer;
    }
    if (!module_image(owner) && module_is_file(owner) && is_hot)
        owner->image = binary_download(&owner->identity);
    if (owner->image) {
        g_clear_error(&owner->problem);
        owner->symbolizer = symbolizer_for_elf(owner->image, owner->identity.path, &set->search, detail, is_hot);
    }
    return owner->symbolizer;
}

static void infer_function(struct unwind_table *table, uint64_t address, struct symbol_answer *answer)
{
    static const struct source_frame unnamed;
    uint64_t start = address - unwind_table_distance_into_function(table, answer->undescribed_vaddr);
    if (start > answer->function_start)
        *answer = (struct symbol_answer){&unnamed, 1, .function_start = start};
}

/* The recording's own names win unless the binary may know more: debug symbols may have been installed since. */
static bool look_up(const struct naming *naming, const struct job *job, const struct location *location,
                    struct symbol_answer *answer)
{
    struct module *module = profile_module(naming->profile, location->module);
    if (module->kind == MODULE_GENERATED)
        return look_up_generated(module, location->address, location->since_ns, answer);

    bool is_carried = name_table_lookup(&module->carried_names, location->address, 0, answer);
    bool is_enough = module->kind == MODULE_KERNEL ? !module->set->search.vmlinux : module->carried_names.has_source;
    if (is_carried && is_enough)
        return true;
    struct symbolizer *symbolizer = module_symbolizer(job->owner, naming->detail, job->is_hot);
    struct symbol_answer found;
    if (!symbolizer || !symbolizer_lookup(symbolizer, location->address, &found))
        return is_carried;
    if (found.undescribed_vaddr && module_unwind_table(job->owner))
        infer_function(job->owner->unwind_table, location->address, &found);
    if (module->carried_names.ranges.count || module->kind == MODULE_KERNEL)
        found.alike_bytes = 0;
    if (!is_carried || found.frames[found.frame_count - 1].function)
        *answer = found;
    return true;
}

/* In address order, the locations themselves are visited at random. */
static inline __attribute__((always_inline)) void
prefetch_location(const struct profile *profile, const struct job *job, const struct request *request)
{
    enum {
        LOOK_AHEAD = 16
    };
    if (job->requests.items + job->requests.count - request > LOOK_AHEAD) {
        const struct location *coming = &profile->locations.items[request[LOOK_AHEAD].location];
        __builtin_prefetch(coming);
        __builtin_prefetch(&coming->is_caller);
    }
}

static void run_job(const struct naming *naming, struct job *job)
{
    vec_sort_by_key(&job->requests);
    uint64_t alike_end = 0;
    VEC_EACH(request, &job->requests) {
        if (request->address >= alike_end) {
            prefetch_location(naming->profile, job, request);
            struct symbol_answer answer = {0};
            if (!look_up(naming, job, &naming->profile->locations.items[request->location], &answer))
                answer = (struct symbol_answer){0};
            bool keeps_inlined = naming->detail == DETAIL_SOURCE && !naming->profile->hides_inlined;
            size_t count = keeps_inlined ? answer.frame_count : MIN(answer.frame_count, 1);
            for (size_t i = answer.frame_count - count; i < answer.frame_count; i++)
                vec_push(&job->frames, answer.frames[i]);
            vec_push(&job->answers, (struct answer){answer.function_start, (uint32_t)count});
            alike_end = request->address + answer.alike_bytes;
        }
        request->answer = (uint32_t)job->answers.count - 1;
    }
}

static void *run_jobs(void *context)
{
    struct naming *naming = context;
    for (size_t next; (next = (size_t)g_atomic_int_add(&naming->next_job, 1)) < naming->jobs.count;)
        run_job(naming, &naming->jobs.items[next]);
    return NULL;
}

static void run_jobs_in_parallel(struct naming *naming)
{
    enum {
        MAX_THREADS = 16,
        FEW_LOCATIONS = 64
    };
    const struct profile *profile = naming->profile;
    bool is_small = profile->named_locations && profile->locations.count - profile->named_locations < FEW_LOCATIONS;
    size_t count = is_small ? 1 : MIN(MIN(naming->jobs.count, g_get_num_processors()), MAX_THREADS);
    GThread *threads[MAX_THREADS];
    for (size_t i = 1; i < count; i++)
        threads[i] = g_thread_try_new("names", run_jobs, naming, NULL);
    run_jobs(naming);
    for (size_t i = 1; i < count; i++)
        if (threads[i])
            g_thread_join(threads[i]);
}

static uint32_t string_id(struct naming *naming, const char *text)
{
    if (!text)
        return NO_ID;
    uint32_t id = id_map_get(&naming->string_ids, (uintptr_t)text, 0);
    if (id == NO_ID)
        id = id_map_intern(&naming->string_ids, (uintptr_t)text, 0, string_pool_id(&naming->profile->strings, text));
    return id;
}

static uint32_t add_function(struct profile *profile, struct function function)
{
    vec_push(&profile->functions, function);
    return (uint32_t)profile->functions.count - 1;
}

static uint32_t unknown_function(struct profile *profile, uint32_t module)
{
    return profile_function_by_name(profile, (struct function){.module = module},
                                    string_pool_id(&profile->strings, UNKNOWN_FUNCTION_NAME), NO_ID);
}

/* Functions are told apart by name and source file or, where the file is not known, by address: two static functions of
 * one name must not share a row. */
static uint32_t function_for(struct naming *naming, const struct location *location, const struct source_frame *frame,
                             bool is_inlined)
{
    struct profile *profile = naming->profile;
    const struct module *module = profile_module(profile, location->module);
    struct function function = {.module = profile->modules.items[location->module].first_alike,
                                .is_inlined = is_inlined,
                                .is_named = frame->function != NULL,
                                .has_bounds = true};
    if (is_inlined || module->kind == MODULE_GENERATED)
        return frame->function ? profile_function_by_name(profile, function, string_id(naming, frame->function),
                                                          string_id(naming, frame->function_file))
                               : unknown_function(profile, function.module);

    uint64_t start = location->function_start;
    if (module->kind == MODULE_KERNEL)
        start -= module->set->kernel_identity.anchor_address; /* the same from one boot to the next */
    uint32_t id = id_map_get(&profile->function_by_start, start, function.module);
    if (id != NO_ID)
        return id;
    if (frame->function && frame->function_file) {
        id = profile_function_by_name(profile, function, string_pool_id(&profile->strings, frame->function),
                                      string_id(naming, frame->function_file));
    } else {
        g_autofree char *made_up = frame->function ? NULL : g_strdup_printf("%s+0x%" PRIx64, module->name, start);
        function.linkage_name = string_pool_intern(&profile->strings, made_up ? made_up : frame->function);
        id = add_function(profile, function);
    }
    return id_map_intern(&profile->function_by_start, start, function.module, id);
}

static void keep_answers(struct naming *naming, const struct job *job)
{
    struct profile *profile = naming->profile;
    const struct source_frame *frame = job->frames.items;
    uint32_t first_frame = 0;
    VEC_EACH(request, &job->requests) {
        prefetch_location(profile, job, request);
        const struct answer *answer = &job->answers.items[request->answer];
        bool is_new = request == job->requests.items || request[-1].answer != request->answer;
        struct location *location = &profile->locations.items[request->location];
        location->first_frame = first_frame = is_new ? (uint32_t)profile->frames.count : first_frame;
        location->frame_count = MAX(answer->frame_count, 1);
        location->function_start = answer->function_start;
        if (!is_new)
            continue;
        if (!answer->frame_count) {
            uint32_t function = unknown_function(profile, profile->modules.items[location->module].first_alike);
            vec_push(&profile->frames, (struct frame){function, 0, NO_ID});
        }
        for (uint32_t i = 0; i < answer->frame_count; i++, frame++) {
            uint32_t function = function_for(naming, location, frame, i + 1 < answer->frame_count);
            vec_push(&profile->frames, (struct frame){function, frame->line, string_id(naming, frame->file)});
        }
    }
}

static int compare_jobs(const void *left, const void *right)
{
    return COMPARE(((const struct job *)right)->requests.count, ((const struct job *)left)->requests.count);
}

static void plan_jobs(struct naming *naming)
{
    const struct profile *profile = naming->profile;
    double samples = 0;
    g_autofree double *samples_in = g_new0(double, profile->modules.count);
    VEC_EACH(module, &profile->modules) {
        samples += (double)module->leaf_samples;
        samples_in[module->first_same] += (double)module->leaf_samples;
    }

    struct id_map job_ids = {0};
    for (size_t i = profile->named_locations; i < profile->locations.count; i++) {
        const struct location *location = &profile->locations.items[i];
        if (location->frame_count)
            continue; /* its file has named it */
        const struct profile_module *module = &profile->modules.items[location->module];
        struct module *owner = module->module->kind == MODULE_KERNEL ? module->module->set->kernel : module->module;
        if (module_is_file(owner))
            owner = profile_module(profile, module->first_same);
        uint32_t job = id_map_intern(&job_ids, (uintptr_t)owner, 0, naming->jobs.count);
        if (job >= naming->jobs.count)
            vec_push(&naming->jobs,
                     (struct job){.owner = owner, .is_hot = samples_in[module->first_same] >= HOT_SHARE * samples});
        vec_push(&naming->jobs.items[job].requests, (struct request){location->address, (uint32_t)i, 0});
    }
    id_map_clear(&job_ids);
    vec_sort(&naming->jobs, compare_jobs);
}

void profile_name_locations(struct profile *profile, enum symbol_detail detail)
{
    struct naming naming = {.profile = profile, .detail = detail};
    plan_jobs(&naming);
    run_jobs_in_parallel(&naming);
    VEC_EACH(job, &naming.jobs) {
        keep_answers(&naming, job);
        vec_clear(&job->requests);
        vec_clear(&job->answers);
        vec_clear(&job->frames);
    }
    vec_clear(&naming.jobs);
    id_map_clear(&naming.string_ids);
    profile->named_locations = profile->locations.count;
}
